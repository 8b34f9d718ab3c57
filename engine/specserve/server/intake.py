"""Reads an HTTP request: its key, then its body, within limits."""

import hmac
import json
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request

from specserve.errors import RequestError
from specserve.server.refusals import explain

MAX_BODY_BYTES = 8 * 2**20
Shape = TypeVar("Shape", bound=BaseModel)


def check_key(request: Request, api_key: str | None) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if api_key and not (
        scheme.lower() == "bearer"
        and hmac.compare_digest(given.encode("latin-1"), api_key.encode())
    ):
        advice = "send the server's key in the header Authorization: Bearer KEY"
        message = f"the API key is missing or wrong; {advice}"
        raise RequestError(message, None, 401, "invalid_api_key")


async def read_body(request: Request, shape: type[Shape]) -> Shape:
    raw = bytearray()
    try:
        async for chunk in request.stream():
            raw += chunk
            if len(raw) > MAX_BODY_BYTES:
                message = f"the body is larger than {MAX_BODY_BYTES} bytes; send a smaller one"
                raise RequestError(message, status=413)
    except ClientDisconnect as error:
        raise RequestError("the client left", status=499) from error
    try:
        # Files saved on Windows and sent with `curl -d @file` start with a byte order mark.
        text = raw.decode(json.detect_encoding(raw))
        body = from_json(text, allow_inf_nan=False)
    except ValueError as error:
        advice = "send a JSON object, and check that your shell keeps its double quotes"
        raise RequestError(f"the body is not valid JSON: {error}; {advice}") from error
    if not isinstance(body, dict):
        raise RequestError('the body must be a JSON object; send {"model": ...}')
    try:
        return shape.model_validate(body)
    except ValidationError as error:
        raise explain(error, shape, body) from error
