"""Probes stand between a page's commands, to learn how each one ended.

A shell reports only the status of its last command, and its own ways to stop at an error (`set -e`,
the ERR trap) pass over whatever stands before `&&`. Each shell's package has its probes.
"""

from runthrough.pages.model import Line, Shell
from runthrough.syntax import parse_exactly
from runthrough.syntax.syntax import Script


class CannotProbe(Exception):
    """The command can be judged only by its last status. The message gives the line and why."""


def parse_for_probes(text: str, first_line: int, shell: Shell) -> Script:
    lines = [Line(*each) for each in enumerate(text.removesuffix("\n").split("\n"), first_line)]
    script = parse_exactly(lines, shell)
    if script.errors:
        raise CannotProbe(str(script.errors[0]))
    return script
