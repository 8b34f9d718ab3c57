"""The command lines that a program is sure to refuse, by its description."""

import re
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from runthrough.programs.arguments import to_number
from runthrough.programs.invocation import Invocation, Option
from runthrough.programs.messages import code, listing
from runthrough.programs.program import Takes
from runthrough.programs.refusals import Refusal
from runthrough.spelling import near_miss, near_miss_in_letters

_HUB_PAGE = re.compile(r"https?://(?:huggingface|hf)\.co/([\w.-]+/[\w.-]+)(?:/|/tree/main)?")
_RANGES_BY_ROLE = {
    **dict.fromkeys(["port", "other_port"], ("0", "65535")),
    **dict.fromkeys(["tensor_parallel", "pipeline_parallel", "data_parallel"], ("1", "inf")),
}
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?[kKmMgG]?|auto")
_PLACEHOLDER = re.compile(r"^(?:[{\[]|xx|your)|^[^a-z]*[A-Z]{2}[^a-z]*$|^[A-Za-z]$", re.ASCII)
_DESCRIBES_A_NUMBER = re.compile(r"[a-z]+(?:_[a-z]+)+|\.\.\.|\u2026")  # `number_of_gpus`


def is_placeholder(text: str) -> bool:
    return _PLACEHOLDER.search(text[:200]) is not None


def usage_refusals(invocation: Invocation, may_be_set: Callable[[str], bool]) -> Iterator[Refusal]:
    """`may_be_set` says whether the program may be given an environment variable."""
    yield from _run_together(invocation)
    yield from (replace(refusal, is_parsers=True) for refusal in _parser_refusals(invocation))
    if not invocation.only_prints_help:
        yield from _out_of_range(invocation)
        yield from _web_page_for_model(invocation)
        if not invocation.open_ended:
            yield from _wrong_combinations(invocation, may_be_set)


def conflicts(invocation: Invocation, flag: str, excluded: Iterable[str]) -> Iterator[Refusal]:
    given = invocation.given
    for other in excluded:
        if flag in given and other in given:
            message = f"{code(flag)} cannot be combined with {code(other)}"
            yield Refusal("incomplete-command", given[flag], message, "remove one", given[other])


def _parser_refusals(invocation: Invocation) -> Iterator[Refusal]:
    for option in invocation.options:
        if refusal := _wrong_flag(invocation, option) or _wrong_value(option):
            yield refusal
    if not invocation.only_prints_help:
        yield from _wrong_choices(invocation)
        yield from _stray_argument(invocation)
        yield from _missing_flags(invocation)


def _run_together(invocation: Invocation) -> Iterator[Refusal]:
    for stuck in invocation.run_together:
        word, first, second = stuck.word.word, stuck.first, stuck.second
        span = word.span_of(first + second if first + second in word.raw else second)
        message = f"{code(first)} and {code(second)} run together as one word"
        yield Refusal("run-together", span, message, "put a space between them")
    for argument in invocation.positionals:
        if re.match(r"\\ (?: *-|$)", argument.word.raw):
            message = "a `\\` in the middle of the line makes the space after it an argument"
            fix = "break the line there, or remove it"
            yield Refusal("run-together", argument.word, message, fix)


def _wrong_flag(invocation: Invocation, option: Option) -> Refusal | None:
    program, name = invocation.program, code(option.written)
    if option.written.endswith("]"):  # It ends a synopsis's optional part.
        return None
    if option.misspelt:
        written = option.written.partition(".")[0] if option.key else option.written
        meant = near_miss(written, [*program.flags, *program.aliases]) or option.flag
        message = f"{program.name} has no flag {name}"
        return Refusal("misspelt-flag", option, message, f"write {code(meant)}")
    if option.takes is None and program.complete:
        message = f"{program.name} has no flag {name}"
        return Refusal("misspelt-flag", option, message, f"see `{program.name} --help`")
    if option.flag in program.removed:
        message = f"{program.label} no longer has {name}"
        if successor := program.removed[option.flag]:
            message += f": {code(successor)} has replaced it"
        fix = f"use {code(successor)}" if successor else "remove it"
        return Refusal("removed-flag", option, message, fix)
    return None


def _wrong_value(option: Option) -> Refusal | None:
    if not option.values:
        if option.takes in (None, Takes.NOTHING, Takes.OPTIONAL):
            return None
        message = f"{code(option.written)} takes a value, but none follows"
        return Refusal("missing-value", option, message, "give it one, or remove it")
    value = option.values[0]
    if option.takes is not Takes.INTEGER or not value.known or _NUMBER.fullmatch(value.text):
        return None
    if is_placeholder(value.text) or _DESCRIBES_A_NUMBER.fullmatch(value.text):
        return None
    message = f"{code(option.written)} takes a number, not {code(value.text)}"
    return Refusal("wrong-value", value, message)


def _wrong_choices(invocation: Invocation) -> Iterator[Refusal]:
    """Another version may have more choices, so only a typo is refused unless all are listed."""
    for flag, choices in invocation.program.choices.items():
        value = invocation.value(flag)
        if value is None or not value.known or value.text.lower() in map(str.lower, choices):
            continue
        if _is_synopsis(flag, value.text):
            continue
        meant = near_miss_in_letters(value.text, choices)
        if meant or (invocation.program.complete and not is_placeholder(value.text)):
            message = f"{code(flag)} takes {listing(choices, 'or', 8)}, not {code(value.text)}"
            yield Refusal("wrong-value", value, message, f"write {code(meant)}" if meant else "")


def _is_synopsis(flag: str, value: str) -> bool:
    """A synopsis lists the choices, leaves the value out, or names it after its flag."""
    shared = set(re.split("[-_]", flag)) & set(re.split("[-_]", value))
    return value.startswith(("[", "{", "...")) or any(shared)


def _out_of_range(invocation: Invocation) -> Iterator[Refusal]:
    program = invocation.program
    by_role = {
        flag: limits
        for role, limits in _RANGES_BY_ROLE.items()
        for flag in program.roles.get(role, ())
    }
    for flag, (least, most) in {**by_role, **program.ranges}.items():
        value = invocation.value(flag)
        number = to_number(value.text) if value else None
        if value and number is not None and not float(least) <= number <= float(most):
            wanted = f"at least {least}" if most == "inf" else f"from {least} to {most}"
            yield Refusal("wrong-value", value, f"{code(flag)} must be {wanted}, not {value.text}")


def _web_page_for_model(invocation: Invocation) -> Iterator[Refusal]:
    for value in filter(None, map(invocation.role, ("source", "draft_source"))):
        if found := _HUB_PAGE.fullmatch(value.text):
            message = f"{code(value.text)} is the model's web page, and not its id"
            yield Refusal("wrong-value", value, message, f"write {code(found[1])}")


def _stray_argument(invocation: Invocation) -> Iterator[Refusal]:
    program = invocation.program
    is_template = any(each.text == "}}" for each in invocation.positionals)
    if program.positionals is None or "..." in "".join(program.positionals):
        return
    if invocation.elided or is_template:
        return
    wanted = set(program.positionals)
    for flags in program.roles.values():
        if not invocation.given.keys().isdisjoint(flags):
            wanted -= set(flags)  # A positional has no place once a flag has filled its role.
    for argument in invocation.positionals[len(wanted) :][:1]:
        earlier = [o for o in invocation.options if o.word.word.start < argument.word.start]
        may_be_value = earlier and earlier[-1].takes is None  # An unknown flag may take several.
        if argument.known and re.match(r"[\w/{]", argument.text) and not may_be_value:
            message = f"{program.name} has no use for {code(argument.text)}"
            yield Refusal("stray-argument", argument, message)


def _missing_flags(invocation: Invocation) -> Iterator[Refusal]:
    if invocation.open_ended or not invocation.given:  # With no flag, the page only names it.
        return
    for flag in invocation.program.required:
        if invocation.value(flag) is None:
            message = f"{invocation.program.name} needs {code(flag)}"
            yield Refusal("incomplete-command", invocation, message)


def _wrong_combinations(
    invocation: Invocation, may_be_set: Callable[[str], bool]
) -> Iterator[Refusal]:
    given = invocation.given
    for flag, needed in invocation.program.requires.items():
        met = (may_be_set(name[1:]) if name[0] == "$" else name in given for name in needed)
        if flag in given and not any(met):
            message = f"{code(flag)} needs {code(needed[0])} too"
            yield Refusal("incomplete-command", given[flag], message, f"add {code(needed[0])}")
    for flag, excluded in invocation.program.conflicts.items():
        yield from conflicts(invocation, flag, excluded)
