"""Arms, as a request lists them and as the log stores them."""

from functools import lru_cache
from typing import Annotated, Any

import orjson
from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from belated.domain.fields import Id, JsonObject, could_be_id
from belated.domain.limits import LONGEST_ID, enforce
from belated.domain.validation import Input, shorten


class Arm(Input):
    """One thing that could be shown. An id alone stands for an arm with no features."""

    id: Id
    features: JsonObject | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_id(cls, data: Any) -> Any:
        return data if isinstance(data, dict | Arm) else {"id": data}


_ONE_BY_ONE = TypeAdapter[list[Arm]](
    Annotated[list[Arm], Field(strict=True, min_length=1, fail_fast=True)]
)


def _read(arms: Any, info: ValidationInfo) -> dict[str, JsonObject]:
    """Making an `Arm` of each takes ten times as long, so that is done only to name a fault."""
    longest_id = info.context.max_id_length if info.context else LONGEST_ID
    if type(arms) is list and (found := _read_in_bulk(arms, longest_id)):
        return found
    if type(arms) is list and info.context:
        enforce(info.context.max_arms, len(arms), "arms", "arms in a decision")
    found = {}
    for arm in _ONE_BY_ONE.validate_python(arms, context=info.context):
        if arm.id in found:
            raise ValueError(f"'{shorten(arm.id)}' appears twice: give each arm its own id")
        found[arm.id] = arm.features or {}
    return found


def _read_in_bulk(arms: list[Any], longest_id: int) -> dict[str, JsonObject] | None:
    """None if anything may be wrong."""
    found: dict[str, JsonObject] = {}
    for arm in arms:
        own = None
        if type(arm) is dict and len(arm) == 1 + ("features" in arm):
            own, arm = arm.get("features"), arm.get("id")
        if not (type(arm) in (str, int) and (own is None or type(own) is dict)):
            return None
        found[str(arm)] = own or {}
    is_valid = (
        len(found) == len(arms)
        and "" not in found
        and max(map(len, found), default=0) <= longest_id
        and could_be_id("".join(found))
    )
    return found if is_valid else None


def arms_to_list(arms: dict[str, JsonObject]) -> list[str | JsonObject]:
    """The shortest form of each."""
    return [{"id": arm, "features": own} if own else arm for arm, own in arms.items()]


# Each arm's features by its id, in the order that they were sent. In JSON it is a list.
Arms = Annotated[
    dict[str, JsonObject],
    PlainValidator(_read, Annotated[list[str | int | Arm], Field(min_length=1)]),
    PlainSerializer(arms_to_list),
]


def arms_to_json(arms: Arms) -> str:
    """What the log stores as a decision's `arms`. The functions below read it."""
    return orjson.dumps(arms_to_list(arms), option=orjson.OPT_SORT_KEYS).decode()


def with_defaults(sent: Arms | None, defaults: Arms | None) -> Arms:
    """With none sent, the settings' arms. One sent with no features gets those listed there."""
    if sent and defaults:
        return {arm: own or defaults.get(arm, own) for arm, own in sent.items()}
    return sent or defaults or {}


# The caches are for the slots and rewards of one decision, and a run of decisions with its arms.
@lru_cache(1)
def complete_json(sent: str, settings: str | None) -> str:
    """Every arm with its features, from JSON of the arms as sent and of the settings, if needed."""
    if settings is None:
        return sent
    lists = orjson.loads(sent), orjson.loads(settings)["arms"]
    return arms_to_json(with_defaults(*(dict(map(_id_and_features, each)) for each in lists)))


@lru_cache(1)
def offered(arms: str) -> Arms:
    """In the order of their ids. Callers share the result, and must not change it."""
    return dict(sorted(map(_id_and_features, orjson.loads(arms))))


def features_of(arm: str, arms: str) -> JsonObject:
    return offered(arms)[arm]


def _id_and_features(arm: str | JsonObject) -> tuple[str, JsonObject]:
    return (arm, {}) if isinstance(arm, str) else (arm["id"], arm["features"])
