"""The HTTP API, from the server's routes, request schemas and metrics collector."""

import json
import re
from typing import Any
from unittest.mock import MagicMock

from starlette.routing import Route

from specserve.server.apis.responses_body import ResponsesBody
from specserve.server.schema import Body, ChatBody, CompletionBody
from website.reference.markup import completed, prose, table

Schema = dict[str, Any]

SPECULATION_FIELDS = (
    *("num_assistant_tokens", "assistant_confidence_threshold"),
    *("tree_depth", "branching_factor", "prediction", "speculate", "return_steps"),
)
_BOUNDS = {
    "minimum": "≥\xa0{}",
    "exclusiveMinimum": ">\xa0{}",
    "maximum": "≤\xa0{}",
    "exclusiveMaximum": "<\xa0{}",
    "maxItems": "up to {}",
    "maxProperties": "up to {} keys",
    "maxLength": "up to {} characters",
}


def routes(written: str) -> str:
    from specserve.server.app import create_app  # imports torch

    methods = {
        route.path_format: [", ".join(sorted((route.methods or set()) - {"HEAD"}))]
        for route in create_app("model", MagicMock(), MagicMock(), None).routes
        if isinstance(route, Route)
    }
    return completed(written, ["Method"], methods)


def metrics(written: str) -> str:
    from specserve.server.metrics import EngineCollector

    rows = []
    engine = MagicMock()  # only names are read
    engine.drafter.method = "ngram"
    for family in EngineCollector(engine, MagicMock()).collect():
        sample = family.samples[0]
        labels = f"{{{','.join(sample.labels)}}}" if sample.labels else ""
        rows.append([f"`{sample.name}{labels}`", family.type, prose(family.documentation)])
    return table(["Name", "Type", "Meaning"], sorted(rows))


def fields(written: str) -> str:
    facts = {name: cells for name, cells in _fields().items() if name not in SPECULATION_FIELDS}
    return completed(written, ["Value", "Default"], facts)


def responses_fields(written: str) -> str:
    own = ResponsesBody.model_json_schema()["properties"].items()
    facts = {
        name: [prose(_values(schema))] for name, schema in own if name not in Body.model_fields
    }
    return completed(written, ["Value"], facts)


def speculation_fields(written: str) -> str:
    facts = {name: cells[:1] for name, cells in _fields().items() if name in SPECULATION_FIELDS}
    return completed(written, ["Value"], facts)


def _fields() -> dict[str, list[str]]:
    """Each field's values and default. Where chat and text completions differ, both are given."""
    chat, text = (body.model_json_schema()["properties"] for body in (ChatBody, CompletionBody))
    facts = {}
    for name, schema in (chat | text).items():
        values, default = _values(schema), _default(schema)
        if name in chat and _values(chat[name]) != values:
            values = f"chat: {_values(chat[name])}; text: {values}"
        facts[name] = [prose(values), default]
    return facts


def _default(schema: Schema) -> str:
    if "default" not in schema:
        return "required"
    is_empty = schema["default"] in (None, "", [], {})
    return "" if is_empty else f"`{json.dumps(schema['default'])}`"


def _values(schema: Schema) -> str:
    if "anyOf" in schema:
        return " or ".join(_values(each) for each in schema["anyOf"] if each.get("type") != "null")
    if "const" in schema:
        return f"`{json.dumps(schema['const'])}`"
    if schema.get("maxItems") == 0:
        return "`[]`"
    kind: str = schema.get("type", "object")
    bounds = [
        form.format(f"{schema[key]:,}".removesuffix(".0"))
        for key, form in _BOUNDS.items()
        if abs(schema.get(key, 2**63)) < 2**63  # a machine word's bounds are only noise
    ]
    if kind == "array":
        return " ".join(["list of", *bounds, re.sub(r"^\w+", r"\g<0>s", _values(schema["items"]))])
    return f"{kind} ({', '.join(bounds)})" if bounds else kind
