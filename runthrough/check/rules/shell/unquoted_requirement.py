"""A Python requirement is not quoted, so the shell misreads it.

The shell takes `>` as a redirection, so any version is installed, and the output goes to a file
such as `=2.32`. With `<`, the command fails. A space splits a list of extras in two. zsh, the
default shell on macOS, takes the brackets around extras as a glob pattern, so those are reported in
a step that is labelled for macOS or zsh.

Example:
      ```bash
    - pip install requests>=2.32
    + pip install "requests>=2.32"
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import ERROR, Fault, page_rule
from runthrough.pages.model import Block, Shell
from runthrough.plan.labels import stated_label
from runthrough.programs.messages import code
from runthrough.syntax.syntax import Command

_ZSH = re.compile(r"(?i)\b(?:zsh|mac ?(?:os)?|os ?x|apple silicon)\b")
_VERSION = re.compile(r"=\d|\d[\d.]*$")
_FIX = "put the requirement in double quotes"


@page_rule(ERROR)
def unquoted_requirement(analysis: PageAnalysis) -> Iterator[Fault]:
    for block, command in analysis.commands:
        start = [word.raw for word in command.words[:5]]
        if "install" not in start or block.shell is Shell.POWERSHELL:
            continue
        for operator, target in command.redirections:
            if operator in ("<", ">") and _VERSION.match(target.raw):
                message = f"the shell reads {code(operator + target.raw)} as a redirection"
                yield Fault(target, message, fix=_FIX)
        if "pip" in "".join(start):
            yield from _unquoted_extras(block, command)


def _unquoted_extras(block: Block, command: Command) -> Iterator[Fault]:
    for word in command.words:
        if re.fullmatch(r"[\w./-]+\[[\w,-]+,", word.raw):
            yield Fault(word, f"the space after {code(word.raw)} splits the requirement", fix=_FIX)
        elif re.match(r"[\w./-]+\[[\w,-]+\]", word.raw) and _is_for_zsh(block):
            message = f"zsh, the shell of macOS, takes {code(word.raw)} for a pattern"
            yield Fault(word, message, fix=_FIX)


def _is_for_zsh(block: Block) -> bool:
    label = stated_label(block)
    labels = [block.language, block.section.title, *(tab.label for tab in block.tabs)]
    return any(map(_ZSH.search, [*labels, label.text if label else ""]))
