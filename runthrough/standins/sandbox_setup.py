"""What a route finds in the sandbox: stand-ins on its path, devices and drives."""

import re
import shlex
import sys
from pathlib import Path

from runthrough.pages import Route, Shell
from runthrough.programs.description import Catalog
from runthrough.running.workspace import Workspace
from runthrough.standins.notes import PROGRAMS
from runthrough.standins.programs.launch import names_in
from runthrough.standins.sandbox import PACKAGE

# Two render devices, since a page that works only with exactly one fails on many machines.
DEVICES = (
    *("dri/card0", "dri/card1", "dri/renderD128", "dri/renderD129", "accel/accel0"),
    *("nvidia0", "nvidiactl", "nvidia-uvm", "kfd", "dxg"),
)

_DRIVE = re.compile(r"(?<![\w%\\])([d-qs-y]):\\", re.IGNORECASE)  # Wine has uses for r: and z:


def python_running(module: str) -> list[str]:
    """Calls the module's `main`, whatever the page has done to Python's variables."""
    code = f"import sys; sys.path.append({str(PACKAGE.parent)!r}); import {module} as m; m.main()"
    return [sys.executable, "-E", "-P", "-c", code]


def set_up_sandbox(workspace: Workspace, route: Route, catalog: Catalog) -> None:
    PROGRAMS.mkdir(parents=True)
    is_windows = route.shell is not Shell.BASH
    names = names_in(catalog, is_windows)
    for name in names:
        command = shlex.join([*python_running("runthrough.standins.programs.launch"), name])
        for spelling in [name, f"{name}.exe"] if is_windows else [name]:
            (PROGRAMS / spelling).write_text(f'#!/bin/sh\nexec {command} "$@"\n', "utf-8")
            (PROGRAMS / spelling).chmod(0o755)
    workspace.put_first_on_path(PROGRAMS)
    workspace.windows_programs.update(names)
    workspace.environment["HF_HUB_OFFLINE"] = "1"  # or its library tries again for minutes
    if is_windows:
        _add_drives(workspace, route)
    else:
        _add_devices()
    if Shell.POWERSHELL in route.shells:
        workspace.environment |= {
            "RUNTHROUGH_PRELUDE": str(Path(__file__).with_name("prelude.ps1")),
            "RUNTHROUGH_DRIVES": ";".join(f"{d[0]}={r}" for d, r in workspace.drives.items()),
        }


def _add_devices() -> None:
    for device in DEVICES:
        Path("/dev", device).parent.mkdir(exist_ok=True)
        Path("/dev", device).touch()


def _add_drives(workspace: Workspace, route: Route) -> None:
    for letter in {d.lower() for block in route.blocks for d in _DRIVE.findall(block.text)}:
        workspace.drives[f"{letter}:"] = workspace.root / letter
        (workspace.root / letter).mkdir()
