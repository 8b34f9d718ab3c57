"""Commands that only run another: `sudo`, `env`, `nohup`, `uv run`, `start /b`."""

import re

from runthrough.pages.model import Shell
from runthrough.programs.arguments import Argument
from runthrough.spelling import words

_WRAPPERS = frozenset(words("sudo env nohup time exec timeout numactl taskset start uvx watch"))
_RUN_IN_ENVIRONMENT = ("uv", "poetry", "pdm", "pipenv")
# Options, their numeric values, assignments, and the title that `start` takes.
_WRAPPERS_OWN = re.compile(r"-.*|/[A-Za-z]+|[\d,.-]+[smh]?|\w+=.*|.* .*|", re.DOTALL)


_TAKE_A_VALUE = words("--with --extra --group --python --project --directory --from --env-file")
# These run a Python script on several devices, and hand it the words that follow its name.
_LAUNCHERS = re.compile(
    r"torchrun|accelerate|deepspeed|mpirun|mpiexec|srun|torch\.distributed\.\w+"
)


def launched(arguments: list[Argument]) -> list[Argument]:
    """What a launcher has Python run, with its arguments. Nothing for any other command."""
    if _LAUNCHERS.fullmatch(arguments[0].text):
        for index, argument in enumerate(arguments):
            if argument.text.endswith(".py"):
                return arguments[index:]
            if argument.text in ("-m", "--module"):
                return [argument.with_text("-m"), *arguments[index + 1 :]]
    return []


def unwrap(arguments: list[Argument], shell: Shell) -> list[Argument]:
    """The command that is really run."""
    index = 0
    while index < len(arguments):
        name = arguments[index].text
        if name in _RUN_IN_ENVIRONMENT and any(
            a.text == "run" for a in arguments[index + 1 : index + 2]
        ):
            index += 2
        elif name in _WRAPPERS or (shell is Shell.CMD and name.lower() == "start"):
            index += 1
        else:
            break
        while index < len(arguments) and _WRAPPERS_OWN.fullmatch(arguments[index].text):
            index += 2 if arguments[index].text in _TAKE_A_VALUE else 1
    return arguments[index:] if index else arguments
