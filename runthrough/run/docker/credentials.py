"""The page's client settings, and the user's registry logins, which only the daemon gets."""

import base64
import json
import os
from contextlib import suppress
from pathlib import Path

from docker import auth
from docker.errors import DockerException
from docker.utils.config import load_general_config

from runthrough.run.docker.calls import Call, Json

_SECRET_FIELDS = {"password", "auth", "identitytoken", "registrytoken"}


def write_client_config(folder: Path) -> None:
    """Gives the page the user's plugins and proxies, and nothing else of their settings."""
    users_folder = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker").absolute()
    users = load_general_config()
    proxies = users.get("proxies", {})
    # Proxies may be set for one daemon, and the page knows that daemon by another address.
    chosen = proxies.get(os.environ.get("DOCKER_HOST")) or proxies.get("default")
    plugins = [*users.get("cliPluginsExtraDirs", []), str(users_folder / "cli-plugins")]
    config = {
        # With no entry here, the client would use the user's keychain, and log out of it.
        "auths": {"runthrough.invalid": {}},
        "cliPluginsExtraDirs": plugins,
        "proxies": {"default": chosen} if chosen else {},
    }
    folder.mkdir(mode=0o700)
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")


def add_login(call: Call, image: str = "") -> None:
    """Lets a pull use the user's login, unless the page has logged in itself."""
    image = image or call.parameter("fromImage")
    if image and not _has_secret(_decode(call, "x-registry-auth")):
        with suppress(DockerException, OSError):  # A public image needs no login.
            registry, _ = auth.resolve_repository_name(image)
            if login := auth.load_config().resolve_authconfig(registry):
                call.headers["x-registry-auth"] = auth.encode_header(login).decode()


def add_logins(call: Call) -> None:
    """Lets the legacy builder pull with the user's logins."""
    own = _decode(call, "x-registry-config")
    with suppress(DockerException, OSError):
        logins = auth.load_config().get_all_credentials()  # type: ignore[no-untyped-call]
        logins |= {registry: login for registry, login in own.items() if _has_secret(login)}
        call.headers["x-registry-config"] = auth.encode_header(logins).decode()


def _decode(call: Call, header: str) -> Json:
    text = base64.urlsafe_b64decode(call.headers.get(header, "") + "==")
    return dict(json.loads(text or "{}") or {})


def _has_secret(login: Json) -> bool:
    return any(value for name, value in login.items() if name.lower() in _SECRET_FIELDS)
