"""A speculative config, given as JSON, as dotted keys or as separate flags."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from runthrough.pages.spans import Span
from runthrough.programs.arguments import UNKNOWN, Argument, read_json
from runthrough.programs.effects import Certainty, Refuse
from runthrough.programs.invocation import Invocation
from runthrough.programs.messages import code, listing
from runthrough.programs.program import Program, Takes
from runthrough.spelling import near_miss

_TOKENS = "num_speculative_tokens"
_KEYS = {"draft_method": "method", "draft_source": "model", "draft_tokens": _TOKENS}
# For a description that lists no methods of its own.
_USUAL_METHODS = ("draft_model", "eagle", "eagle3", "dflash", "medusa", "mtp", "ngram", "suffix")


class Speculation(NamedTuple):
    argument: Argument  # the first that is part of it
    config: dict[str, Any] | None  # None if some of it cannot be read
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
            if invocation.program.flags.get(flag) is Takes.LIST:  # its values add up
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


def config_refusals(invocation: Invocation, given: Speculation) -> Iterator[Refuse]:
    if given.method:
        at = invocation.role("draft_method") or given.argument
        yield from method_refusals(invocation.program, given.method, at)
    for word, message, fix in _config_faults(invocation, given) if given.config else ():
        span = given.argument.word.span_of(word)
        yield Refuse(
            "speculative-config", span if span.line == given.span.line else given, message, fix
        )
    yield from _unlisted_keys(invocation.program, given)
    yield from _lone_tree_flags(invocation, given)


def _unlisted_keys(description: Program, given: Speculation) -> Iterator[Refuse]:
    """Another version may have the key."""
    traits, program = description.speculation, f"{description.name} {description.version}".strip()
    for key in given.config or () if traits.refuses_other_keys else ():
        is_known = key.partition(".")[0] in (*traits.keys, *traits.renamed_keys)
        if not (is_known or near_miss(key, traits.keys)) and _is_known_text(key):
            span = given.argument.word.span_of(key)
            at = span if span.line == given.span.line else given
            message = f"the speculative config of {program} has no key {code(key)}"
            yield Refuse(
                "speculative-config", at, message, "remove it", certainty=Certainty.UNLISTED
            )


def _lone_tree_flags(invocation: Invocation, given: Speculation) -> Iterator[Refuse]:
    traits, flags = invocation.program.speculation, invocation.given
    if given.method in traits.tree_methods and not invocation.open_ended:
        for flag, needed in traits.tree_flags.items():
            if flag in flags and flags.keys().isdisjoint(needed):
                message = f"with {code(given.method)}, {code(flag)} needs {code(needed[0])} too"
                fix = f"give all of {listing(traits.tree_flags)}, or none"
                yield Refuse("speculative-config", flags[flag], message, fix)


def method_refusals(description: Program, methods: str, at: Argument) -> Iterator[Refuse]:
    """Some servers take several methods, with commas between them."""
    traits = description.speculation
    known = traits.methods
    for method in methods.split(","):
        is_usual = not known and method.lower() in _USUAL_METHODS
        patterns = known or (*traits.need_a_model, *traits.means)
        if is_usual or any(fnmatchcase(method, pattern) for pattern in patterns):
            continue
        meant, span = near_miss(method, known), at.word.span_of(method)
        where = span if span.line == at.span.line else at
        if meant or (description.complete and traits.methods):
            fix = f"write {code(meant)}" if meant else f"choose {listing(known, 'or', 8)}"
            yield Refuse("speculative-config", where, f"there is no method {code(method)}", fix)
        else:
            message = f"the description of {description.name} has no method {code(method)}"
            fix = "correct it, or list it under `speculation.methods`"
            yield Refuse("speculative-config", where, message, fix, certainty=Certainty.UNLISTED)


def _config_faults(invocation: Invocation, given: Speculation) -> Iterator[tuple[str, str, str]]:
    """Each with the word that is at fault."""
    traits, config, method = invocation.program.speculation, given.config or {}, given.method
    unknown = (key for key in config if key not in traits.keys or key in traits.renamed_keys)
    meant_keys = {
        key: traits.renamed_keys.get(key) or near_miss(key, traits.keys) for key in unknown
    }
    for key, meant in meant_keys.items():
        if meant:
            yield key, f"a speculative config has no key {code(key)}", f"write {code(meant)}"
    keys = {*config, *meant_keys.values()}
    has_model = not keys.isdisjoint(traits.model_keys) or invocation.role("draft_path")
    fetched = [name for flag in invocation.given for name in traits.fetched_with.get(flag, ())]
    for name in method.split(",") if method and not (has_model or invocation.open_ended) else ():
        if name in traits.need_a_model and name not in fetched:
            yield name, f"the method {code(name)} needs a draft `model`", "name the draft"
    is_whole = not (invocation.open_ended or invocation.role("settings"))
    if method in traits.need_a_count and _TOKENS not in keys and is_whole:
        yield str(method), f"the method {code(method)} needs `{_TOKENS}`", "give it a number"
    if given.tokens is not None and given.tokens <= 0:
        yield _TOKENS, f"`{_TOKENS}` must be above 0", ""
    low, high = config.get("prompt_lookup_min"), config.get("prompt_lookup_max")
    if type(low) is int and type(high) is int and low > high:
        yield "prompt_lookup_min", "`prompt_lookup_min` is above `prompt_lookup_max`", ""
