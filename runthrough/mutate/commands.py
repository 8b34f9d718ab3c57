"""Faults in how a command is written: continuations, quotes and flags."""

import re
from collections.abc import Iterator

from runthrough.mutate.mutant import Mutant
from runthrough.mutate.source import Source, Statement, replaced
from runthrough.pages.model import Shell
from runthrough.syntax.syntax import CONTINUATIONS

_OTHER_MARK = {"\\": "^", "^": "\\", "`": "\\"}
_FLAG_AND_VALUE = r"(?<!\S)--[a-z][\w.-]+( +[^\s\\^`'\"$|&<-][^\s'\"]*)(?!\S)"


def plant(source: Source) -> Iterator[Mutant]:
    for statement in source.commands:
        yield from _continuations(statement)
        yield from _quotes(statement)
        if any(invocation.options for invocation in statement.invocations):
            yield from _flags(source, statement)
        if statement.block.shell is Shell.CMD:
            yield from _bash_syntax(statement)
        for row, match in statement.find(r"--group-add[= ]\$\([^|)]*\*( *\| *head[^)]*)\)"):
            yield replaced("splitting-substitution", row, match, "")


def _continuations(statement: Statement) -> Iterator[Mutant]:
    for row, match in statement.find(r" ([\\^`])$"):
        mark = match[1]
        yield Mutant("drop-continuation", {row.number: [row.text[:-1].rstrip()]})
        yield replaced("wrong-continuation", row, match, _OTHER_MARK[mark])
        yield replaced("space-after-continuation", row, match, mark + " ")
        yield Mutant("stranded-options", {row.number: [row.text, ""]})
    last = statement.rows[-1]
    if last.number == statement.block.end_line - 1 and "#" not in last.text:
        mark = CONTINUATIONS[statement.shell]
        yield Mutant("dangling-continuation", {last.number: [f"{last.text.rstrip()} {mark}"]})


def _quotes(statement: Statement) -> Iterator[Mutant]:
    for row, match in statement.find(r"(?<=[^\s\\:,])([\"'])(?=$| [-\\^`|])"):
        if "#" not in row.text[: match.start()] and not re.match(r"\s+[\"{]", row.text):
            yield replaced("drop-quote", row, match, "")
    for row, match in statement.find(r"[\"\d](,) ?\\?\"|[\"\d](,)$"):
        if match[1] and "{" in statement.text and "echo" not in statement.text:
            yield replaced("break-json", row, match, "")
    for row, match in statement.find(r"(\})['\"](?=$|[ |])"):
        if '":' in statement.text:
            yield replaced("break-json", row, match, "")
    for row in statement.rows:
        if '{\\"' in row.text.replace(" ", ""):
            yield Mutant("break-json", {row.number: [row.text.replace('\\"', '"')]})
    for row, match in statement.find(r"--[\w-]+ ('\{\"\w+\": ?\w+[^']*\}')"):
        pairs = re.sub(r"[{}'\" ]", "", match[1]).replace(":", "=")
        yield replaced("not-json", row, match, pairs)


def _flags(source: Source, statement: Statement) -> Iterator[Mutant]:
    for row, match in statement.find(r"(?<!\S)--([a-z][\w-]{3,})"):
        yield replaced("misspell-flag", row, match, source.misspell(match[1]))
    for row, match in statement.find(_FLAG_AND_VALUE):
        is_switch = re.match(r"--(?:rm|privileged|retry-all|fail)", match[0])
        if not is_switch and "#" not in match[0]:
            yield replaced("drop-value", row, match, "")
            yield replaced("run-together", row, match, match[1].strip())
    for row, match in statement.find(r"(?<=\w)( )--[a-z]"):
        yield replaced("run-together", row, match, "")


def _bash_syntax(statement: Statement) -> Iterator[Mutant]:
    for row, match in statement.find(r'(?<= )("(?:[^"\\]|\\.)+")(?= |$)'):
        yield replaced("bash-in-cmd", row, match, "'" + match[1][1:-1].replace('\\"', '"') + "'")
    for row, match in statement.find(r"^\s*(mkdir) "):
        yield replaced("bash-in-cmd", row, match, "mkdir -p")
    for row, match in statement.find(r"^\s*(set) \w+="):
        yield replaced("bash-in-cmd", row, match, "export")
    for row, match in statement.find(r"_path (c:\\|\./|(?=models))"):
        yield replaced("bash-in-cmd", row, match, "${PWD}/")
