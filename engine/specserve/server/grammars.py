"""From an answer's schema and the allowed calls to the grammar that a reply must follow."""

import json
import re
from collections.abc import Callable
from functools import cached_property

from specserve.decoding.grammar import Grammar, Vocabulary, compile_grammar
from specserve.decoding.settings import Thinking
from specserve.errors import RequestError
from specserve.files import Json
from specserve.models.folder import ModelFolder
from specserve.models.tokenizer import THINK_END, THINK_START
from specserve.server.any_order import in_any_order, in_schema_order
from specserve.server.call_format import ToolSupport, find_tool_support
from specserve.server.calls import AllowedCalls
from specserve.server.closed_schemas import COMBINING, OPEN_ENDED, closed
from specserve.server.grammar_rules import calls_rules, reply_source
from specserve.server.grammar_trial import TooComplexError, problem_with
from specserve.server.schema import Function, JsonSchema
from specserve.server.task import FieldNames, Task

MAX_SCHEMA_CHARACTERS = 200_000


class Grammars:
    """Nothing here is worked out, or imported, until a request needs it."""

    def __init__(self, folder: ModelFolder) -> None:
        self._folder = folder

    @cached_property
    def tool_support(self) -> ToolSupport:
        return find_tool_support(self._folder.tokenizer)

    @cached_property
    def markup_tokens(self) -> frozenset[int]:
        """A special token that is part of a call, or that marks a thought, counts as its text."""
        form = self.tool_support.call_format
        markup = form.tag + form.write([("", "")] * 2) + THINK_START + THINK_END
        special = self._folder.tokenizer.special_tokens
        return frozenset(token for text, token in special.items() if text in markup)

    def compile(self, task: Task, calls: AllowedCalls | None, thinking: Thinking) -> Grammar | None:
        sources = [_calls_source(calls, thinking, task.names)] if calls else []
        if task.answer:
            answer = _answer_source(task.answer, thinking, task.names)
            sources += [] if calls and calls.required else [answer]
        if not sources:
            return None
        return compile_grammar(self._vocabulary, sources, "tools" if calls else task.names.answer)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        folder = self._folder
        hidden = set(folder.tokenizer.special_tokens.values()) - self.markup_tokens
        return Vocabulary(folder.tokenizer, folder.vocab_size, hidden | folder.end_tokens)


def _answer_source(answer: JsonSchema, thinking: Thinking, names: FieldNames) -> str:
    _check_size(answer.definition, names.schema, names.answer)
    schema, lenient = closed(answer.definition), answer.strict is False
    ordered = reply_source([in_schema_order("reply", schema, lenient)], thinking)
    _check(ordered, names.schema, names.answer)
    if answer.strict:
        return ordered
    return _if_it_compiles(
        reply_source([in_any_order("reply", schema, lenient)], thinking), ordered
    )


def _calls_source(calls: AllowedCalls, thinking: Thinking, names: FieldNames) -> str:
    functions = calls.functions
    _check_size([function.parameters for function in functions.values()], "tools", "tools")
    places = {index: names.parameters.format(index=index) for index in functions}
    schemas = {index: _arguments(function, places[index]) for index, function in functions.items()}

    def arguments(unless_strict: Callable[[str, Json, bool], str]) -> dict[int, str]:
        return {
            index: in_schema_order(f"arguments{index}", schema, False)
            if functions[index].strict
            else unless_strict(f"arguments{index}", schema, True)
            for index, schema in schemas.items()
        }

    def source(rules: dict[int, str]) -> str:
        return reply_source([*calls_rules(calls), *rules.values()], thinking, calls.after_text)

    ordered = arguments(in_schema_order)
    try:
        _check(source(ordered), "tools", "tools")
    except RequestError as refusal:
        if refusal.code == "invalid_schema":  # Now it is worth the time to find which one.
            _blame(ordered, places)
        raise
    return _if_it_compiles(source(arguments(in_any_order)), source(ordered))


def _blame(arguments: dict[int, str], places: dict[int, str]) -> None:
    """Halves the list until one is left, since each trial starts a process."""

    def source(indices: list[int]) -> str:
        reply = "reply: " + " | ".join(f"arguments{index}" for index in indices)
        return reply_source([reply, *(arguments[index] for index in indices)], Thinking.OVER)

    suspects = list(arguments)
    while len(suspects) > 1:
        half, rest = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        suspects = half if _complaint(source(half), "tools", "tools") else rest
    _check(source(suspects), places[suspects[0]], "tools")


def _arguments(function: Function, place: str) -> Json:
    schema = function.parameters | {"type": function.parameters.get("type", "object")}
    if schema["type"] != "object":
        problem = f"{place} does not describe an object"
        raise RequestError(f'{problem}; send a schema with "type": "object"', "tools")
    if not (schema.get("properties") or schema.keys() & (OPEN_ENDED | COMBINING | {"required"})):
        schema["additionalProperties"] = False
    return closed(schema)


def _if_it_compiles(any_order: str, ordered: str) -> str:
    """A valid schema may have a part that cannot stand alone, such as one that no value fits."""
    try:
        return ordered if problem_with(any_order) else any_order
    except TooComplexError:
        return ordered


def _check(source: str, place: str, field: str) -> None:
    if not (complaint := _complaint(source, place, field)):
        return
    advice = "send a valid JSON Schema that some value satisfies"
    # The compiler also gives its position in the grammar and an excerpt, which no client wrote.
    message = re.split(r"\n<|\n *\d+ \|", complaint)[0].rpartition("compile JSON schema: ")[2]
    if re.search(r"Unimplemented keys|Unknown format|oneOf|only supported", message):
        advice = "leave that out, or set strict to false to have it ignored"
    reason = " ".join(message.split())[:300]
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
