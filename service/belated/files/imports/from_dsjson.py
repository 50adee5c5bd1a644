"""Reads the logs of Vowpal Wabbit and of Azure Personalizer.

Personalizer's features get the paths that belated's Personalizer routes give them, and each slot
is a decision as it is there, so that what is learned here serves those routes.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC
from itertools import chain
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from belated.domain import times
from belated.domain.decisions import canonical_json
from belated.domain.errors import InvalidInput
from belated.domain.fields import Id, JsonObject, RewardValue
from belated.domain.limits import Limits
from belated.domain.validation import ForeignInput, parse, shorten
from belated.files.formats import DSJSON_ARM, DSJSON_CONTEXT, DSJSON_MODEL_PREFIX
from belated.files.imports.report import ImportReport
from belated.files.imports.schema import Share, SourceRow
from belated.files.tables.json_lines import read_objects
from belated.files.tables.table import Row, convert_rows

_APPRENTICE = "From Apprentice mode, where the reward is for imitating the baseline"
_SAMPLED = "From a log that dropped some events (pdrop), so that reward rates may be off"


class _Label(ForeignInput):
    """The outcome of an event, or of one of its slots."""

    cost: RewardValue = Field(alias="_label_cost")
    original_cost: float | None = Field(None, alias="_original_label_cost")
    probability: float | None = Field(None, alias="_label_probability", gt=0, le=1)
    index: int | None = Field(None, alias="_labelIndex")
    id: Id | None = Field(None, alias="_id")
    a: list[int] = Field(validation_alias=AliasChoices("a", "_a"), min_length=1)
    p: list[Share] | None = Field(None, validation_alias=AliasChoices("p", "_p"))
    o: Any = Field(None, validation_alias=AliasChoices("o", "_o"))


class _Context(ForeignInput):
    actions: Annotated[list[JsonObject], Field(min_length=1)] = Field(alias="_multi")
    slots: list[JsonObject] | None = Field(None, alias="_slots")


class _Event(ForeignInput):
    id: Id | None = Field(None, alias="EventId")
    time: str | None = Field(None, alias="Timestamp")
    c: _Context
    slots: Annotated[list[_Label], Field(min_length=1)] | None = Field(None, alias="_outcomes")
    pdrop: Annotated[float, Field(ge=0, lt=1)] = 0
    state: JsonObject | None = Field(None, alias="VWState")


def is_event(value: JsonObject) -> bool:
    has_actions = isinstance(context := value.get("c"), dict) and "_multi" in context
    return has_actions or "_label_cost" in value or "RewardValue" in value


def read(lines: Iterable[str], limits: Limits, report: ImportReport) -> Iterator[SourceRow]:
    def without_checkpoints() -> Iterator[str]:
        for text in lines:
            if is_checkpoint := text.startswith("["):
                report.skip("checkpoints")
            yield "\n" if is_checkpoint else text

    def convert(row: Row) -> list[SourceRow]:
        if "RewardValue" in row.cells and "c" not in row.cells:
            report.skip("rewards that the log did not join to an event")
        elif row.cells.get("_skipLearn") is True:
            report.skip("events that are not to be learned (_skipLearn)")
        else:
            return [SourceRow(row.line, each) for each in _documents(row.cells, limits, report)]
        return []

    events = read_objects(without_checkpoints(), limits, report.reject)
    return chain.from_iterable(convert_rows(events, convert, report.reject))


def _documents(value: JsonObject, limits: Limits, report: ImportReport) -> list[JsonObject]:
    event, deepest = parse(_Event, value, limits), limits.max_nesting
    is_own = str((event.state or {}).get("m")).startswith(DSJSON_MODEL_PREFIX)
    context = _features_of(value["c"], deepest)
    if is_own:
        context = _unwrapped(context.get(DSJSON_CONTEXT))
    elif "FromUrl" in context:
        context["context"] = context.pop("FromUrl")
    arms = _arms(event.c.actions, is_own, deepest)
    common = {"decision_id": event.id, "decided_at": _time(event.time), "context": context}

    labels = list(event.slots or ())
    if event.slots:
        described: list[JsonObject] = [*(event.c.slots or ()), *[{}] * len(labels)]
        documents = [
            common | _outcome(arms, slot.a, slot) | _of_slot(common, slot, about, place, deepest)
            for place, (slot, about) in enumerate(zip(event.slots, described, strict=False))
        ]
    else:
        labels.append(choice := parse(_Label, value, limits))
        # Under pdrop, some writers have multiplied the label's probability by the rate kept.
        probability = None if event.pdrop and choice.p else choice.probability
        offered = [number - 1 for number in choice.a]  # A slot's count from 0.
        documents = [common | _outcome(arms, offered, choice, choice.index, probability)]
    if event.pdrop:
        report.notes[_SAMPLED] += 1
    if any(label.original_cost not in (None, label.cost) for label in labels):
        report.notes[_APPRENTICE] += 1
    return documents


def _outcome(
    arms: list[JsonObject],
    offered: list[int],
    label: _Label,
    shown: int | None = None,
    probability: float | None = None,
) -> JsonObject:
    """`offered` and `shown` count from 0 in `arms`."""
    shown = offered[0] if shown is None else shown
    if not all(0 <= index < len(arms) for index in (shown, *offered)):
        raise InvalidInput(f"an action's number is outside the {len(arms)} of _multi")
    if label.p is not None and len(label.p) != len(offered):
        raise InvalidInput(f"p: has {len(label.p)} probabilities for {len(offered)} actions")
    probabilities = dict(zip(offered, label.p or (), strict=False))
    listed = probabilities.pop(shown, None)
    if not (probability := probability or listed):
        raise InvalidInput("_label_probability: the action shown needs one above 0")

    document = {
        "arm": arms[shown]["id"],
        "arms": [arms[index] for index in sorted({shown, *offered})],
        "ranking": [
            {"arm": arms[index]["id"], "probability": each}
            for index, each in [(shown, probability), *probabilities.items()]
        ],
    }
    reward = 0.0 - label.cost
    outcomes = label.o if isinstance(label.o, list) else [label.o]
    values = [each.get("v") if isinstance(each, dict) else each for each in outcomes]
    was_reported = any(value is not None for value in values)
    return document | ({"rewards": [{"value": reward}]} if was_reported else {"reward": reward})


def _of_slot(
    event: JsonObject, slot: _Label, about: JsonObject, place: int, deepest: int
) -> JsonObject:
    name, features = slot.id or str(about.get("_id", place)), _features_of(about, deepest)
    return {
        "decision_id": event["decision_id"] and f"{event['decision_id']}:{name}",
        "context": event["context"] | {"slot": features.get("sj", features), "slot_id": name},
    }


def _arms(actions: list[JsonObject], is_own: bool, deepest: int) -> list[JsonObject]:
    """An action's place may differ between events, so its features stand in for a name."""
    arms = [_arm(action, is_own, deepest) for action in actions]
    counts = Counter(str(arm["id"]) for arm in arms)
    for arm, action in zip(arms, actions, strict=True):
        if arm["id"] is None or counts[str(arm["id"])] > 1:
            digest = hashlib.blake2b(canonical_json(action).encode(), digest_size=6).hexdigest()
            arm["id"] = digest if arm["id"] is None else f"{arm['id']}:{digest}"
    return arms


def _arm(action: JsonObject, is_own: bool, deepest: int) -> JsonObject:
    features = _features_of(action, deepest)
    identity = features.get("i")
    arm_id = action.get("_tag") or (identity.get("id") if isinstance(identity, dict) else None)
    if is_own:
        features = _unwrapped(features.get(DSJSON_ARM))
    elif isinstance(identity, dict) and identity.keys() <= {"constant", "id"}:
        del features["i"]
        if "j" in features:
            features["action"] = features.pop("j")
    return {"id": arm_id, "features": features}


def _features_of(value: Any, depth_left: int) -> Any:
    """Without the names that start with an underscore, which are not features.

    `_text` is the exception: each of its words is one.
    """
    if not isinstance(value, dict | list):
        return value
    if depth_left < 0:
        raise InvalidInput("c: nested too deep")
    if isinstance(value, list):
        return [_features_of(item, depth_left - 1) for item in value]
    public = {
        key: _features_of(item, depth_left - 1) for key, item in value.items() if key[:1] != "_"
    }
    text = value.get("_text")
    return public | {"_text": text.split()} if isinstance(text, str) else public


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
        raise InvalidInput(f"Timestamp: '{shorten(text)}' {error}") from None
