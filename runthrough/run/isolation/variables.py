"""Which of the user's environment variables a page gets."""

import fnmatch
import os
import re
from pathlib import Path

ON_HOST_VARIABLE = "RUNTHROUGH_ON_HOST"


def _any_of(*patterns: str) -> re.Pattern[str]:
    names = " ".join(patterns).split()
    return re.compile("|".join(map(fnmatch.translate, names)), re.IGNORECASE)


# Those that configure the machine. Every page gets them.
_SETTINGS = _any_of(
    "USER LOGNAME SHELL TZ LANG LANGUAGE LC_* LOCPATH LOCALE_ARCHIVE CI DEBIAN_FRONTEND",
    "GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL",
    # Where programs and libraries are.
    "*LIBRARY_PATH CPATH *INCLUDE_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH CC CXX CLASSPATH",
    "PYTHONPATH PYTHONDONTWRITEBYTECODE PYENV_ROOT PYENV_VERSION NODE_PATH JAVA_HOME GOROOT",
    "DOTNET_ROOT RUSTUP_* SDKROOT DEVELOPER_DIR",
    # Proxies, certificates and indexes.
    "*_PROXY SSL_CERT_* *_CERT_FILE *_CA_BUNDLE *_CA_CERTS *_CA_CERTS_FILE *_SSL_ROOTS_FILE_PATH",
    "GIT_SSL_CA* PIP_* UV_* NPM_CONFIG_REGISTRY NPM_CONFIG_CAFILE GOPROXY GOSUMDB GOPRIVATE",
    "CONDA_CHANNEL* CONDA_SSL_VERIFY HF_ENDPOINT HF_HUB_* HF_XET_HIGH_PERFORMANCE",
    # Processors, and the wish not to be tracked.
    "CUDA_* NVIDIA_* ROCM_* ROCR_* HIP_* HSA_* ONEAPI_* OMP_* KMP_* MKL_* OPENBLAS_*",
    "DO_NOT_TRACK *TELEMETRY* *NO_USAGE_STATS",
)
_SETTINGS_OF_WINDOWS = _any_of(
    "SYSTEM* WINDIR COMSPEC PATHEXT OS PROCESSOR_* NUMBER_OF_PROCESSORS COMPUTERNAME USERNAME",
    "USERDOMAIN PUBLIC ALLUSERSPROFILE PROGRAM* COMMONPROGRAM* INCLUDE LIB LIBPATH",
    "WINE* RUNTHROUGH_BRIDGE*",  # when the tester itself runs under Wine
)
# A Git hook gets these, and with them a page's `git commit` would go to the user's repository.
GIT_LOCAL = _any_of(
    "GIT_DIR GIT_COMMON_DIR GIT_*WORK_TREE GIT_*_FILE GIT_*OBJECT* GIT_PREFIX GIT_CONFIG*",
    "GIT_REPLACE_REF_BASE GIT_NAMESPACE GIT_QUARANTINE_PATH",
)
# These would lead a page's programs back to the user's own environments or accounts.
_WITHHELD = _any_of(
    "BASH_ENV OLDPWD PSMODULEPATH PYTHONHOME HF_TOKEN_PATH COMPOSE_FILE",
    "DOCKER_HOST DOCKER_CONTEXT DOCKER_TLS* DOCKER_CERT_PATH",
    "PIP_USER PIP_PYTHON PIP_LOG UV_SYSTEM_PYTHON UV_PYTHON UV_PROJECT UV_ENV_FILE UV_PUBLISH_*",
)
# Programs write into these folders, so a page that names one gets an empty folder in its place.
_USERS_FOLDERS = _any_of(
    "XDG_*_HOME XDG_*_DIR VIRTUAL_ENV CONDA_PREFIX DOCKER_CONFIG CARGO_HOME GOPATH GOBIN",
    "PIP_TARGET PIP_PREFIX PIP_ROOT PIP_SRC PYTHONUSERBASE UV_PROJECT_ENVIRONMENT UV_*_DIR",
    "HF_*_CACHE TRANSFORMERS_CACHE",
)


def machine_settings() -> dict[str, str]:
    return {
        name: value
        for name, value in _passable().items()
        if _SETTINGS.match(name) or (os.name == "nt" and _SETTINGS_OF_WINDOWS.match(name))
        if not _USERS_FOLDERS.match(name)
    }


def inherited_by(page_text: str, own_folders: Path) -> dict[str, str]:
    """Returns the machine's settings, and the variables whose names stand on the page."""
    words = set(re.findall(r"\w+", page_text.upper() if os.name == "nt" else page_text))
    named = {name: value for name, value in _passable().items() if name in words}
    for name in filter(_USERS_FOLDERS.match, named):
        (own_folders / name).mkdir(parents=True, exist_ok=True)
        named[name] = str(own_folders / name)
    return machine_settings() | named


def paths_in_settings() -> list[Path]:
    """Returns the files and folders that the machine's settings name, such as a certificate."""
    values = machine_settings().values()
    words = {word for value in values for word in (*value.split(os.pathsep), *value.split())}
    return [Path(word) for word in words if Path(word).anchor == "/"]  # a URL leaves `//host`


def without_git_local() -> dict[str, str]:
    """Returns the environment for the runner's own `git`, which must find its repository itself."""
    return {name: value for name, value in os.environ.items() if not GIT_LOCAL.match(name)}


def _passable() -> dict[str, str]:
    return {name: value for name, value in without_git_local().items() if not _WITHHELD.match(name)}
