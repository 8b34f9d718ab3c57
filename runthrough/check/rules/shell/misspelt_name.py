"""A word stands once on the page, and the rest of the page spells it differently.

This rule is for programs that have no description. It compares a flag, a variable, a port or a
model's name with the page's help texts and its other commands. It also reports a file name that
ends in the same suffix twice.

Example:
      ```text
      usage: acme-pack --weights FILE
      ```

      ```bash
    - acme-pack --weigths model.bin
    + acme-pack --weights model.bin
      ```
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, takewhile
from string import digits

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.world import World
from runthrough.pages.spans import Span
from runthrough.programs.arguments import Argument
from runthrough.programs.messages import code
from runthrough.spelling import one_typo_apart

_FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]{4,}")
_DOUBLED_SUFFIX = re.compile(r"(\.(?:py|sh|ya?ml|jsonl?|txt|toml|gguf|onnx))\1$")
_MAX_WORDS = 300


@system_rule(WARNING)
def misspelt_name(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for arguments in world.unknown_commands[:_MAX_WORDS]:
        yield from _flags(analysis, arguments)
        yield from _doubled_suffixes(analysis, arguments)
        yield from _values_as_flags(analysis, arguments)
    if "env: " in analysis.code_text:
        yield from _variables(analysis)
    unjudged = [r for r in world.requests[:_MAX_WORDS] if not any(s.models for s in r.servers)]
    ports = Counter(str(request.port) for request in world.requests if request.port)
    for request in unjudged:
        # Neighbouring numbers are usually other services, so only swapped digits count.
        port = str(request.port)
        for usual in ports:
            is_swap = sorted(port) == sorted(usual) and one_typo_apart(port, usual)
            if is_swap and _count(analysis, port) == 1 < _count(analysis, usual):
                yield _fault(analysis, request.url.span_of(port), port, usual)
        if name := request.model:
            for usual in _model_names(analysis):
                if _is_typo(name, usual) and _is_the_odd_one(analysis, name, usual):
                    yield _fault(analysis, request.model_span, name, usual)


def _flags(analysis: PageAnalysis, arguments: list[Argument]) -> Iterator[Fault]:
    own = {argument.text.partition("=")[0] for argument in arguments}
    for argument in arguments:
        found = _FLAG.match(argument.text)
        if not found or (counts := _flag_counts(analysis))[found[0]] != 1:
            continue
        if any(verdict.covers(argument.span) for verdict in analysis.verdicts):
            continue
        flag, has_slash = found[0], argument.text[found.end() :].startswith("/")
        similar = (each for each in counts if each[:3] == flag[:3] and each not in own)
        for usual in (each for each in similar if _is_shown_for(analysis, arguments, each)):
            if has_slash and flag.startswith(usual):
                rest = argument.text.removeprefix(usual)
                message = f"{code(usual)} and {code(rest)} run together as one word"
                yield Fault(argument, message, fix="put a space between them")
            elif _is_typo(flag, usual) and _is_the_odd_one(analysis, flag, usual):
                yield _fault(analysis, argument.word.span_of(flag), flag, usual)


def _is_shown_for(analysis: PageAnalysis, arguments: list[Argument], flag: str) -> bool:
    """Says whether a help text, or another command of the same program, has the flag."""
    program = _program_of(arguments)
    commands = (each for world in analysis.worlds for each in world.unknown_commands)
    if any(flag == word.text for each in commands if _program_of(each) == program for word in each):
        return True
    return any(
        flag in block.text and "usage:" in block.text.lower() for block in analysis.page.blocks
    )


def _program_of(arguments: list[Argument]) -> list[str]:
    return list(takewhile(lambda text: not text.startswith("-"), (a.text for a in arguments[:2])))


def _values_as_flags(analysis: PageAnalysis, arguments: list[Argument]) -> Iterator[Fault]:
    """This finds `--format --int4`, where another command has `--format int8`."""
    for flag, value in pairwise(arguments):
        if flag.text.startswith("--") and re.fullmatch(r"--[a-z]+\d+", value.text):
            usual = rf"{re.escape(flag.text)} {value.text[2:].rstrip(digits)}\d"
            if re.search(usual, analysis.code_text):
                message = f"{code(value.text)} seems to be meant as the value of {code(flag.text)}"
                yield Fault(value, message, flag, "remove its dashes")


def _variables(analysis: PageAnalysis) -> Iterator[Fault]:
    """A help text names the variables that its program reads, as `[env: NAME]`."""
    documented = re.findall(r"[\[(]env: ([A-Z]\w+)", analysis.code_text)[:_MAX_WORDS]
    by_ends = {(name.split("_")[0], name.split("_")[-1]): name for name in documented}
    for _, command in analysis.commands:
        for before, word in pairwise(command.words):
            name = word.raw.partition("=")[0]
            if before.raw not in ("-e", "--env", "export") or name in documented:
                continue
            usual = by_ends.get((name.split("_")[0], name.split("_")[-1]))
            if usual and f"${name}" not in analysis.code_text and name not in analysis.prose_text:
                yield _fault(analysis, word.span_of(name), name, usual)


def _doubled_suffixes(analysis: PageAnalysis, arguments: list[Argument]) -> Iterator[Fault]:
    for argument in arguments:
        if (found := _DOUBLED_SUFFIX.search(argument.text)) and _count(analysis, found[0]) == 1:
            yield Fault(argument, f"this name ends in {code(found[1])} twice", fix="remove one")


def _is_typo(word: str, usual: str) -> bool:
    """Says whether a letter within the word is lost, added or out of place.

    A changed letter, digit, separator or ending often makes another real word.
    """
    if len(word) < 7 or abs(len(word) - len(usual)) > 1 or word[:3] != usual[:3]:
        return False
    if word.startswith(usual) or usual.startswith(word):
        return False
    ours, theirs = Counter(word), Counter(usual)
    changed = [*(ours - theirs).elements(), *(theirs - ours).elements()]
    return len(changed) < 2 and all(map(str.isalpha, changed)) and one_typo_apart(word, usual)


def _is_the_odd_one(analysis: PageAnalysis, word: str, usual: str) -> bool:
    """Of two spellings that each stand once, the earlier one is taken to be right."""
    is_later = analysis.code_text.find(usual) < analysis.code_text.find(word)
    return _count(analysis, word) == 1 and (is_later or _count(analysis, usual) > 1)


def _fault(analysis: PageAnalysis, span: Span, word: str, usual: str) -> Fault:
    lines = (line for block in analysis.page.blocks for line in block.lines)
    other = next((line.span_of(usual) for line in lines if usual in line.text), None)
    message = f"this has {code(word)}, but the rest of the page has {code(usual)}"
    return Fault(span, message, other, f"write {code(usual)}")


def _count(analysis: PageAnalysis, word: str) -> int:
    text = analysis.code_text + analysis.prose_text
    return len(re.findall(rf"{re.escape(word)}(?![\w-])", text))


@once_per_page
def _flag_counts(analysis: PageAnalysis) -> Counter[str]:
    return Counter(dict(Counter(_FLAG.findall(analysis.code_text)).most_common(_MAX_WORDS)))


@once_per_page
def _model_names(analysis: PageAnalysis) -> list[str]:
    names = re.findall(r"""model[\w-]*["']?[ =:]+["']?([\w./:-]+)""", analysis.code_text)
    return list(dict.fromkeys(names))[:_MAX_WORDS]
