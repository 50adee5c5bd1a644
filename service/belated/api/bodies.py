"""JSON in and out, straight from and to bytes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import orjson
from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from belated.domain.errors import BelatedError, InvalidInput
from belated.domain.json import parse_body
from belated.domain.limits import Limits, enforce
from belated.serving.service import Service

T = TypeVar("T")

_BYTES_OF_ANY_REQUEST = 4096


class UnsupportedMediaType(BelatedError):
    status = 415


def service_of(request: Request) -> Service:
    return request.scope["state"]["service"]


@asynccontextmanager
async def received(
    request: Request, read: Callable[[Any, Limits], T]
) -> AsyncIterator[tuple[T, int]]:
    """What `read` makes of the body's JSON, and the body's size. An empty body is read as `{}`.

    The request counts as waiting, for admission control, until the block ends.
    """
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
        config, size = service.config, len(body)
        parsed = service.offloader.run(
            size, lambda: read(parse_body(body or b"{}", config), config)
        )
        yield await parsed, size
    except ClientDisconnect:
        raise InvalidInput("body: the connection closed before it was complete") from None
    finally:
        admission.release(_BYTES_OF_ANY_REQUEST + len(body))


async def read_json(request: Request) -> Any:
    async with received(request, lambda json, _: json) as (json, _):
        return json


def respond(content: object, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, media_type="application/json")


def _check_media_type(request: Request) -> None:
    # A web page can make a browser post any other type to a local port without asking.
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/json" and not media_type.endswith("+json"):
        raise UnsupportedMediaType("Content-Type: send the header 'Content-Type: application/json'")
