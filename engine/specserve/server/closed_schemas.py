"""Narrows a JSON Schema to the properties that it lists, or a model adds its own without end."""

from collections.abc import Iterator
from copy import deepcopy

from specserve.files import Json

OPEN_ENDED = {"additionalProperties", "patternProperties", "minProperties"}
COMBINING = {"allOf", "anyOf", "oneOf", "$ref"}
OBJECT_KEYS = OPEN_ENDED | {"properties", "required"}
BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
DIRECT = ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf")


def closed(schema: Json) -> Json:
    """Whatever fits the result fits the original."""
    parts = list(_parts(schema := deepcopy(schema)))
    if any(map(_joins_parts, parts)):
        return schema
    for part in parts:
        listed, required = part.get("properties"), part.get("required", [])
        if not (isinstance(listed, dict) and listed and isinstance(required, list)):
            continue
        if all(str(name) in listed for name in required) and not part.keys() & OPEN_ENDED:
            part["additionalProperties"] = False
    return schema


def _parts(schema: object) -> Iterator[Json]:
    if isinstance(schema, list):
        for each in schema:
            yield from _parts(each)
    elif isinstance(schema, dict):
        yield schema
        for key in BY_NAME:
            if isinstance(named := schema.get(key), dict):
                yield from _parts(list(named.values()))
        yield from _parts([schema[key] for key in DIRECT if key in schema])


def _joins_parts(schema: Json) -> bool:
    """Whether one value is judged by several parts, so that none can be narrowed alone."""
    several = isinstance(all_of := schema.get("allOf"), list) and len(all_of) > 1
    exclusive = "oneOf" in schema and "discriminator" not in schema
    ways = len(schema.keys() & COMBINING) + bool(schema.keys() & OBJECT_KEYS)
    return several or exclusive or ways > 1
