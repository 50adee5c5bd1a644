"""Reads the JSON that users write: in requests, files and flags."""

import json
from typing import Any

import orjson

from belated.domain.errors import InvalidInput
from belated.domain.limits import Limits


def parse_json(text: str | bytes | bytearray, field: str = "") -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        problem = f"not valid JSON: {error.msg}, at character {error.pos + 1}"
        raise InvalidInput(f"{field}: {problem}" if field else problem) from None


def parse_body(body: bytes | bytearray, limits: Limits) -> Any:
    """Lets NaN and broken surrogates through, so that validation can name their field."""
    try:
        return parse_json(body, "body")
    except InvalidInput as error:
        try:
            return json.loads(body)
        except RecursionError:
            raise InvalidInput(f"body: nested more than {limits.max_nesting} deep") from None
        except ValueError:
            raise error from None
