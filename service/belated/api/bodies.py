"""JSON in and out, straight from and to bytes."""

import json
from typing import Any

import orjson
from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from belated.domain.errors import BelatedError, InvalidInput
from belated.domain.limits import Limits, enforce


class UnsupportedMediaType(BelatedError):
    status = 415


async def read_json(request: Request, limits: Limits) -> Any:
    """The parsed body. An empty one is read as `{}`."""
    body = await _read(request, limits.max_body_bytes)
    if not body:
        return {}
    # A web page can make a browser post any other type to a local port without asking.
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/json" and not media_type.endswith("+json"):
        raise UnsupportedMediaType("Content-Type: send the header 'Content-Type: application/json'")
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        return _parse_leniently(body, error, limits)


def respond(content: object, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, media_type="application/json")


async def _read(request: Request, limit: int) -> bytearray:
    enforce(limit, int(request.headers.get("content-length", 0)), "body", "bytes")
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            enforce(limit, len(body), "body", "bytes")
    except ClientDisconnect:
        raise InvalidInput("body: the connection closed before it was complete") from None
    return body


def _parse_leniently(body: bytearray, error: orjson.JSONDecodeError, limits: Limits) -> Any:
    """Lets NaN and broken surrogates through, so that validation can name their field."""
    try:
        return json.loads(body)
    except RecursionError:
        raise InvalidInput(f"body: nested more than {limits.max_nesting} deep") from None
    except ValueError:
        raise InvalidInput(f"body: not valid JSON: {error}") from None
