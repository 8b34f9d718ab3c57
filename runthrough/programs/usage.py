"""The command lines that a program refuses, by its description."""

import re
from collections.abc import Iterator
from dataclasses import replace

from runthrough.programs.arguments import Argument, to_number
from runthrough.programs.effects import Certainty, Machine, Refuse
from runthrough.programs.invocation import Invocation, Option
from runthrough.programs.messages import code, listing
from runthrough.programs.program import Takes
from runthrough.spelling import near_miss, near_miss_in_letters

HUB_PAGE = re.compile(r"https?://(?:huggingface|hf)\.co/([\w.-]+/[\w.-]+)(?:/|/tree/main)?")
_RANGES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["port", "other_port"], ("0", "65535")),
    **dict.fromkeys(["tensor_parallel", "pipeline_parallel", "data_parallel"], ("1", "inf")),
}
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?[kKmMgG]?|auto")
_PLACEHOLDER = re.compile(r"^(?:[{\[]|xx|your)|^[^a-z]*[A-Z]{2}[^a-z]*$|^[A-Z]$", re.ASCII)


def is_placeholder(text: str) -> bool:
    return _PLACEHOLDER.search(text[:200]) is not None


def usage_refusals(invocation: Invocation, machine: Machine) -> Iterator[Refuse]:
    yield from _run_together(invocation)
    yield from (replace(each, is_parsers=True) for each in _parsers_refusals(invocation))
    if not invocation.only_prints_help:
        yield from _out_of_range(invocation)
        yield from _address_for_model(invocation)
        if not invocation.open_ended:
            yield from _wrong_combinations(invocation, machine)


def _parsers_refusals(invocation: Invocation) -> Iterator[Refuse]:
    for option in invocation.options:
        yield from _option_refusals(invocation, option)
    if not invocation.only_prints_help:
        yield from _wrong_choices(invocation)
        yield from _stray_argument(invocation)
        if not invocation.open_ended:
            yield from _missing_flags(invocation)


def _run_together(invocation: Invocation) -> Iterator[Refuse]:
    for argument, first, second in invocation.run_together:
        span = argument.word.span_of(
            first + second if first + second in argument.word.raw else second
        )
        message = f"{code(first)} and {code(second)} run together as one word"
        yield Refuse("run-together", span, message, "put a space between them")
    for argument in invocation.positionals:
        if re.match(r"\\ +-", argument.word.raw) or argument.word.raw == "\\ ":
            message = "a `\\` in the middle of the line makes the space after it an argument"
            yield Refuse(
                "run-together", argument.word, message, "break the line there, or remove it"
            )


def _option_refusals(invocation: Invocation, option: Option) -> Iterator[Refuse]:
    description, name = invocation.program, code(option.written)
    value = option.values[0] if option.values else None
    if option.flag in description.removed and not option.misspelt:
        message = f"{description.name} {description.version}".strip() + f" no longer has {name}"
        successor = description.removed[option.flag]
        fix = f"use {code(successor)}" if successor else "remove it"
        message += f": {code(successor)} has replaced it" if successor else ""
        yield Refuse("removed-flag", option, message, fix, certainty=Certainty.UNLISTED)
    elif option.misspelt:
        written = option.written.partition(".")[0] if option.key else option.written
        flags = [*description.flags, *description.aliases]
        meant = near_miss(written, flags) or option.flag
        message = f"{description.name} has no flag {name}"
        yield Refuse("misspelt-flag", option, message, f"write {code(meant)}")
    elif option.takes is None:
        certainty = Certainty.SURE if description.complete else Certainty.UNLISTED
        message, fix = f"{description.name} has no flag {name}", f"see `{description.name} --help`"
        yield Refuse("misspelt-flag", option, message, fix, certainty=certainty)
    elif value is None:
        if option.takes not in (Takes.NOTHING, Takes.OPTIONAL):
            message = f"{name} takes a value, but none follows"
            yield Refuse("missing-value", option, message, "give it one, or remove it")
    elif option.takes is Takes.INTEGER and value.known and not _NUMBER.fullmatch(value.text):
        is_blank = is_placeholder(value.text) or value.text in ("...", "\u2026")
        certainty = Certainty.LIKELY if is_blank else Certainty.SURE
        message = f"{name} takes a number, not {code(value.text)}"
        yield Refuse("wrong-value", value, message, certainty=certainty)


def _wrong_choices(invocation: Invocation) -> Iterator[Refuse]:
    for flag, choices in invocation.program.choices.items():
        value = invocation.value(flag)
        if value is None or not value.known or value.text.lower() in map(str.lower, choices):
            continue
        if value.text.startswith(("[", "{")):  # the choices, as a synopsis lists them
            continue
        message = f"{code(flag)} takes {listing(choices, 'or', 8)}, not {code(value.text)}"
        if meant := near_miss_in_letters(value.text, choices):
            yield Refuse("wrong-value", value, message, f"write {code(meant)}")
        else:
            certainty = Certainty.SURE if invocation.program.complete else Certainty.UNLISTED
            yield Refuse("wrong-value", value, message, certainty=certainty)


def _out_of_range(invocation: Invocation) -> Iterator[Refuse]:
    description = invocation.program
    by_role = {
        f: limits for role, limits in _RANGES.items() for f in description.roles.get(role, ())
    }
    for flag, (least, most) in (by_role | description.ranges).items():
        value = invocation.value(flag)
        number = to_number(value.text) if value else None
        if value and number is not None and not float(least) <= number <= float(most):
            wanted = f"at least {least}" if most == "inf" else f"from {least} to {most}"
            yield Refuse("wrong-value", value, f"{code(flag)} must be {wanted}, not {value.text}")


def _address_for_model(invocation: Invocation) -> Iterator[Refuse]:
    for value in filter(None, map(invocation.role, ("source", "draft_source"))):
        if found := HUB_PAGE.fullmatch(value.text):
            message = f"{code(value.text)} is the model's web page, and not its id"
            yield Refuse("wrong-value", value, message, f"write {code(found[1])}")


def _stray_argument(invocation: Invocation) -> Iterator[Refuse]:
    wanted, roles = invocation.program.positionals, invocation.program.roles
    if wanted is None or "..." in "".join(wanted) or invocation.elided:
        return
    if any(each.text == "}}" for each in invocation.positionals):
        return  # the site's generator fills in a template's words
    # A positional has no place once a flag has filled its role.
    filled = [f for flags in roles.values() if invocation.given.keys() & flags for f in flags]
    for argument in invocation.positionals[len(set(wanted).difference(filled)) :][:1]:
        is_word = argument.known and re.match(r"[\w/{]", argument.text)
        if is_word and not _follows_unknown_flag(invocation, argument):
            message = f"{invocation.program.name} has no use for {code(argument.text)}"
            yield Refuse("stray-argument", argument, message)


def _follows_unknown_flag(invocation: Invocation, argument: Argument) -> bool:
    """Such a flag may take several values."""
    earlier = [each for each in invocation.options if each.word.word.start < argument.word.start]
    return bool(earlier) and earlier[-1].takes is None


def _missing_flags(invocation: Invocation) -> Iterator[Refuse]:
    description, given = invocation.program, invocation.given
    for flag in description.required:
        if given and invocation.value(flag) is None:  # With no flag at all, it is only a name.
            message = f"{description.name} needs {code(flag)}"
            yield Refuse("incomplete-command", invocation, message)


def _wrong_combinations(invocation: Invocation, machine: Machine) -> Iterator[Refuse]:
    description, given = invocation.program, invocation.given
    for flag, needed in description.requires.items():
        met = (machine.variable(name[1:]) if name[0] == "$" else name in given for name in needed)
        if flag in given and not any(met):
            may_be_set = any(name[0] == "$" for name in needed)
            certainty = Certainty.LIKELY if may_be_set else Certainty.SURE
            message, fix = f"{code(flag)} needs {code(needed[0])} too", f"add {code(needed[0])}"
            yield Refuse("incomplete-command", given[flag], message, fix, certainty=certainty)
    for flag, excluded in description.conflicts.items():
        yield from conflicts(invocation, flag, excluded)


def conflicts(invocation: Invocation, flag: str, excluded: tuple[str, ...]) -> Iterator[Refuse]:
    given = invocation.given
    for other in excluded:
        if flag in given and other in given:
            message = f"{code(flag)} cannot be combined with {code(other)}"
            yield Refuse("incomplete-command", given[flag], message, "remove one", given[other])
