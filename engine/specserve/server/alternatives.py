"""Rewrites a JSON Schema as a list of alternatives, each with no reference or union.

Only the top of a schema is rewritten. The schemas of its properties and items wait for their turn.
"""

import json
from itertools import product
from urllib.parse import unquote

from specserve.files import Json

UNIONS = {"$ref", "anyOf", "oneOf", "allOf"}
KEYWORDS = {
    "object": {"properties", "required", "additionalProperties"},
    "array": {"items", "minItems", "maxItems"},
}
STRUCTURE = KEYWORDS["object"] | KEYWORDS["array"]
IMPLIED_TYPES = {"properties": "object", "additionalProperties": "object", "items": "array"}
# These change the meaning of `additionalProperties` or `items` beside them.
POSITIONAL = {"patternProperties", "prefixItems", "additionalItems"}
LEFT_TO_COMPILER = POSITIONAL | {"const", "enum", "minProperties", "maxProperties"}
SCALAR_LIMITS = {"minLength", "maxLength", "pattern", "format", "multipleOf"}
SCALAR_LIMITS |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
ENFORCED = UNIONS | STRUCTURE | LEFT_TO_COMPILER | SCALAR_LIMITS | {"type"}
MAX_WORK = 5_000_000  # Characters of schema visited. Unions of unions multiply.


class NeedsWholeSchemaError(Exception):
    """The schema cannot be taken apart, so llguidance must compile all of it."""


class _ClashError(Exception):
    """Two schemas for one value cannot be written as one."""


def enforced(schema: Json | bool) -> Json:
    """Drops the keywords that limit no value, such as `title`."""
    if isinstance(schema, bool):
        return {} if schema else {"anyOf": []}
    return {key: value for key, value in schema.items() if key in ENFORCED}


class Alternatives:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._work = 0

    def of(self, schema: Json) -> list[Json]:
        """Whatever fits an alternative fits the schema. A schema may also stay whole."""
        try:
            return [typed for each in self._without_unions(schema) for typed in _by_type(each)]
        except _ClashError:
            return [schema]

    def _without_unions(self, given: Json | bool) -> list[Json]:
        schema = self._counted(enforced(given))
        # A value must fit one schema of each group.
        groups = [schema[key] for key in ("anyOf", "oneOf") if key in schema]
        groups += [[each] for each in schema.get("allOf", [])]
        groups += [[self._resolve(schema["$ref"])]] if "$ref" in schema else []
        found = [{key: value for key, value in schema.items() if key not in UNIONS}]
        for group in groups:
            options = [option for each in group for option in self._without_unions(each)]
            found = [self._counted(_merged(*pair)) for pair in product(found, options)]
        return [each for each in found if each.get("type") != []]

    def _resolve(self, reference: str) -> Json | bool:
        start, *steps = unquote(reference).split("/")
        part = {"#": self._root}.get(start)
        for step in steps:
            key = step.replace("~1", "/").replace("~0", "~")
            if isinstance(part, list):
                part = {str(index): each for index, each in enumerate(part)}
            part = part.get(key) if isinstance(part, dict) else None
        if not isinstance(part, dict | bool):
            raise NeedsWholeSchemaError
        return part

    def _counted(self, schema: Json) -> Json:
        self._work += len(json.dumps(schema))
        if self._work > MAX_WORK:
            raise NeedsWholeSchemaError
        return schema


def _by_type(schema: Json) -> list[Json]:
    """A schema that names no type, but has properties or items, means an object or an array."""
    implied = {kind for key, kind in IMPLIED_TYPES.items() if isinstance(schema.get(key), dict)}
    kinds = _types(schema) if "type" in schema else sorted(implied)
    if not (kinds and schema.keys() & STRUCTURE) or schema.keys() & {"const", "enum"}:
        return [schema]
    found = []
    for kind in kinds:
        unused = STRUCTURE - KEYWORDS.get(kind, set())
        found.append({key: schema[key] for key in schema if key not in unused} | {"type": kind})
    return found


def _types(schema: Json) -> list[str]:
    return [schema["type"]] if isinstance(schema["type"], str) else list(schema["type"])


def _merged(one: Json, other: Json) -> Json:
    """Returns a schema for the values that fit both."""
    merged, pair = one | other, (one, other)
    if any(map(_is_positional, pair)) and all(each.keys() - {"type"} for each in pair):
        raise _ClashError
    for key in one.keys() & other.keys() - {"properties"}:
        if key == "type":
            merged[key] = _common_types(*map(_types, pair))
        elif key == "required":
            merged[key] = list(dict.fromkeys(one[key] + other[key]))
        elif key in ("items", "additionalProperties"):
            merged[key] = _both(one[key], other[key])
        elif json.dumps(one[key]) != json.dumps(other[key]):
            raise _ClashError
    if names := one.get("properties", {}) | other.get("properties", {}):
        merged["properties"] = {
            name: _both(*(property_schema(each, name) for each in pair)) for name in names
        }
    return merged


def _is_positional(schema: Json) -> bool:
    """Older drafts write `prefixItems` as a list in `items`."""
    return bool(schema.keys() & POSITIONAL) or isinstance(schema.get("items"), list)


def property_schema(schema: Json, name: str) -> Json | bool:
    unlisted = schema.get("additionalProperties", True)
    found: Json | bool = schema.get("properties", {}).get(name, unlisted)
    return found


def _common_types(one: list[str], other: list[str]) -> list[str]:
    def allows(kinds: list[str], kind: str) -> bool:
        return kind in kinds or (kind == "integer" and "number" in kinds)

    return [
        kind for kind in dict.fromkeys(one + other) if allows(one, kind) and allows(other, kind)
    ]


def _both(one: Json | bool, other: Json | bool) -> Json | bool:
    if one is True or other is False:
        return other
    return one if other is True or one is False else {"allOf": [one, other]}
