"""Plants faults in how a command is written: its continuations, quotes, JSON and flags."""

import re
from collections.abc import Iterator

from runthrough.mutate.mutant import Mutant
from runthrough.mutate.source import Source
from runthrough.mutate.targets import Target, find_in_word
from runthrough.pages.model import Shell
from runthrough.syntax.syntax import CONTINUATIONS, Word

_IN_BASH = {"mkdir": "mkdir -p", "set": "export"}


def plant(source: Source) -> Iterator[Mutant]:
    for target in source.commands:
        yield from _continuations(source, target)
        for word in target.words:
            yield from _quote(source, word)
        yield from _json(source, target)
        if any(invocation.options for invocation in target.invocations):
            yield from _flags(source, target)
        if target.block.shell is Shell.CMD:
            yield from _bash_in_cmd(source, target)


def _continuations(source: Source, target: Target) -> Iterator[Mutant]:
    mark = CONTINUATIONS[target.shell]
    for span in target.continuations():
        yield source.replace("drop-continuation", span._replace(column=span.column - 1), "")
        yield source.replace("wrong-continuation", span, "^" if mark == "\\" else "\\")
        yield source.replace("space-after-continuation", span, mark + " ")
        if not span.path:
            yield Mutant("stranded-options", {span.line: [source.row(span.line).text, ""]})
    last, end = target.rows[-1], target.commands[-1].last.span
    ends_row = (end.end_line, end.end_column) == (last.number, len(last.text) + 1)
    if ends_row and last.number == target.block.end_line - 1:
        yield Mutant("dangling-continuation", {last.number: [f"{last.text} {mark}"]})


def _quote(source: Source, word: Word) -> Iterator[Mutant]:
    for span, _ in find_in_word(word, r"""(?<!\\)(["'])\Z"""):
        yield source.replace("drop-quote", span, "")
    for span, _ in find_in_word(word, r"\$\([^|)]*\*( *\| *head[^)]*)\)"):
        yield source.replace("splitting-substitution", span, "")


def _json(source: Source, target: Target) -> Iterator[Mutant]:
    for word in target.words if target.commands[0].name != "echo" else ():
        if "{" in word.raw and '":' in word.raw:
            for pattern in (r'(?m)["\d](,)(?: ?\\?"|$)', r"""(\})['"]\Z"""):
                for span, _ in find_in_word(word, pattern):
                    yield source.replace("break-json", span, "")
            yield source.replace("break-json", word.span, word.raw.replace('\\"', '"'))
    for flag, value in target.flags():
        if value and flag.raw.startswith("--") and re.match(r"""'\{"\w+": ?\w""", value.raw):
            pairs = re.sub(r"""[{}'" ]""", "", value.raw).replace(":", "=")
            yield source.replace("not-json", value.span, pairs)


def _flags(source: Source, target: Target) -> Iterator[Mutant]:
    for flag in target.flags():
        word, value = flag
        for span, name in find_in_word(word, r"^--([a-z][\w-]{3,})"):
            yield source.replace("misspell-flag", span, source.misspell(name))
        if not word.raw.startswith("--"):
            continue
        if value and value.literal == value.raw:
            both = word.span.to(value.span)
            yield source.replace("drop-value", both, word.raw)
            yield source.replace("run-together", both, word.raw + value.raw)
        if re.fullmatch(r"\w ", word.source.text[word.start - 2 : word.start]):
            yield source.replace("run-together", word.part(-1, 0), "")


def _bash_in_cmd(source: Source, target: Target) -> Iterator[Mutant]:
    for word in target.words:
        if word.raw.startswith('"') and word.raw.endswith('"') and word.literal:
            yield source.replace("bash-in-cmd", word.span, f"'{word.literal}'")
    for command in target.commands:
        if other := _IN_BASH.get(command.first.raw):
            yield source.replace("bash-in-cmd", command.first.span, other)
    for _, value in target.flags_for("model_path", "draft_path", "repository"):
        for span, _ in find_in_word(value, r"^(c:\\|\./|(?=\w+[/\\]|\w+$))") if value else ():
            yield source.replace("bash-in-cmd", span, "${PWD}/")
