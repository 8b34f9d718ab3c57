"""Unless a schema is strict, its properties may come in any order, and it is still enforced."""

import json
import random

import jsonschema
import pytest
from pydantic import BaseModel

from specserve.server.any_order import in_any_order, in_schema_order
from tests.engine.driving import engine_for, may_write, prepare_chat, run, text

SHORT, DIGIT = {"type": "string", "maxLength": 3}, {"type": "integer", "minimum": 0, "maximum": 9}
PAIR = {"type": "object", "properties": {"a": DIGIT, 'é"/': SHORT}, "required": ['é"/']}
BOTH = {"a": 1, 'é"/': "x"}
REF = {"$ref": "#/$defs/pair"}


def nested(schema, good, bad):
    """Makes a case of an object that has this schema for one of its two properties."""
    named = {"pair": PAIR, "maybe": {"anyOf": [PAIR, {"type": "null"}]}}
    whole = {"type": "object", "properties": {"n": DIGIT, "x": schema}, "$defs": named}
    return whole, {"n": 1, "x": good}, [{"n": 1, "x": each} for each in bad]


class Leaf(BaseModel):
    note: str | None = None
    size: int


class Branch(BaseModel):
    by_name: dict[str, Leaf] = {}
    children: list["Branch"] = []
    leaf: Leaf | None


LEAF = {"note": "n", "size": 12}
BRANCH = {"by_name": {"k": LEAF}, "children": [{"children": [], "leaf": None}], "leaf": LEAF}
# A schema, a value that fits it, and values that do not.
CASES = {
    "flat": (PAIR, BOTH, [{"a": 1}, BOTH | {"a": 10}, BOTH | {"other": 1}, {}]),
    "open": (
        PAIR | {"additionalProperties": {"type": "boolean"}, "required": ["z"]},
        BOTH | {"z": True, "other": False},
        [BOTH, {"z": 1}, {"z": True, "a": True}],
    ),
    "list": (
        {"type": "array", "items": PAIR, "minItems": 2, "maxItems": 3},
        [BOTH] * 3,
        [[], [BOTH], [BOTH] * 4],
    ),
    "nullable": (PAIR | {"type": ["object", "null"]}, BOTH, [1, {}]),
    "pydantic": (Branch.model_json_schema(), BRANCH, [BRANCH | {"leaf": {"note": "n"}}]),
    "nullable list": nested({"type": ["array", "null"], "items": REF}, [BOTH], [[{}], BOTH]),
    "nullable map": nested(
        {"type": ["object", "null"], "additionalProperties": REF}, {"k": BOTH}, [{"k": {}}]
    ),
    "list with no type": nested({"items": REF}, [BOTH], [[{}]]),
    "reference into a list": nested({"$ref": "#/$defs/maybe/anyOf/0"}, BOTH, [None]),
    "union with a type": nested({"type": "object", "$ref": "#/$defs/maybe"}, BOTH, [None]),
    "reference and more": nested(REF | {"required": ["a"]}, BOTH, [{'é"/': "x"}]),
    "one of two is required": nested(
        {"properties": {"a": DIGIT, "b": DIGIT}, "anyOf": [{"required": [each]} for each in "ab"]},
        {"a": 1, "b": 2},
        [{}],
    ),
    "extended": nested(
        {"allOf": [REF, {"properties": {"a": {"multipleOf": 2}, "b": DIGIT}}]},
        BOTH | {"a": 2, "b": 1},
        [BOTH, BOTH | {"a": 12}, {"a": 2}],
    ),
    "closed and extended": nested(
        {"allOf": [PAIR | {"additionalProperties": False}, {"properties": {"b": DIGIT}}]},
        BOTH,
        [BOTH | {"b": 1}],
    ),
    "limits that clash": nested({"allOf": [DIGIT, {"maximum": 20}]}, 5, [15]),
    "its own root": (
        PAIR | {"properties": PAIR["properties"] | {"b": {"$ref": "#"}, "never": False}},
        BOTH | {"b": BOTH},
        [BOTH | {"b": {}}, BOTH | {"never": 1}],
    ),
    "widest": (
        {"type": "object", "properties": {f"p{n}": DIGIT for n in range(64)}, "required": ["p63"]},
        {"p0": 1, "p62": 2, "p63": 3},
        [{"p0": 1}],
    ),
}


@pytest.fixture(scope="module")
def engine(models):
    return engine_for(models)


def request_for(engine, schema, **more):
    wanted = {"type": "json_schema", "json_schema": {"schema": schema} | more}
    return prepare_chat(engine, response_format=wanted).requests[0]


def shuffled(value, chance):
    if isinstance(value, dict):
        return {key: shuffled(value[key], chance) for key in chance.sample([*value], len(value))}
    return [shuffled(each, chance) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize("case", CASES)
def test_what_fits_can_be_written_in_any_order_and_nothing_else_can(engine, case):
    schema, good, bad = CASES[case]
    request, chance = request_for(engine, schema), random.Random(0)
    for layout in [{}, {"indent": 2}, {"separators": (",", ":")}] * 3:
        for value in (good, *bad):
            written = json.dumps(shuffled(value, chance), ensure_ascii=False, **layout)
            assert may_write(engine, request, written) == (value is good), written


def test_a_property_comes_once_and_a_comma_leads_to_one(engine):
    request = request_for(engine, {"properties": {"a": DIGIT, "b": DIGIT}})
    texts = ['{"b": 1, "a": 1}', "{}", '{"a": 1, "a": 1}', '{"a": 1,}', '{,"a": 1}', '{"a":    1}']
    assert [each for each in texts if may_write(engine, request, each)] == texts[:2]


def test_a_strict_schema_keeps_its_order(engine):
    request = request_for(engine, {"properties": {"a": DIGIT, "b": DIGIT}}, strict=True)
    assert may_write(engine, request, '{"a": 1, "b": 1}')
    assert not may_write(engine, request, '{"b": 1, "a": 1}')


@pytest.mark.parametrize(
    "awkward",
    [
        {"type": "integer", "minimum": 2, "maximum": 1},
        {"type": "array", "prefixItems": [{"$ref": "#/properties/a"}]},
    ],
)
def test_a_part_that_cannot_stand_alone_leaves_the_schema_usable(engine, awkward):
    request = request_for(engine, {"type": "object", "properties": {"a": DIGIT, "b": awkward}})
    assert may_write(engine, request, '{"a": 1}')
    assert not may_write(engine, request, '{"b": ["x"]}')


def test_unions_that_multiply_are_left_to_the_compiler(monkeypatch):
    monkeypatch.setattr("specserve.server.alternatives.MAX_WORK", 10_000)
    named = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    schema = {"$ref": "#/$defs/d0", "$defs": named | {"d40": PAIR}}
    assert in_any_order("reply", schema, False) == in_schema_order("reply", schema, False)


def test_a_random_model_writes_only_what_fits(engine):
    schema = {"type": "array", "items": PAIR, "minItems": 1, "maxItems": 2}
    wanted = {"type": "json_schema", "json_schema": {"schema": schema}}
    requests = prepare_chat(engine, response_format=wanted, n=24, seed=1, temperature=2).requests
    values = [json.loads(text(each)) for each in run(engine, *requests)]
    for value in values:
        jsonschema.validate(value, schema)
    assert len({tuple(item) for value in values for item in value}) == 3
