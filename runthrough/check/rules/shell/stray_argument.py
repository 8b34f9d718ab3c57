"""A word stands where the program has no use for it.

A flag may have lost its dashes or its name, or a value with a space may have lost its quotes. A
flag may stand on the wrong side of the image's name in `docker run`. Or two commands may share a
line with nothing between them, so that the second becomes arguments. A Markdown link in a command
is reported too.

Example:
      ```bash
    - docker run vllm/vllm-openai -p 8000:8000 --model acme/chat
    + docker run -p 8000:8000 vllm/vllm-openai --model acme/chat
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.refusals import refusals
from runthrough.check.rules.registry import ERROR, Fault, page_rule
from runthrough.programs.arguments import Argument
from runthrough.programs.messages import code
from runthrough.syntax.syntax import Word

# These programs never run another command that they are given.
_TAKES_NO_COMMAND = re.compile(r"(?:curl|wget|cd|mkdir|pip3?|apt(?:-get)?|helm|git clone) ")
_STARTS_A_COMMAND = re.compile(
    r"(?:pip3?|apt(?:-get)?|helm) (?:install|update)$|git (?:clone|checkout)$|cd \S"
    r"|(?:curl|wget) (?:-[A-Za-z]+$|['\"]?https?:)"
)
_VARIABLE = re.compile(r"\$\{?\w+\}?")


@page_rule(ERROR)
def stray_argument(analysis: PageAnalysis) -> Iterator[Fault]:
    for world in analysis.worlds:
        for fault in refusals(analysis, world, "stray-argument", "misplaced-flag"):
            # A variable's value may be a placeholder of several words, for the reader to replace.
            if not (isinstance(fault.at, Argument) and _VARIABLE.fullmatch(fault.at.word.raw)):
                yield fault
    for block, command in analysis.commands:
        words = command.words[1:] if command.name == "sudo" else command.words
        if len(words) > 3:
            yield from _joined_commands(words)
        for word in words[1:] if block.is_commands else ():
            if word.raw.startswith("[http") and "](" in word.source.text[word.start :][:400]:
                yield Fault(word, "this is a Markdown link", fix="keep only the address")


def _joined_commands(words: list[Word]) -> Iterator[Fault]:
    start = f"{words[0].raw} {words[1].raw}"
    if start == f"{words[2].raw} {words[3].raw}" and words[0].raw != words[1].raw:
        if words[0].raw.isalpha():
            span = words[2].span.to(words[3].span)
            yield Fault(span, f"{code(start)} is written twice", fix="remove one")
    elif _TAKES_NO_COMMAND.match(f"{start} "):
        for before, word, after in zip(words[1:], words[2:], words[3:], strict=False):
            # On a new line it follows a dangling continuation, and "A or B" is not to be pasted.
            is_joined = word.line == before.end_line and before.raw not in ("or", "install")
            if is_joined and _STARTS_A_COMMAND.match(f"{word.raw} {after.raw}"):
                if word.raw in ("curl", "wget") and "install" in start:
                    continue  # It is a package.
                passed = f"is passed to {code(words[0].raw)}"
                message = f"{code(word.raw)} starts another command, but {passed}"
                yield Fault(word, message, fix="put it on a line of its own")
