"""Writes Lark rules for a JSON Schema, so that an object's properties may come in any order.

llguidance compiles a schema with its properties in a fixed order. So objects, arrays and unions
become rules here, and llguidance compiles only the values inside them.
"""

import json

from specserve.files import Json
from specserve.server.alternatives import (
    LEFT_TO_COMPILER,
    UNIONS,
    Alternatives,
    NeedsWholeSchemaError,
    enforced,
    property_schema,
)

# Room for indentation, but not for a model that writes blanks until its token cap.
WHITESPACE = r" |\n[ \t]{0,40}"
MAX_PROPERTIES = 64  # A rule's parameter has one bit for each.
# A key has only one spelling here, so an escape cannot disguise a listed key as another one.
TERMINALS = [f"SPACE: /{WHITESPACE}/", r'KEY: /"([^"\\\x00-\x1F\x7F]|\\["\\bfnrt])*"/']


def in_schema_order(name: str, schema: Json, lenient: bool) -> str:
    """Returns one rule, which leaves the whole schema to llguidance."""
    options = {"x-guidance": {"whitespace_pattern": WHITESPACE, "lenient": lenient}}
    return f"{name}: %json {json.dumps(schema | options, ensure_ascii=False)}"


def in_any_order(name: str, schema: Json, lenient: bool) -> str:
    """Returns rules that need `TERMINALS`. llguidance must have found the schema valid."""
    try:
        return _Writer(name, schema).write()
    except (NeedsWholeSchemaError, RecursionError):
        return in_schema_order(name, schema, lenient)


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text else ""


class _Writer:
    def __init__(self, name: str, root: Json) -> None:
        self._prefix, self._root = name, root
        self._alternatives = Alternatives(root)
        self._names: dict[str, str] = {}
        self._unwritten: list[tuple[str, Json]] = []

    def write(self) -> str:
        rules = [f"{self._prefix}: {self._rule_for(self._root)}"]
        while self._unwritten:
            rules += self._rules(*self._unwritten.pop())
        return "\n".join(rules)

    def _rule_for(self, schema: Json | bool) -> str:
        """Returns a rule's name. Equal schemas share one rule, which also ends a recursion."""
        if (text := json.dumps(kept := enforced(schema))) not in self._names:
            self._names[text] = f"{self._prefix}_{len(self._names)}"
            self._unwritten.append((self._names[text], kept))
        return self._names[text]

    def _rules(self, name: str, schema: Json) -> list[str]:
        if (options := self._alternatives.of(schema)) and options != [schema]:
            return [f"{name}: {' | '.join(map(self._rule_for, options))}"]
        if not schema.keys() & (UNIONS | LEFT_TO_COMPILER):
            kind = schema.get("type")
            if kind == "object" and len(listed := _properties(schema)) <= MAX_PROPERTIES:
                return self._object(name, schema, listed)
            if kind == "array" and isinstance(schema.get("items"), dict):
                return [f"{name}: {self._array(schema)}"]
        if '"$ref":' in json.dumps(schema):
            raise NeedsWholeSchemaError
        return [in_schema_order(name, schema, lenient=True)]

    def _object(self, name: str, schema: Json, listed: Json) -> list[str]:
        """`{name}_rest` takes the set of properties that are written, as bits."""
        rest, required = f"{name}_rest", len(set(schema.get("required", [])))
        keys = [literal(json.dumps(key, ensure_ascii=False)) for key in listed]
        end = f'SPACE? "}}" %if is_ones([0:{required}])' if required else 'SPACE? "}"'
        rules, first, later = [], [] if required else [end], [end]
        for bit, (key, value) in enumerate(zip(keys, listed.values(), strict=True)):
            if value is not False:
                member = self._member(key, value)
                first.append(f"{member} {rest}::{1 << bit:#x}")
                later.append(f'SPACE? "," {member} {rest}::set_bit({bit}) %if bit_clear({bit})')
        if (value := schema.get("additionalProperties", True)) is not False:
            other = f"{name.upper()}_KEY"
            rules.append(f"{other}: KEY & ~({' | '.join(keys)})" if keys else f"{other}: KEY")
            member = self._member(other, value)
            first.append(f"{member} {rest}::0x0")
            later.append(f'SPACE? "," {member} {rest}::_')
        rules.append(f'{name}: "{{" ({" | ".join(first)})')
        return [*rules, f"{rest}::_: {' | '.join(later)}"]

    def _member(self, key: str, value: Json | bool) -> str:
        return f'SPACE? {key} SPACE? ":" SPACE? {self._rule_for(value)}'

    def _array(self, schema: Json) -> str:
        item = f"SPACE? {self._rule_for(schema['items'])}"
        least, most = int(schema.get("minItems", 0)), schema.get("maxItems")
        more = f"{{{max(least - 1, 0)},{'' if most is None else int(most) - 1}}}"
        items = item if most == 1 else f'{item} (SPACE? "," {item}){more}'
        return f'"[" {"" if most == 0 else items if least else f"({items})?"} SPACE? "]"'


def _properties(schema: Json) -> Json:
    """Returns each named property's schema, with the required ones first."""
    names = [*schema.get("required", []), *schema.get("properties", {})]
    return {name: property_schema(schema, name) for name in names}
