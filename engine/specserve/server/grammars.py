"""From `response_format` and `tools` to the grammar that a reply must follow."""

import json
import re
from functools import cached_property

from specserve.decoding.grammar import Grammar, Vocabulary, compile_grammar
from specserve.errors import RequestError
from specserve.files import Json
from specserve.models.folder import ModelFolder
from specserve.server.call_format import ToolSupport, find_tool_support
from specserve.server.calls import AllowedCalls
from specserve.server.closed_schemas import COMBINING, OPEN_ENDED, closed
from specserve.server.grammar_trial import TooComplexError, problem_with
from specserve.server.schema import Body, Function

MAX_SCHEMA_CHARACTERS = 200_000
# Room for indentation, but not for a model that writes blanks until its token cap.
WHITESPACE = r" |\n[ \t]{0,40}"


class Grammars:
    """Nothing here is worked out, or imported, until a request needs it."""

    def __init__(self, folder: ModelFolder) -> None:
        self._folder = folder

    @cached_property
    def tool_support(self) -> ToolSupport:
        return find_tool_support(self._folder.tokenizer)

    def compile(self, body: Body, calls: AllowedCalls | None = None) -> Grammar | None:
        sources = [_calls_source(calls)] if calls else []
        if answer := _answer_source(body):
            sources += [] if calls and calls.required else [answer]
        if not sources:
            return None
        return compile_grammar(self._vocabulary, sources, "tools" if calls else "response_format")

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        folder, form = self._folder, self.tool_support.call_format
        # A special token that is part of a call counts as its text.
        example = form.write([("", "")] * 2)
        hidden = {
            token for text, token in folder.tokenizer.special_tokens.items() if text not in example
        }
        return Vocabulary(folder.tokenizer, folder.vocab_size, hidden | folder.end_tokens)


def _answer_source(body: Body) -> str | None:
    if (wanted := body.response_format) is None:
        return None
    given, place = wanted.json_schema, "response_format.json_schema"
    if wanted.type == "json_schema" and given is None:
        raise RequestError(f"{place} is missing; send it with a schema inside", "response_format")
    if wanted.type != "json_schema" and given is not None:
        problem = f"{place} does not go with the type {wanted.type}"
        raise RequestError(f'{problem}; send the type "json_schema"', "response_format")
    if given is None:
        return _source(_prepared({"type": "object"}, False)) if body.wants_json else None
    _check_size(given.definition, f"{place}.schema", "response_format")
    source = _source(_prepared(given.definition, lenient=given.strict is False))
    _check(source, f"{place}.schema", "response_format")
    return source


def _calls_source(calls: AllowedCalls) -> str:
    _check_size([function.parameters for function in calls.functions.values()], "tools", "tools")
    schemas = {index: _arguments(function, index) for index, function in calls.functions.items()}
    named = [{"name": f"arguments{index}"} | schema for index, schema in schemas.items()]
    source = _source({"lark_grammar": _calls_rules(calls)}, *named)
    try:
        _check(source, "tools", "tools")
    except RequestError as refusal:
        if refusal.code == "invalid_schema":  # Now it is worth the time to find which one.
            _blame(list(schemas.items()))
        raise
    return source


def _blame(schemas: list[tuple[int, Json]]) -> None:
    """Halves the list until one is left, since each trial starts a process."""
    while len(schemas) > 1:
        half, rest = schemas[: len(schemas) // 2], schemas[len(schemas) // 2 :]
        rules = "start: " + " | ".join(f"@arguments{index}" for index, _ in half)
        named = [{"name": f"arguments{index}"} | schema for index, schema in half]
        schemas = (
            half if _complaint(_source({"lark_grammar": rules}, *named), "tools", "tools") else rest
        )
    ((index, schema),) = schemas
    _check(_source(schema), f"tools[{index}].function.parameters", "tools")


def _calls_rules(calls: AllowedCalls) -> str:
    """In llguidance's Lark syntax. A lazy rule ends at the first text that matches it."""
    form, functions = calls.call_format, calls.functions
    rules, firsts = ["TEXT: /(?s:.*)/"], []
    triggers = list(dict.fromkeys(form.trigger(function.name) for function in functions.values()))
    for index, function in functions.items():
        head, start = form.opening + function.name + form.middle, ""
        if calls.after_text:
            trigger = form.trigger(function.name)
            head, start = head.removeprefix(trigger), f"text{triggers.index(trigger)}"
        firsts.append(f"{start} {_literal(head)} @arguments{index}")
    if calls.after_text:
        rules += [f"text{at}[lazy]: TEXT {_literal(each)}" for at, each in enumerate(triggers)]
    later = (
        f"{_literal(f'{form.separator}{function.name}{form.middle}')} @arguments{index}"
        for index, function in functions.items()
    )
    more = f"({' | '.join(later)})*" if calls.several else ""
    whole = f"({' | '.join(firsts)}) {more} {_literal(form.closing)}"
    return "\n".join([f"start: {'TEXT |' if calls.after_text else ''} {whole}", *rules])


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text else ""


def _arguments(function: Function, index: int) -> Json:
    schema = function.parameters | {"type": function.parameters.get("type", "object")}
    if schema["type"] != "object":
        problem = f"tools[{index}].function.parameters does not describe an object"
        raise RequestError(f'{problem}; send a schema with "type": "object"', "tools")
    if not (schema.get("properties") or schema.keys() & (OPEN_ENDED | COMBINING | {"required"})):
        schema["additionalProperties"] = False
    return _prepared(schema, lenient=not function.strict)


def _prepared(schema: Json, lenient: bool) -> Json:
    options = {"whitespace_pattern": WHITESPACE, "lenient": lenient}
    return {"json_schema": closed(schema) | {"x-guidance": options}}


def _source(*grammars: Json) -> str:
    return json.dumps({"grammars": grammars}, ensure_ascii=False, separators=(",", ":"))


def _check(source: str, place: str, field: str) -> None:
    if not (complaint := _complaint(source, place, field)):
        return
    advice = "send a valid JSON Schema that some value satisfies"
    if re.search(r"Unimplemented keys|Unknown format|oneOf|only supported", complaint):
        advice = "leave that out, or set strict to false to have it ignored"
    reason = " ".join(complaint.partition("\n<")[0].split())[:300]
    raise RequestError(f"{place} cannot be used ({reason}); {advice}", field, code="invalid_schema")


def _check_size(schemas: Json | list[Json], place: str, field: str) -> None:
    if len(json.dumps(schemas, ensure_ascii=False, separators=(",", ":"))) > MAX_SCHEMA_CHARACTERS:
        problem = f"{place} is too large; send at most {MAX_SCHEMA_CHARACTERS} characters of schema"
        raise RequestError(problem, field)


def _complaint(source: str, place: str, field: str) -> str:
    try:
        return problem_with(source)
    except TooComplexError as error:
        advice = "send fewer properties, less nesting, or smaller bounds such as maxItems"
        raise RequestError(f"{place} is too complex to compile; {advice}", field) from error
