"""Splits a terminal transcript, or a `>>>` session, into commands and the output of each."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from runthrough.pages.indentation import dedented, indent_of
from runthrough.pages.model import Block, Line, Shell
from runthrough.pages.prompts import UNIX_PROMPTS, VENV
from runthrough.plan.python_code import statements_in
from runthrough.syntax import statement_length
from runthrough.syntax.guessing import may_be_command
from runthrough.syntax.syntax import CONTINUATIONS, Script

_PROMPTS = [
    (Shell.POWERSHELL, re.compile(VENV + r"PS(?: [^>]{0,200})?> ?")),
    (Shell.CMD, re.compile(VENV + r"[A-Za-z]:\\[^>\s]{0,200}> ?")),
    *((None, prompt) for prompt in UNIX_PROMPTS),
    (None, re.compile(r"> ")),
]
_SECOND_PROMPT = re.compile(r"(?:>>?|More\?)(?: |$)")
# Python's prompts, and IPython's
PYTHON_PROMPT = re.compile(r"\s*(?:>>>|In \[\d+\]:)(?: |$)")
_SECOND_PYTHON_PROMPT = re.compile(r"\s*\.\.\.:?(?: |$)")
_RESULT_MARK = re.compile(r"Out\[\d+\]: ?")
_CONTINUATION = re.compile(r" [\\^`]\s*$")
# "Press ^C to quit" is no interrupt.
_INTERRUPT = re.compile(r"^\s*\^C|(?<=[^\s(\"'])\^C\s*$|^\s*(?i:[<(\[]ctrl[-+]c[>)\]])\s*$")
# Termynal, which animates transcripts, has `//` comments, and draws this line as a progress bar.
_COMMENT = re.compile(r"(?:#|//)(?: |$)")
_PROGRESS_BAR = "---> 100%"


class Exchange(NamedTuple):
    """What the reader types at one prompt, and what the page shows in reply."""

    command: tuple[Line, ...]  # without prompts
    output: tuple[Line, ...] = ()  # empty if the page shows none
    is_interrupted: bool = False  # The page shows `^C`, and `output` is what stands before that.
    remarks: tuple[Line, ...] = ()  # comments just below `output`, unless the command prints them


class Transcript(NamedTuple):
    exchanges: tuple[Exchange, ...]
    has_prompts: bool = False
    shell: Shell | None = None  # named by the prompt

    @property
    def commands(self) -> tuple[Line, ...]:
        return tuple(line for exchange in self.exchanges for line in exchange.command)

    @property
    def script(self) -> str:
        return "".join(line.text + "\n" for line in self.commands)


@lru_cache(maxsize=1024)
def transcript_of(block: Block) -> Transcript:
    """In a block that opens with a prompt, a line without one is output. Otherwise none is."""
    texts = (line.text.strip() for line in block.lines)
    first = next((text for text in texts if text and not text.startswith(("#", "// "))), "")
    for shell, prompt in _PROMPTS:
        if prompt.match(first):
            margin = next(indent_of(text) for _, text in block.lines if text.strip() == first)
            lines = [dedented(line, margin) for line in block.lines]
            exchanges = _exchanges(lines, prompt, shell or block.shell or Shell.BASH)
            return Transcript(tuple(exchanges), True, shell)
    return Transcript((Exchange(block.lines),))


def _exchanges(lines: list[Line], prompt: re.Pattern[str], shell: Shell) -> Iterator[Exchange]:
    def next_prompt(start: int) -> int:
        return next(
            (n for n in range(start, len(lines)) if prompt.match(lines[n].text)), len(lines)
        )

    start = next_prompt(0)
    comments = lines[:start]
    while start < len(lines):
        typed = _typed(lines[start : next_prompt(start + 1)], prompt)
        length = _command_length(typed, shell)
        if length is None:  # A here-document or a quote holds what looks like the next prompt.
            typed = _typed(lines[start:], prompt)
            length = _command_length(typed, shell)
        command = typed[: max(length, 1)] if length is not None else typed
        end = next_prompt(start + len(command))
        below = lines[start + len(command) : end]
        if command[0].text.strip():  # A bare prompt only shows that the last command has ended.
            above = [line for line in comments if not line.text.lstrip().startswith("//")]
            exchange = _exchange([*above, *command], below)
            if end == len(lines) and not exchange.output:  # There is nothing to comment on.
                exchange = exchange._replace(output=exchange.remarks, remarks=())
            yield exchange
        start, comments = end, [line for line in _last_comments(below) if line.text.strip()]


def _typed(lines: list[Line], prompt: re.Pattern[str]) -> list[Line]:
    """Removes the prompts from lines that may all belong to one command.

    Some authors put the first prompt on every line, but in a here-document it is text.
    """
    typed: list[Line] = []
    in_here_document = False
    for line in lines:
        found = None if in_here_document else prompt.match(line.text)
        found = found or _SECOND_PROMPT.match(line.text)
        typed.append(line.cut(found.end()) if found else line)
        in_here_document = in_here_document or "<<" in line.text
    return typed


def _command_length(typed: list[Line], shell: Shell) -> int | None:
    """A faulty continuation still joins its lines, so that the fault is reported as what it is."""
    mark = " " + CONTINUATIONS[shell]
    mended = [Line(number, _CONTINUATION.sub(lambda _: mark, text)) for number, text in typed]
    return statement_length(mended, shell)


def is_comment(text: str) -> bool:
    return _COMMENT.match(text.strip()) is not None


def _last_comments(lines: Sequence[Line]) -> Sequence[Line]:
    """Returns the comments and blank lines at the end, if there is a comment among them."""
    start = len(lines)
    while start and (not (text := lines[start - 1].text.strip()) or is_comment(text)):
        start -= 1
    return lines[start:] if any(line.text.strip() for line in lines[start:]) else ()


def _exchange(command: Sequence[Line], below: Sequence[Line]) -> Exchange:
    comments = _last_comments(below)
    output = below[: len(below) - len(comments)]
    remarks = tuple(takewhile(lambda line: line.text.strip(), comments))
    output = [Line.at(each.span, "...") if each.text == _PROGRESS_BAR else each for each in output]
    for index, line in enumerate(output):
        if found := _INTERRUPT.search(line.text):
            before = [line.cut(0, found.start())] if found.start() else []
            return Exchange(tuple(command), (*output[:index], *before), is_interrupted=True)
    is_shown = any(line.text.strip() for line in output)
    return Exchange(tuple(command), tuple(output) if is_shown else (), remarks=remarks)


def unprompted_exchanges(block: Block, script: Script) -> tuple[Exchange, ...] | None:
    """Splits a `console` fence that has no prompts, if its output is plainly no command."""
    statements, output = script.statements, script.output
    if not statements or not output or output[0].number < statements[0].lines[0].number:
        return None
    shown = set(output)
    if any(line in shown for statement in statements for line in statement.lines):
        return None
    margin = output[0].text.removesuffix(output[0].text.lstrip())
    if any(may_be_command(line.text.removeprefix(margin).rstrip()) for line in output):
        return None
    pairs: list[tuple[list[Line], list[Line]]] = [([], [])]
    for line in block.lines:
        if line in shown or (pairs[-1][1] and not line.text.strip()):
            pairs[-1][1].append(line)
        elif pairs[-1][1]:
            pairs.append(([line], []))
        else:
            pairs[-1][0].append(line)
    return tuple(_exchange(*pair) for pair in pairs)


def examples_of(block: Block) -> tuple[Exchange, ...]:
    """Splits a Python session at its prompts. Code above the first one is run before it."""
    pairs: list[tuple[list[Line], list[Line]]] = []
    above: list[Line] = []
    for line in block.lines:
        if prompt := PYTHON_PROMPT.match(line.text):
            pairs.append(([line.cut(prompt.end())], []))
        elif not pairs:
            above.append(line)
        elif not pairs[-1][1] and (prompt := _SECOND_PYTHON_PROMPT.match(line.text)):
            pairs[-1][0].append(line.cut(prompt.end()))
        else:
            mark = _RESULT_MARK.match(line.text)
            pairs[-1][1].append(line.cut(mark.end()) if mark else line)
    setup = [Exchange(command) for command in _statements_of(above)] if pairs else []
    return (*setup, *(_exchange(*pair) for pair in pairs))


def _statements_of(lines: list[Line]) -> Iterator[tuple[Line, ...]]:
    """Yields the lines of each Python statement, or nothing if the text is a banner."""
    start = 0
    for statement in statements_in("\n".join(line.text for line in lines)):
        if (end := statement.end_lineno or start) > start:
            yield tuple(lines[start:end])
            start = end
