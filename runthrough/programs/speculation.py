"""A speculative config, given as JSON, as dotted keys or as separate flags."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from runthrough.pages.spans import Span
from runthrough.programs.arguments import UNKNOWN, Argument, read_json
from runthrough.programs.invocation import Invocation
from runthrough.programs.messages import code, listing
from runthrough.programs.program import Program, Takes
from runthrough.programs.refusals import Refusal
from runthrough.spelling import near_miss

_TOKENS = "num_speculative_tokens"
_KEYS = {"draft_method": "method", "draft_source": "model", "draft_tokens": _TOKENS}
# These are assumed for a description that lists no methods.
_USUAL_METHODS = ("draft_model", "eagle", "eagle3", "dflash", "medusa", "mtp", "ngram", "suffix")


class Speculation(Struct, frozen=True):
    argument: Argument  # This is the first argument that is part of the config.
    config: dict[str, Any] | None  # It is None if some of the config cannot be read.
    method: str | None
    source: Argument | None
    tokens: int | None

    @property
    def span(self) -> Span:
        return self.argument.span


def read_speculation(invocation: Invocation) -> Speculation | None:
    config: dict[str, Any] = {}
    arguments, readable = [], True
    for option in invocation.role_options("speculative_config"):
        arguments.append(option.values[0] if option.values else option.word)
        value = read_json(arguments[-1].text).value
        if option.key:
            config[option.key] = arguments[-1].text if value is None else value
        elif isinstance(value, dict):
            config |= value
        else:
            readable = False
    for role, key in _KEYS.items():
        if argument := invocation.role(role):
            flag = invocation.flag_for(role)
            if invocation.program.flags.get(flag) is Takes.LIST:  # Its values add up.
                texts = [each.text for each in invocation.values(flag) or [argument]]
                argument = argument.with_text(",".join(texts))
            arguments.append(argument)
            config[key] = argument.text if argument.integer is None else argument.integer
    if not arguments:
        return None
    if invocation.program.loose_spelling:
        config = {key.replace("-", "_"): value for key, value in config.items()}
    method, source, tokens = (config.get(key) for key in _KEYS.values())
    if isinstance(method, str) and invocation.program.speculation.any_case:
        method = method.upper()
    return Speculation(
        arguments[0],
        config if readable else None,
        method if _is_known_text(method) else None,
        (invocation.role("draft_source") or arguments[0]).with_text(str(source))
        if _is_known_text(source)
        else None,
        tokens if type(tokens) is int else None,
    )


def _is_known_text(value: Any) -> bool:
    return bool(value) and isinstance(value, str) and UNKNOWN not in value and "<" not in value


def config_refusals(invocation: Invocation, given: Speculation) -> Iterator[Refusal]:
    if given.method:
        at = invocation.role("draft_method") or given.argument
        yield from method_refusals(invocation.program, given.method, at)
        yield from _lone_tree_flags(invocation, given.method)
    if given.config:
        yield from _wrong_keys(invocation.program, given.config, given.argument)
        yield from _wrong_numbers(given.config, given.argument)
        if given.method and not invocation.open_ended:
            yield from _missing_keys(invocation, given.config, given.method, given.argument)


def method_refusals(program: Program, methods: str, at: Argument) -> Iterator[Refusal]:
    """Some servers take several methods, with commas between them."""
    traits = program.speculation
    patterns = traits.methods or (*traits.need_a_model, *traits.means)
    for method in methods.split(","):
        is_usual = not traits.methods and method.lower() in _USUAL_METHODS
        if is_usual or any(fnmatchcase(method, pattern) for pattern in patterns):
            continue
        meant = near_miss(method, traits.methods)
        if meant or (program.complete and traits.methods):
            fix = f"write {code(meant)}" if meant else f"choose {listing(traits.methods, 'or', 8)}"
            yield _refusal(at, method, f"there is no method {code(method)}", fix)
        else:
            message = f"{program.label} has no method {code(method)}"
            fix = "correct it, or list it under `speculation.methods`"
            yield replace(_refusal(at, method, message, fix), rule="removed-flag")


def _refusal(at: Argument, word: str, message: str, fix: str = "") -> Refusal:
    """It points at the word if that stands on the argument's first line."""
    span = at.word.span_of(word)
    return Refusal("speculative-config", span if span.line == at.span.line else at, message, fix)


def _key_meant(program: Program, key: str) -> str | None:
    traits = program.speculation
    typo_of = None if key in traits.keys else near_miss(key, traits.keys)
    return traits.renamed_keys.get(key) or typo_of


def _wrong_keys(program: Program, config: dict[str, Any], at: Argument) -> Iterator[Refusal]:
    traits = program.speculation
    for key in filter(_is_known_text, config):
        if meant := _key_meant(program, key):
            message = f"a speculative config has no key {code(key)}"
            yield _refusal(at, key, message, f"write {code(meant)}")
        elif traits.refuses_other_keys and key.partition(".")[0] not in traits.keys:
            message = f"the speculative config of {program.label} has no key {code(key)}"
            yield replace(_refusal(at, key, message, "remove it"), rule="removed-flag")


def _missing_keys(
    invocation: Invocation, config: dict[str, Any], methods: str, at: Argument
) -> Iterator[Refusal]:
    traits = invocation.program.speculation
    keys = {_key_meant(invocation.program, key) or key for key in config}
    if keys.isdisjoint(traits.model_keys) and not invocation.role("draft_path"):
        fetched = [name for flag in invocation.given for name in traits.fetched_with.get(flag, ())]
        for method in methods.split(","):
            if method in traits.need_a_model and method not in fetched:
                message = f"the method {code(method)} needs a draft `model`"
                yield _refusal(at, method, message, "name the draft")
    if methods in traits.need_a_count and _TOKENS not in keys and not invocation.role("settings"):
        message = f"the method {code(methods)} needs `{_TOKENS}`"
        yield _refusal(at, methods, message, "give it a number")


def _wrong_numbers(config: dict[str, Any], at: Argument) -> Iterator[Refusal]:
    tokens, low, high = map(config.get, (_TOKENS, "prompt_lookup_min", "prompt_lookup_max"))
    if type(tokens) is int and tokens <= 0:
        yield _refusal(at, _TOKENS, f"`{_TOKENS}` must be above 0")
    if type(low) is int and type(high) is int and low > high:
        yield _refusal(at, "prompt_lookup_min", "`prompt_lookup_min` is above `prompt_lookup_max`")


def _lone_tree_flags(invocation: Invocation, method: str) -> Iterator[Refusal]:
    traits, given = invocation.program.speculation, invocation.given
    if method not in traits.tree_methods or invocation.open_ended:
        return
    for flag, needed in traits.tree_flags.items():
        if flag in given and given.keys().isdisjoint(needed):
            message = f"with {code(method)}, {code(flag)} needs {code(needed[0])} too"
            fix = f"give all of {listing(traits.tree_flags)}, or none"
            yield Refusal("speculative-config", given[flag], message, fix)
