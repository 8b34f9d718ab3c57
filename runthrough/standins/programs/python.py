"""Python stays real. What stands in is its described scripts, its installers and environments."""

import os
import re
import shlex
import sys

from runthrough.standins.notes import PROGRAMS, Kind, note, settings
from runthrough.standins.placeholders import described_script
from runthrough.standins.programs.errors import CannotRun, Refusal
from runthrough.standins.programs.installs import package_manager, pip
from runthrough.standins.programs.machines import Host
from runthrough.standins.programs.real import run_on_path

_SWITCH = re.compile(r"-[uBEIOsq]+|-3[\d.]*")
_TAKE_A_VALUE = ("-p", "--python", "--prompt", "--with", "--index-url", "--extra", "--directory")


def python(name: str, arguments: list[str]) -> None:
    start = next((n for n, word in enumerate(arguments) if not _SWITCH.fullmatch(word)), 0)
    first, *rest = arguments[start:] or ["-"]
    catalog = settings().catalog
    if first == "-m" and rest[:1] == ["pip"]:
        pip("pip", rest[1:])
    elif first == "-m" and rest[:1] in (["venv"], ["virtualenv"]):
        virtualenv("venv", rest[1:])
    elif first == "-m" and catalog.for_command(rest):
        _run_described(rest)
    elif first[:1] != "-" and (script := described_script(Host().find(first), catalog)):
        _run_described([script, *rest])
    else:
        own = [word for word in arguments[:start] if not word.startswith("-3")]
        is_windows_path = first[:1] != "-" and "\\" in first and settings().drives
        target = [Host().absolute(first), *rest] if is_windows_path else arguments[start:]
        os.execv(sys.executable, [sys.executable, *own, *target])


def _run_described(words: list[str]) -> None:
    from runthrough.standins.programs.described import run_command  # real Python should start fast

    run_command(words, Host())


def uv(name: str, arguments: list[str]) -> None:
    verb, *rest = arguments or [""]
    if verb == "pip":
        pip("uv pip", rest)
    elif verb == "venv":
        virtualenv("venv", _operands(rest) or [".venv"])
    elif verb == "run" and (command := _operands(rest)):
        run_on_path(["python", *command] if command[0].endswith(".py") else command)
    elif verb in ("tool", "python", "self"):
        package_manager(name, rest)
    elif verb in ("sync", "add", "init"):
        package_manager(name, arguments)
        virtualenv("venv", [".venv"])
    else:
        raise CannotRun(f"`uv {verb}` has no stand-in")


def virtualenv(name: str, arguments: list[str]) -> None:
    """A real one would be empty, and its own pip would come before the stand-in."""
    note(Kind.USED, "venv")
    if not (operands := _operands(arguments)):
        raise Refusal("no folder is named for the environment")
    root = Host().find(operands[0])
    folder = root / ("Scripts" if settings().drives else "bin")
    folder.mkdir(parents=True, exist_ok=True)
    (root / "pyvenv.cfg").touch()
    scripts = {
        "activate": f"export VIRTUAL_ENV={shlex.quote(str(root))}\n"
        "deactivate() { unset VIRTUAL_ENV; }\n",
        "Activate.ps1": "function global:deactivate {}\n",
        "activate.bat": "@rem A stand-in.\r\n",
    }
    if settings().drives:
        scripts["activate.ps1"] = scripts["Activate.ps1"]
        del scripts["activate"]  # or cmd would not go on to activate.bat
    for script, text in scripts.items():
        (folder / script).write_bytes(text.encode())
    for program in PROGRAMS.iterdir():
        if not (folder / program.name).exists() and program.suffix != ".exe":
            (folder / program.name).symlink_to(program)


def _operands(arguments: list[str]) -> list[str]:
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if arguments[index] in _TAKE_A_VALUE else 1
    return arguments[index:]
