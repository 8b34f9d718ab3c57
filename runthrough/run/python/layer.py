"""A throwaway Python environment over the active one, so that a page's `pip` changes nothing."""

import json
import os
import re
import subprocess
from importlib.metadata import EntryPoint
from pathlib import Path

from installer.scripts import Script
from installer.utils import get_launcher_kind

from runthrough.run.workspace import SCRIPTS, Workspace, active_python

_MAKER = Path(__file__).with_name("make_layer.py")
_UV_SYSTEM = re.compile(r"\buv pip\b.*(?:\\\n.*)* --system(?![\w-])|UV_SYSTEM_PYTHON")


def lay_out(workspace: Workspace, page_text: str) -> list[Path]:
    """Puts the layer first on the page's path, and returns the folders that it reads."""
    folder, base = workspace.root / "python", active_python()
    made = subprocess.run([base, _MAKER, folder], capture_output=True)
    if made.returncode:
        raise OSError(f"{base} cannot make an environment: {made.stderr.decode(errors='replace')}")
    layer = json.loads(made.stdout.splitlines()[-1])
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
