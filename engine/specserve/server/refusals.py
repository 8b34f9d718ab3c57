"""Says in plain words what is wrong with a body, and what to send instead."""

import difflib
import json
from functools import cache
from itertools import islice
from typing import Any

from pydantic import BaseModel, ValidationError

from specserve.errors import RequestError
from specserve.files import Json

Path = list[str | int]
MAX_PROBLEMS = 8  # A long list may have one for each item.

ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error"}
STORES_NOTHING = "this server stores nothing, so send the whole conversation with each request"

# Fields of other routes, of older versions of the API, and of other servers.
INSTEAD = {
    "prompt": "send messages, or post to /v1/completions",
    "messages": "send prompt, or post to /v1/chat/completions",
    "functions": "send tools",
    "function_call": "send tool_choice, or tool_calls in a message",
    "input": "send messages, or post to /v1/responses",
    "reasoning": "send reasoning_effort",
    "extra_body": "send its fields at the top of the body",
    "min_tokens": "for a fixed length, send ignore_eos and max_tokens",
    "do_sample": "send temperature, where 0 is greedy",
    "num_speculative_tokens": "send num_assistant_tokens",
    **dict.fromkeys(
        ["max_new_tokens", "max_output_tokens", "max_completion_tokens", "n_predict"],
        "send max_tokens",
    ),
    **dict.fromkeys(
        ["guided_json", "guided_choice", "guided_regex", "structured_outputs", "grammar"],
        "send response_format with a JSON schema",
    ),
}
INSTEAD_IN_RESPONSES = {
    "messages": "send input, or post to /v1/chat/completions",
    "response_format": "send text.format",
    "reasoning_effort": "send reasoning.effort",
    **dict.fromkeys(["max_tokens", "max_completion_tokens"], "send max_output_tokens"),
    **dict.fromkeys(["previous_response_id", "conversation", "prompt"], STORES_NOTHING),
}
NOUNS = {"string": "string", "integer": "whole number", "number": "number", "array": "list"}
UNITS = {"Length": "characters", "Items": "items", "Properties": "keys"}


def error_body(error: RequestError) -> Json:
    usual = "server_error" if error.status >= 500 else "invalid_request_error"
    details = {"message": str(error), "type": ERROR_TYPES.get(error.status, usual)}
    return {"error": details | {"param": error.field, "code": error.code}}


def explain(error: ValidationError, shape: type[BaseModel], body: Json) -> RequestError:
    problems = error.errors(include_input=False, include_url=False)
    # An object of the wrong type explains its own missing fields.
    problems.sort(key=lambda p: p["loc"][-1] != "type")
    # A field that is unknown is often why another is missing.
    unknown = (p for p in problems if p["type"] == "extra_forbidden" and len(p["loc"]) == 1)
    field = next(unknown, problems[0])["loc"][0]
    # Each alternative of a union complains; the one that got furthest is the one that was meant.
    places = islice((p["loc"] for p in problems if p["loc"][0] == field), MAX_PROBLEMS)
    found = (_locate(_schema(shape), body, list(place)) for place in places)
    _, message = max(found, key=lambda each: each[0])
    return RequestError(message, str(field)[:200])


@cache
def _schema(shape: type[BaseModel]) -> Json:
    return shape.model_json_schema()


def _locate(root: Json, value: Any, steps: Path) -> tuple[int, str]:
    """Follows an error's steps through the body and its schema. Gives the depth, and the line."""
    schema, path = root, Path()
    for step in steps:
        kinds = _alternatives(schema, root)
        lists = [each for each in kinds if "items" in each]
        mapping = next((each for each in kinds if each.get("type") == "object"), {})
        if isinstance(value, dict) and step in (types := _types(kinds)):
            schema = {"$ref": types[str(step)]}
            continue
        if isinstance(value, list) and isinstance(step, int) and len(lists) == 1:
            schema, value = lists[0]["items"], value[step]
        elif isinstance(value, dict) and step in mapping.get("properties", {}):
            schema, value = mapping["properties"][step], value.get(step)
        elif isinstance(value, dict) and step in value and mapping:
            if not isinstance(schema := mapping["additionalProperties"], dict):
                advice = _instead(str(step), mapping["properties"], path)
                return len(path) + 1, f"{_place([*path, step])} is not supported; {advice}"
            value = value[step]
        else:
            continue  # The name of a union's alternative.
        path.append(step)
        if path[:-1] == ["input"] and _is_item_reference(value):
            return len(path), f"{_place(path)} refers to an earlier item, but {STORES_NOTHING}"
    types = _types(_alternatives(schema, root))
    if types and isinstance(value, dict) and str(value.get("type")) not in types:
        schema, value, path = {"enum": list(types)}, value.get("type"), [*path, "type"]
    problem = f"{_place(path)} is {_shown(value)}; send {_wanted(schema, root)}"
    asks_for_storage = path in (["store"], ["background"])
    return len(path), f"{problem}: {STORES_NOTHING}" if asks_for_storage else problem


def _is_item_reference(value: Any) -> bool:
    """The Responses API lets a reference leave its type out."""
    given = {key for key in value if value[key]} if isinstance(value, dict) else set()
    return given == {"id"} or ("type" in given and value["type"] == "item_reference")


def _types(kinds: list[Json]) -> dict[str, str]:
    """Returns a reference to each kind of object by its `type`, where that tells them apart."""
    return next((each["discriminator"]["mapping"] for each in kinds if "discriminator" in each), {})


def _alternatives(schema: Json, root: Json) -> list[Json]:
    if "$ref" in schema:
        return [root["$defs"][schema["$ref"].rpartition("/")[2]]]
    if "anyOf" in schema:
        return [each for option in schema["anyOf"] for each in _alternatives(option, root)]
    return [] if schema.get("type") == "null" else [schema]


def _instead(name: str, known: Json, path: Path) -> str:
    instead = INSTEAD_IN_RESPONSES if "input" in known else INSTEAD
    if name in instead:
        return instead[name]
    if close := difflib.get_close_matches(name[:200].lower(), known, 1, cutoff=0.8):
        return f"send {close[0]} if you meant that, or leave it out"
    return f"send only {_listed(list(known), 'and')} there" if path else "leave it out"


def _place(path: Path) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")[:200]


def _shown(value: Any) -> str:
    if value is None:
        return "missing"
    if len(text := json.dumps(value, ensure_ascii=False)) <= 60:
        return text
    if isinstance(value, str):
        return f"a string of {len(value)} characters"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    return f"an object with {len(value)} keys" if isinstance(value, dict) else f"{text[:60]}..."


def _wanted(schema: Json, root: Json) -> str:
    options = []
    for each in _alternatives(schema, root):
        if values := each.get("enum", [each["const"]] if "const" in each else []):
            options += list(map(json.dumps, values))
        elif each.get("type") == "boolean":
            options += ["true", "false"]
        else:
            options.append(each.get("description") or _kind(each, root))
    return _listed(options, "or")


def _kind(schema: Json, root: Json) -> str:
    if (kind := schema.get("type")) not in NOUNS:
        keys = ["type"] if "discriminator" in schema else schema.get("required")
        return f"an object with {_listed(keys, 'and')}" if keys else f"an object{_limits(schema)}"
    noun = NOUNS[kind]
    if kind == "array" and schema["items"]:
        items = _alternatives(schema["items"], root)[0].get("type", "")
        noun += f" of {NOUNS.get(items, 'object')}s"
    return f"a {noun}{_limits(schema)}"


def _limits(schema: Json) -> str:
    for suffix, unit in UNITS.items():
        low, high = schema.get(f"min{suffix}"), schema.get(f"max{suffix}")
        if high is not None:
            return f" ({f'{low} to' if low else 'up to'} {high} {unit})"
    low, high, below = (
        str(schema.get(key, "")).removesuffix(".0")
        for key in ("minimum", "maximum", "exclusiveMaximum")
    )
    if high or below:
        return f" from {low} to {high or f'below {below}'}"
    return f" of at least {low}" if low else ""


def _listed(words: list[str], conjunction: str) -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if words[1:] else words[0]
