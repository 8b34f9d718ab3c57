"""A command has a long dash, a curly quote or a non-breaking space instead of the plain one.

Example:
      ```bash
    - vllm serve acme/chat \u2013port 9000
    + vllm serve acme/chat --port 9000
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import ERROR, Fault, page_rule
from runthrough.check.rules.shell.foreign_syntax import unquoted
from runthrough.check.rules.shell.problems import is_surely_typed
from runthrough.findings import Edit
from runthrough.pages.model import Shell
from runthrough.syntax.syntax import Command

_DASHES = "\u2013\u2014\u2212"
_TYPOGRAPHIC = re.compile(
    rf"(?<![^ =])(?:[{_DASHES}]-?(?=[A-Za-z])|-[{_DASHES}]|[\u2018\u2019\u201c\u201d](?=\S))"
    r"|[\xa0\u200b\u3000]|(?<![\u4e00-\u9fff])[\uff0c\uff1a](?![\u4e00-\u9fff])"
)


@page_rule(ERROR)
def typographic_character(analysis: PageAnalysis) -> Iterator[Fault]:
    for block, script in analysis.scripts:
        # PowerShell accepts these characters.
        if script.shell is Shell.POWERSHELL or block.text.isascii():
            continue
        for command in script.commands:
            found = _TYPOGRAPHIC.search(unquoted(command, script.shell))
            if not found or command.name == "echo":
                continue
            if is_surely_typed(analysis, block, script, command.line):
                mark = found[0]
                word = next(word for word in command.words if mark[-1] in word.raw)
                span, dashes = word.span_of(mark), _dashes_meant(analysis, command, word.raw, mark)
                yield Fault(
                    span,
                    f"the character U+{ord(max(mark)):04X} looks like ASCII, but is not",
                    fix="type it again in plain text",
                    edit=Edit(span, dashes, mark) if dashes else None,
                )


def _dashes_meant(analysis: PageAnalysis, command: Command, word: str, mark: str) -> str | None:
    """A long dash stands for one hyphen or for two, and only the flag after it can say which."""
    name = word.removeprefix(mark).partition("=")[0]
    if not word.startswith(mark) or set(mark).isdisjoint(_DASHES):
        return None
    for call in analysis.invocations:
        for dashes in ("--", "-") if call.command is command else ():
            if dashes + name in (*call.program.flags, *call.program.aliases):
                return dashes
    if len(name) == 1 or len(mark) == 2:
        return "-" * len(mark)
    return "--" if "-" in name else None
