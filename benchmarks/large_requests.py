"""Requests that are as large as the default limits allow, each in a different way."""

from collections.abc import Callable
from typing import Any

import orjson

from belated.domain.limits import Limits
from belated_client import Client

_LIMITS = Limits()
_VALUES = _LIMITS.max_feature_values


def _decision(**context: Any) -> dict[str, Any]:
    return {"arms": ["a", "b"], "context": context}


def _many_arms() -> dict[str, Any]:
    features = {f"{key:x}": key % 10 for key in range(_VALUES // _LIMITS.max_arms)}
    arms = [{"id": arm, "features": features} for arm in range(_LIMITS.max_arms)]
    return {"arms": arms}


def _many_keys() -> dict[str, Any]:
    count = _LIMITS.max_body_bytes // len('"fffff":1,')
    return _decision(**{f"{key:x}": 1 for key in range(count)})


def _batch() -> dict[str, Any]:
    count = _LIMITS.max_arms_per_call // _LIMITS.max_batch_items
    features = {f"{key:x}": key for key in range(_VALUES // _LIMITS.max_arms_per_call)}
    request = {"arms": [{"id": arm, "features": features} for arm in range(count)]}
    return {"requests": [request] * _LIMITS.max_batch_items}


SHAPES: dict[str, Callable[[], dict[str, Any]]] = {
    "one string": lambda: _decision(text="x" * (_LIMITS.max_body_bytes - 200)),
    "one vector": lambda: _decision(vector=[0.12345] * (_VALUES - 1)),
    "many categories": lambda: _decision(tags=[f"{tag:x}" for tag in range(_VALUES - 1)]),
    "many lists": lambda: _decision(rows=[[1]] * (_VALUES // 2 - 1)),
    "many keys": _many_keys,
    "many arms": _many_arms,
    "a batch": _batch,
}


def encode(shape: str, bandit: str) -> tuple[str, bytes]:
    """The path to post to, and the body."""
    body = SHAPES[shape]()
    for request in body.get("requests", [body]):
        request["bandit"] = bandit
    return "/decide/batch" if "requests" in body else "/decide", orjson.dumps(body)


def send(client: Client, path: str, body: bytes) -> Any:
    """Encoded beforehand, or encoding it would stall the callers that are being timed."""
    headers = {"Content-Type": "application/json"}
    return client.http.post(path, content=body, headers=headers).raise_for_status().json()
