"""A command looks like a typo of a known program or subcommand, or confuses a module with a file.

Example:
      ```bash
    - sudo apt-get instal ffmpeg
    + sudo apt-get install ffmpeg
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.refusals import refusals
from runthrough.check.rules.registry import ERROR, Fault, page_rule
from runthrough.programs.messages import code
from runthrough.syntax.syntax import Word

_PYTHON = re.compile(r"python[\d.]*")
_MODULE = re.compile(r"[a-z_]\w*(?:\.[a-z_]\w*)+\.(?!ipynb)[a-z_]\w{3,}")


@page_rule(ERROR)
def misspelt_program(analysis: PageAnalysis) -> Iterator[Fault]:
    for world in analysis.worlds:
        yield from refusals(analysis, world, "misspelt-program")
    for _, command in analysis.commands:
        if len(command.words) > 1 and _PYTHON.fullmatch(command.name):
            yield from _module_or_file(command.words[1:])


def _module_or_file(words: list[Word]) -> Iterator[Fault]:
    if _MODULE.fullmatch(words[0].raw):
        message = f"{code(words[0].raw)} is a module's name, but Python takes it for a file's"
        yield Fault(words[0], message, fix="put `-m` before it")
    elif words[0].raw == "-m" and words[1:] and re.fullmatch(r"[\w./-]+\.py", words[1].raw):
        message = f"`-m` takes a module's name, but {code(words[1].raw)} is a file's"
        yield Fault(words[1], message, fix="remove `-m`")
