"""Reads the logs of Vowpal Wabbit and of Azure Personalizer.

Personalizer's features get the paths that belated's Personalizer routes give them, and each slot
is a decision as it is there, so that what is learned here serves those routes.
"""

import hashlib
from collections.abc import Iterable, Iterator
from datetime import UTC
from typing import Annotated, Any

import orjson
from pydantic import Field

from belated.domain import times
from belated.domain.errors import InvalidInput
from belated.domain.fields import Id, JsonObject, RewardValue
from belated.domain.limits import Limits
from belated.domain.validation import ForeignInput, echo, parse
from belated.files.formats import DSJSON_ARM, DSJSON_CONTEXT, DSJSON_MODEL_PREFIX
from belated.files.importing.entries import Document, Share
from belated.files.importing.from_jsonl import objects
from belated.files.importing.tally import Tally

_APPRENTICE = "From Apprentice mode, where the reward is for imitating the baseline"
_SAMPLED = "From a log that dropped some events (pdrop), so that reward rates may be off"


class _Labelled(ForeignInput):
    cost: RewardValue = Field(alias="_label_cost")
    original_cost: float | None = Field(None, alias="_original_label_cost")


class _Choice(_Labelled):
    probability: Annotated[float, Field(gt=0, le=1)] | None = Field(
        None, alias="_label_probability"
    )
    index: int | None = Field(None, alias="_labelIndex")
    a: Annotated[list[int], Field(min_length=1)]  # counted from 1
    p: list[Share] | None = None
    o: list[JsonObject] | None = None


class _Slot(_Labelled):
    id: Id | None = Field(None, alias="_id")
    a: Annotated[list[int], Field(min_length=1)] = Field(alias="_a")  # counted from 0
    p: list[Share] | None = Field(None, alias="_p")
    o: list[JsonObject] | None = Field(None, alias="_o")


class _Offer(ForeignInput):
    actions: Annotated[list[JsonObject], Field(min_length=1)] = Field(alias="_multi")
    slots: list[JsonObject] | None = Field(None, alias="_slots")


class _Event(ForeignInput):
    id: Id | None = Field(None, alias="EventId")
    time: str | None = Field(None, alias="Timestamp")
    c: _Offer
    slots: Annotated[list[_Slot], Field(min_length=1)] | None = Field(None, alias="_outcomes")
    pdrop: Annotated[float, Field(ge=0, lt=1)] = 0
    state: JsonObject | None = Field(None, alias="VWState")


def looks_like(value: JsonObject) -> bool:
    offer = value.get("c")
    return "_label_cost" in value or (isinstance(offer, dict) and "_multi" in offer)


def read(lines: Iterable[str], limits: Limits, tally: Tally) -> Iterator[tuple[int, Document]]:
    def without_checkpoints() -> Iterator[str]:
        for text in lines:
            if is_checkpoint := text.startswith("["):
                tally.skip("checkpoints")
            yield "\n" if is_checkpoint else text

    for line, value in objects(without_checkpoints(), limits, tally):
        if not isinstance(value, dict):
            tally.refuse(line, "not a JSON object")
        elif "RewardValue" in value and "c" not in value:
            tally.skip("rewards that the log did not join to an event")
        elif value.get("_skipLearn") is True:
            tally.skip("events that are not to be learned (_skipLearn)")
        else:
            try:
                documents = _documents(value, limits, tally)
            except InvalidInput as error:
                tally.refuse(line, str(error))
            else:
                yield from ((line, document) for document in documents)


def _documents(value: JsonObject, limits: Limits, tally: Tally) -> list[Document]:
    event, deepest = parse(_Event, value, limits), limits.max_nesting
    is_own = str((event.state or {}).get("m")).startswith(DSJSON_MODEL_PREFIX)
    context = _public(value["c"], deepest)
    if is_own:
        context = _unwrapped(context.get(DSJSON_CONTEXT))
    elif "FromUrl" in context:
        context["context"] = context.pop("FromUrl")
    arms = [_arm(action, is_own, deepest) for action in event.c.actions]
    common = {"decision_id": event.id, "decided_at": _time(event.time), "context": context}

    labels: list[_Choice | _Slot] = list(event.slots or ())
    if event.slots:
        described: list[JsonObject] = [*(event.c.slots or ()), *[{}] * len(labels)]
        documents = [
            common | _outcome(arms, slot.a, slot) | _of_slot(common, slot, about, place, deepest)
            for place, (slot, about) in enumerate(zip(event.slots, described, strict=False))
        ]
    else:
        labels.append(choice := parse(_Choice, value, limits))
        # Under pdrop, some writers have multiplied the label's probability by the rate kept.
        chance = None if event.pdrop and choice.p else choice.probability
        offered = [number - 1 for number in choice.a]
        documents = [common | _outcome(arms, offered, choice, choice.index, chance)]
    if event.pdrop:
        tally.remarks[_SAMPLED] += 1
    if any(label.original_cost not in (None, label.cost) for label in labels):
        tally.remarks[_APPRENTICE] += 1
    return documents


def _outcome(
    arms: list[Document],
    offered: list[int],
    label: _Choice | _Slot,
    shown: int | None = None,
    chance: float | None = None,
) -> Document:
    """`offered` and `shown` count from 0 in `arms`."""
    shown = offered[0] if shown is None else shown
    if not all(0 <= index < len(arms) for index in (shown, *offered)):
        raise InvalidInput(f"an action's number is outside the {len(arms)} of _multi")
    if label.p is not None and len(label.p) != len(offered):
        raise InvalidInput(f"p: has {len(label.p)} probabilities for {len(offered)} actions")
    probabilities = dict(zip(offered, label.p or (), strict=False))
    listed = probabilities.pop(shown, None)
    if not (chance := chance or listed):
        raise InvalidInput("_label_probability: the action shown needs one above 0")

    document = {
        "arm": arms[shown]["id"],
        "arms": [arms[index] for index in sorted({shown, *offered})],
        "ranking": [
            {"arm": arms[index]["id"], "probability": each}
            for index, each in [(shown, chance), *probabilities.items()]
        ],
    }
    reward = 0.0 - label.cost
    was_reported = any(outcome.get("v") is not None for outcome in label.o or ())
    return document | ({"rewards": [{"value": reward}]} if was_reported else {"reward": reward})


def _of_slot(event: Document, slot: _Slot, about: JsonObject, place: int, deepest: int) -> Document:
    name, features = slot.id or str(about.get("_id", place)), _public(about, deepest)
    return {
        "decision_id": event["decision_id"] and f"{event['decision_id']}:{name}",
        "context": event["context"] | {"slot": features.get("sj", features), "slot_id": name},
    }


def _arm(action: JsonObject, is_own: bool, deepest: int) -> Document:
    features = _public(action, deepest)
    identity = features.get("i")
    arm_id = action.get("_tag") or (identity.get("id") if isinstance(identity, dict) else None)
    if arm_id is None:  # Its place in the list may differ from one event to the next.
        spelled = orjson.dumps(action, option=orjson.OPT_SORT_KEYS)
        arm_id = hashlib.blake2b(spelled, digest_size=6).hexdigest()
    if is_own:
        features = _unwrapped(features.get(DSJSON_ARM))
    elif isinstance(identity, dict) and identity.keys() <= {"constant", "id"}:
        del features["i"]
        if "j" in features:
            features["action"] = features.pop("j")
    return {"id": arm_id, "features": features}


def _public(value: Any, depth_left: int) -> Any:
    """Without the names that start with an underscore, which are not features."""
    if not isinstance(value, dict | list):
        return value
    if depth_left < 0:
        raise InvalidInput("c: nested too deep")
    if isinstance(value, list):
        return [_public(item, depth_left - 1) for item in value]
    return {key: _public(item, depth_left - 1) for key, item in value.items() if key[:1] != "_"}


def _unwrapped(namespace: Any) -> JsonObject:
    """An export writes a key with several values once in each of several objects."""
    found: dict[str, list[Any]] = {}
    for part in namespace if isinstance(namespace, list) else ():
        for key, value in part.items() if isinstance(part, dict) else ():
            found.setdefault(key, []).append(value)
    return {key: values[0] if len(values) == 1 else values for key, values in found.items()}


def _time(text: str | None) -> float | None:
    try:
        return None if text is None else times.parse_time(text, UTC).timestamp()
    except ValueError as error:
        raise InvalidInput(f"Timestamp: '{echo(text)}' {error}") from None
