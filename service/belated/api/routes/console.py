"""The files of the console and of /docs. They hold no data: the pages ask the routes for that."""

import base64
import hashlib
import re
from importlib.resources import files
from pathlib import Path

import fastapi_offline
from fastapi import APIRouter, Response
from starlette.exceptions import HTTPException

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parents[2] / "console"
_SWAGGER_UI = files(fastapi_offline) / "static"
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PAGE, _DOCS = ((_FOLDER / name).read_bytes() for name in ("index.html", "docs.html"))
_ASSETS = {
    path.relative_to(_FOLDER).as_posix(): path.read_bytes()
    for path in _FOLDER.rglob("*")
    if path.suffix in _MEDIA_TYPES
} | {name: (_SWAGGER_UI / name).read_bytes() for name in ("swagger-ui-bundle.js", "swagger-ui.css")}


def _headers(policy: str) -> dict[str, str]:
    return {
        "Content-Security-Policy": (
            "default-src 'none'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
            f"frame-ancestors 'none'; {policy}"
        ),
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",  # or an upgrade would mix old modules with new ones
    }


[_INLINE_SCRIPT] = re.findall(rb"<script>(.*?)</script>", _PAGE)
_DIGEST = base64.b64encode(hashlib.sha256(_INLINE_SCRIPT).digest()).decode()
_HEADERS = _headers(
    f"script-src 'self' 'sha256-{_DIGEST}'; style-src 'self'; img-src 'self'; "
    "require-trusted-types-for 'script'"
)
_DOCS_HEADERS = _headers(
    "script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:"
)


def page(status: int = 200) -> Response:
    """Also the body of a refusal, since it is the page that asks for the key."""
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return Response(_PAGE, status, _HEADERS | challenge, "text/html")


@router.get("/")
async def get_page() -> Response:
    return page()


@router.get("/docs")
async def get_docs() -> Response:
    return Response(_DOCS, headers=_DOCS_HEADERS, media_type="text/html")


@router.get("/console/{name:path}")
async def get_asset(name: str) -> Response:
    if name not in _ASSETS:
        raise HTTPException(404)
    return Response(_ASSETS[name], headers=_HEADERS, media_type=_MEDIA_TYPES[Path(name).suffix])
