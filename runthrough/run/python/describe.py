"""Usage: python describe.py

Prints, as JSON, what a virtual environment needs in order to import all that this Python can:
the text of a .pth file, the folders that this reads, and the commands of the installed packages.
This is the user's interpreter, where runthrough need not be installed.
"""

from __future__ import annotations

import json
import site
import sys
import sysconfig
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlparse


def pip_wheels() -> list[str]:
    """Returns the pip that comes with Python, for an environment that has none of its own."""
    bundled = Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    folder = Path(sysconfig.get_config_var("WHEEL_PKG_DIR") or bundled)
    return [] if find_spec("pip") else [str(wheel) for wheel in folder.glob("pip-*.whl")][:1]


def editable_sources(packages: list[metadata.Distribution]) -> list[str]:
    origins = (json.loads(package.read_text("direct_url.json") or "{}") for package in packages)
    editable = (origin for origin in origins if origin.get("dir_info", {}).get("editable"))
    return [unquote(urlparse(origin["url"]).path) for origin in editable]


def importable_in(folder: Path) -> list[str]:
    """Returns a project's packages and modules, since its other files may be private."""
    packages = (*folder.glob("*/__init__.py"), *folder.glob("*/*/__init__.py"))
    tops = {folder / each.relative_to(folder).parts[0] for each in packages}
    files = (each for kind in ("py", "so", "egg-info") for each in folder.glob(f"*.{kind}"))
    return [str(each) for each in (*tops, *files)]


def main() -> None:
    del sys.path[0]  # this script's own folder
    sites = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    sites = [each for each in sites + site.getsitepackages() if Path(each).is_dir()]
    rows = [f"import site; site.addsitedir({each!a})" for each in sites]
    rows += [f"import sys; sys.path.append({wheel!a})" for wheel in pip_wheels()]

    packages = list(metadata.distributions(path=sites))
    entries = (entry for package in reversed(packages) for entry in package.entry_points)
    commands = {entry.name: entry.value for entry in entries if entry.group == "console_scripts"}
    for name in ("pip", "pip3", f"pip3.{sys.version_info.minor}"):
        commands[name] = "pip._internal.cli.main:main"
    reads = [sys.prefix, sys.base_prefix, *sites]
    added = {each for each in sys.path if not each.startswith(tuple(reads))}
    for project in added.union(editable_sources(packages)):
        reads += importable_in(Path(project))
    print(json.dumps({"pth": "\n".join(rows) + "\n", "reads": reads, "commands": commands}))


if __name__ == "__main__":
    main()
