"""A throwaway Python environment over the active one, so that a page's `pip` changes nothing."""

import json
import os
import re
import subprocess
from functools import cache
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any

from installer.scripts import Script
from installer.utils import get_launcher_kind

from runthrough.run.isolation.workspace import SCRIPTS, Workspace, active_python

_DESCRIBE = Path(__file__).with_name("describe.py")
_UV_SYSTEM = re.compile(r"\buv pip\b.*(?:\\\n.*)* --system(?![\w-])|UV_SYSTEM_PYTHON")


def lay_out(workspace: Workspace, page_text: str) -> list[Path]:
    """Puts the layer first on the page's path, and returns the folders that it reads."""
    folder, base = workspace.root / "python", active_python()
    layer = _describe(base, base.parent.stat().st_mtime, os.environ.get("PYTHONPATH"))
    _ask(base, "-I", "-m", "venv", "--without-pip", str(folder))
    own_site = next(folder.glob("[Ll]ib/**/site-packages"))
    (own_site / "runthrough-layer.pth").write_text(layer["pth"], "ascii")
    # The commands underneath start their own Python, which would miss what the page installs.
    python = folder / SCRIPTS / ("python.exe" if os.name == "nt" else "python")
    for name, value in layer["commands"].items():
        entry = EntryPoint(name, value, "console_scripts")
        script = Script(name, entry.module, entry.attr or "", "console")
        file_name, content = script.generate(str(python), get_launcher_kind())
        if entry.attr and not (file := python.with_name(file_name)).exists():
            file.write_bytes(content)
            file.chmod(0o755)
    workspace.put_first_on_path(python.parent)
    if "VIRTUAL_ENV" in workspace.environment:  # else unset, or uv would prefer it to a `.venv`
        workspace.environment["VIRTUAL_ENV"] = str(folder)
    if _UV_SYSTEM.search(page_text):  # which would pass over every virtual environment
        workspace.environment["UV_PYTHON"] = str(python)
    workspace.windows_programs.update(layer["commands"])
    return [Path(each) for each in layer["reads"] if each]


@cache
def _describe(python: Path, *what_it_depends_on: object) -> Any:
    """The answer is kept, since listing a large environment's packages is slow."""
    return json.loads(_ask(python, str(_DESCRIBE)).splitlines()[-1])


def _ask(python: Path, *arguments: str) -> bytes:
    done = subprocess.run([python, *arguments], capture_output=True)
    if done.returncode:
        raise OSError(
            f"{python} cannot make an environment: {done.stderr.decode(errors='replace')}"
        )
    return done.stdout
