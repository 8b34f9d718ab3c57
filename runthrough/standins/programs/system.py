"""Stand-ins for what the reader's machine has: accelerators, root's rights, and time."""

import re

from runthrough.standins.notes import Kind, note
from runthrough.standins.programs.errors import CannotRun
from runthrough.standins.programs.real import run_on_path, run_real

LONGEST_SLEEP_SECONDS = 3


def list_devices(name: str, arguments: list[str]) -> None:
    note(Kind.USED, name)
    note(Kind.MADE_UP, f"the real output of {name}")
    print("GPU 0: a stand-in")


def sudo(name: str, arguments: list[str]) -> None:
    note(Kind.USED, name)
    while arguments and arguments[0].startswith("-"):
        arguments = arguments[2 if arguments[0] in ("-u", "-g") else 1 :]
    if not arguments or arguments[0] in ("usermod", "systemctl", "modprobe", "sysctl", "mount"):
        raise CannotRun("there is no stand-in for changing the system as root")
    run_on_path(["env", *arguments])


def sleep(name: str, arguments: list[str]) -> None:
    """Pages wait minutes for a model to load, and a stand-in has none."""
    span = re.fullmatch(r"(\d+)([sm]?)", " ".join(arguments))
    if span and int(span[1]) * (60 if span[2] == "m" else 1) > LONGEST_SLEEP_SECONDS:
        note(Kind.USED, name)
        arguments = [str(LONGEST_SLEEP_SECONDS)]
    run_real(name, arguments)
