"""Words that the page gives its own project's programs, and that the project's code lacks.

A library may still define one, so each is a warning.
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import OwnCall
from runthrough.check.rules.registry import Fault
from runthrough.check.vocabulary import Vocabulary, vocabulary_of
from runthrough.check.world import World
from runthrough.programs.arguments import Argument
from runthrough.programs.messages import code

_SETTING = re.compile(r"(?:(?<![\w$-])|(?<=-D))(([A-Z][A-Z\d]+)_([A-Z\d_]{3,}))=")
_BLANK = re.compile(
    r"-*(?:my|your|some|other|option|flag|arg|param|key|foo|xx|custom|help|version)"
)
_MOST_CALLS = 200
_MOST_UNKNOWN = 3  # more in one command are some library's


def _calls(world: World) -> Iterator[tuple[OwnCall, Vocabulary]]:
    for call in world.own_calls[:_MOST_CALLS]:
        assert world.checkout
        yield call, vocabulary_of(world.checkout.repository)


def _lacking(call: OwnCall, word: Argument) -> Fault:
    message = f"{code(call.name)} is given {code(word.text)}, which the repository's code lacks"
    return Fault.at(word, message, fix="see what it takes now", certain=False, cause=word.text)


def flags_not_in_code(world: World) -> Iterator[Fault]:
    for call, vocabulary in _calls(world):
        flags = (flag for flag in call.unlisted if not _BLANK.match(flag.text))
        unknown = [flag for flag in flags if not _has_flag(vocabulary, flag.text, call.lists_flags)]
        yield from (_lacking(call, flag) for flag in unknown if len(unknown) <= _MOST_UNKNOWN)


def _has_flag(vocabulary: Vocabulary, flag: str, exactly: bool) -> bool:
    """Parsers add `--no-`, and a dotted flag names a field of a field."""
    plain = re.sub(r"^--no[-_]", "--", flag)
    if exactly:
        return vocabulary.has(flag, exactly) or vocabulary.has(plain, exactly)
    return vocabulary.has(plain.rpartition(".")[2])


def subcommands_not_in_code(world: World) -> Iterator[Fault]:
    for call, vocabulary in _calls(world):
        if call.verb and not _BLANK.match(call.verb.text) and not vocabulary.has(call.verb.text):
            yield _lacking(call, call.verb)


def variables_not_in_code(analysis: PageAnalysis) -> Iterator[Fault]:
    """Programs name their variables and their build options after themselves."""
    checkout = analysis.worlds[0].checkout if analysis.worlds else None
    if checkout is None or not checkout.is_current:
        return
    statements = (each for _, script in analysis.scripts for each in script.statements)
    for line in (line for each in statements for line in each.lines if "=" in line.text):
        for found in _SETTING.finditer(line.text):
            name, prefix, rest = found.groups()
            if not checkout.repository.is_called(prefix):
                continue
            is_the_pages = re.search(rf"{name}\b(?!=)", analysis.code_text)
            # A library may add the prefix, and join the names of nested fields.
            field, vocabulary = rest.rpartition("__")[2], vocabulary_of(checkout.repository)
            starts = (name[: at.end()] for at in list(re.finditer("_", name))[1:])
            if is_the_pages or vocabulary.has(field):
                continue
            if not any(vocabulary.has(f'{start}"', exactly=True) for start in starts):
                message = f"this sets {code(name)}, which the repository's code never reads"
                yield Fault.at(line.part(*found.span(1)), message, certain=False, cause=name)
