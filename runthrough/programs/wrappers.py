"""Commands that only run another: `sudo`, `env`, `nohup`, `uv run`, `start /b`."""

import re

from runthrough.pages.model import Shell
from runthrough.programs.arguments import Argument

_WRAPPERS = frozenset(
    [
        "sudo",
        "env",
        "nohup",
        "time",
        "exec",
        "timeout",
        "numactl",
        "taskset",
        "start",
        "uvx",
        "watch",
    ]
)
# Options, their numeric values, assignments, and the title that `start` takes.
_WRAPPERS_OWN = re.compile(r"-.*|/[A-Za-z]+|[\d,.-]+[smh]?|\w+=.*|.* .*|", re.DOTALL)


# These run a Python script on several devices, and hand it the words that follow its name.
_LAUNCHERS = re.compile(
    r"torchrun|accelerate|deepspeed|mpirun|mpiexec|srun|torch\.distributed\.\w+"
)


def launched(arguments: list[Argument]) -> list[Argument]:
    """The script that a launcher runs, and its arguments. Nothing for any other command."""
    if _LAUNCHERS.fullmatch(arguments[0].text):
        for index, argument in enumerate(arguments):
            if argument.text.endswith(".py"):
                return arguments[index:]
    return []


def unwrap(arguments: list[Argument], shell: Shell) -> list[Argument]:
    """The command that is really run."""
    index = 0
    while index < len(arguments):
        name = arguments[index].text
        if name == "uv" and [argument.text for argument in arguments[index + 1 : index + 2]] == [
            "run"
        ]:
            index += 2
        elif name in _WRAPPERS or (shell is Shell.CMD and name.lower() == "start"):
            index += 1
        else:
            break
        while index < len(arguments) and _WRAPPERS_OWN.fullmatch(arguments[index].text):
            index += 1
    return arguments[index:] if index else arguments
