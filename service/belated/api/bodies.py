"""JSON in and out, straight from and to bytes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import orjson
from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from belated.domain.errors import BelatedError, InvalidInput
from belated.domain.json import parse_body
from belated.domain.limits import Limits, enforce
from belated.serving.service import Service

_BYTES_OF_ANY_REQUEST = 4096


class UnsupportedMediaType(BelatedError):
    status = 415


def service_of(request: Request) -> Service:
    return request.scope["state"]["service"]


@asynccontextmanager
async def received(request: Request) -> AsyncIterator[bytearray]:
    """The body, which counts as waiting until the block ends."""
    service = service_of(request)
    limit, admission = service.config.max_body_bytes, service.admission
    enforce(limit, int(request.headers.get("content-length", 0)), "body", "bytes")
    admission.reserve(_BYTES_OF_ANY_REQUEST, held=0)
    body = bytearray()
    try:
        async for chunk in request.stream():
            enforce(limit, len(body) + len(chunk), "body", "bytes")
            admission.reserve(len(chunk), held=_BYTES_OF_ANY_REQUEST + len(body))
            body += chunk
        if body:
            _check_media_type(request)
        yield body
    except ClientDisconnect:
        raise InvalidInput("body: the connection closed before it was complete") from None
    finally:
        admission.release(_BYTES_OF_ANY_REQUEST + len(body))


def load(body: bytearray, limits: Limits) -> Any:
    """An empty body is read as `{}`."""
    return parse_body(body or b"{}", limits)


async def read_json(request: Request) -> Any:
    service = service_of(request)
    async with received(request) as body:
        return await service.offloader.run(len(body), lambda: load(body, service.config))


def respond(content: object, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, media_type="application/json")


def _check_media_type(request: Request) -> None:
    # A web page can make a browser post any other type to a local port without asking.
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/json" and not media_type.endswith("+json"):
        raise UnsupportedMediaType("Content-Type: send the header 'Content-Type: application/json'")
