"""Arms, as a request lists them and as the log spells them."""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import Annotated, Any

import orjson
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from belated.domain.fields import Id, JsonObject
from belated.domain.limits import Limits
from belated.domain.validation import Input, echo

MOST_REMEMBERED = 4096  # arms
_LONGEST_REMEMBERED = 1024  # bytes
_NO_CONVERSIONS = (
    orjson.OPT_PASSTHROUGH_SUBCLASS
    | orjson.OPT_PASSTHROUGH_DATETIME
    | orjson.OPT_PASSTHROUGH_DATACLASS
)


class Arm(Input):
    """One thing that could be shown. An id alone stands for an arm with no features."""

    id: Id
    features: JsonObject | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_id(cls, data: Any) -> Any:
        return data if isinstance(data, dict | Arm) else {"id": data}

    def spelled(self) -> str | JsonObject:
        """The shortest JSON for this arm."""
        return {"id": self.id, "features": self.features} if self.features else self.id

    @cached_property
    def canonical_json(self) -> bytes:
        return orjson.dumps(self.spelled(), option=orjson.OPT_SORT_KEYS)

    @cached_property
    def is_remembered(self) -> bool:
        """Whether it is small, and `canonical_json` says all that there is to say about it."""
        return _plainly(self.spelled()) is not None


def _plainly(arm: Any) -> bytes | None:
    """The key to remember an arm by, if it can have one."""
    try:
        spelled = orjson.dumps(arm, option=_NO_CONVERSIONS)
    except orjson.JSONEncodeError:
        return None
    # NaN is spelled as null, so that could be either.
    return spelled if len(spelled) <= _LONGEST_REMEMBERED and b"null" not in spelled else None


def _recognise(arms: Any, info: ValidationInfo) -> Any:
    """The same arms come again and again, so each is validated once. Any fault is left as it is."""
    if type(arms) is not list or not info.context or len(arms) > info.context.max_arms:
        return arms
    longest_id = info.context.max_id_length
    try:
        return [_remembered(key, longest_id) if (key := _plainly(arm)) else arm for arm in arms]
    except ValidationError:
        return arms


@lru_cache(MOST_REMEMBERED)
def _remembered(spelled: bytes, longest_id: int) -> Arm:
    return Arm.model_validate(orjson.loads(spelled), context=_limits(longest_id))


@cache
def _limits(longest_id: int) -> Limits:
    return Limits(max_id_length=longest_id)


def _refuse_repeats(arms: list[Arm]) -> list[Arm]:
    seen: set[str] = set()
    for arm in arms:
        if arm.id in seen:
            raise ValueError(f"'{echo(arm.id)}' appears twice: give each arm its own id")
        seen.add(arm.id)
    return arms


Arms = Annotated[
    list[Arm],
    Field(min_length=1, fail_fast=True),
    BeforeValidator(_recognise, json_schema_input_type=list[str | int | Arm]),
    AfterValidator(_refuse_repeats),
]


def arms_to_json(arms: Sequence[Arm]) -> str:
    """The JSON that a decision keeps as its `arms`. The functions below read it."""
    return f"[{b','.join([arm.canonical_json for arm in arms]).decode()}]"


def in_order(arms: str) -> list[str | JsonObject]:
    """By id."""
    return sorted(orjson.loads(arms), key=_id)


def offered(arms: str) -> dict[str, JsonObject]:
    """Each arm's features, in the order of their ids."""
    return {_id(arm): _features(arm) for arm in in_order(arms)}


def features_of(arm: str, arms: str) -> JsonObject:
    return _features(next(each for each in orjson.loads(arms) if _id(each) == arm))


def _id(arm: str | JsonObject) -> str:
    return arm if isinstance(arm, str) else arm["id"]


def _features(arm: str | JsonObject) -> JsonObject:
    return {} if isinstance(arm, str) else arm["features"]
