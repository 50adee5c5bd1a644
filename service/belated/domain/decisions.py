"""A decision as it is logged and answered."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NotRequired

import orjson
from typing_extensions import TypedDict

from belated.domain.arms import arms_to_json, in_order
from belated.domain.errors import Conflict, NotFound
from belated.domain.requests import DecideRequest
from belated.domain.settings import Settings
from belated.domain.validation import echo

_ROUNDING_OF_CHANCES = 0.01


class Ranked(TypedDict):
    arm: str
    probability: float
    estimate: float | None


class Slot(TypedDict):
    arm: str
    probability: float


class Answer(TypedDict):
    decision_id: str
    arm: str
    probability: float
    model_version: int
    ranking: list[Ranked]
    slots: NotRequired[list[Slot]]
    control: NotRequired[bool]


@dataclass(slots=True)
class Decision:
    id: str
    bandit: str
    decided_at: float
    context: str  # JSON, with sorted keys
    arms: str  # JSON, with sorted keys
    default_arms: bool  # whether the arms came from the settings
    top: int | None
    timestamp: float | None  # as sent, under replay
    arm: str
    probability: float
    model_version: int
    ranking: list[Ranked]  # for the first slot
    subject: str | None = None
    slots: list[Ranked] | None = None
    control: bool = False
    control_share: float = 0
    deferred: bool = False
    activated_at: float | None = None

    @property
    def shown(self) -> list[Ranked]:
        return self.slots or self.ranking[:1]

    @property
    def estimate(self) -> float | None:
        return self.ranking[0]["estimate"]

    @property
    def explored(self) -> bool:
        """Whether another arm had a better estimate, or none had any."""
        if self.control or len(self.ranking) == 1:
            return False
        chosen, best_other = self.estimate, self.ranking[1]["estimate"]
        return chosen is None or best_other is None or best_other > chosen

    def answer(self) -> Answer:
        answer: Answer = {
            "decision_id": self.id,
            "arm": self.arm,
            "probability": self.probability,
            "model_version": self.model_version,
            "ranking": self.ranking[: self.top],
        }
        if self.slots:
            answer["slots"] = [
                {"arm": s["arm"], "probability": s["probability"]} for s in self.slots
            ]
        if self.control_share:
            answer["control"] = self.control
        return answer

    def answer_to(self, retry: DecideRequest) -> Answer:
        """The answer for a later request that came with this decision's id."""
        self.check_retry(retry)
        return self.answer()

    def check_retry(self, retry: DecideRequest) -> None:
        if not (self._has_options_of(retry) and self._has_features_of(retry)):
            raise Conflict(
                f"decision_id: '{echo(self.id)}' was used for a different request. "
                "Repeat that request exactly, or use a new id"
            )

    def _has_options_of(self, retry: DecideRequest) -> bool:
        slots = len(self.slots) if self.slots else None
        own = self.bandit, self.subject, slots, self.deferred, self.top
        return own == (retry.bandit, retry.subject, retry.slots, retry.defer, retry.top)

    def _has_features_of(self, retry: DecideRequest) -> bool:
        own = fingerprint(self.context, "[]" if self.default_arms else self.arms, self.timestamp)
        try:
            context, arms = canonical_json(retry.context or {}), arms_to_json(retry.arms or [])
        except orjson.JSONEncodeError:
            return False
        return own == fingerprint(context, arms, retry.timestamp)


def sticking(earlier: Sequence[Decision], new: Decision, settings: Settings) -> Decision | None:
    """The latest of a subject's decisions that is to be given again in the place of `new`."""
    on_offer = {ranked["arm"] for ranked in new.ranking}
    for decision in reversed(earlier):
        age = new.decided_at - decision.decided_at
        is_recent = age < (settings.sticky_seconds or 0) and (age >= 0 or not settings.replay)
        fits = len(decision.slots or ()) == len(new.slots or ())
        if is_recent and fits and on_offer.issuperset(ranked["arm"] for ranked in decision.shown):
            return decision
    return None


def canonical_json(value: object) -> str:
    """JSON with sorted keys."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def is_complete_distribution(probabilities: Mapping[str, float], arms: Collection[str]) -> bool:
    """Whether every arm's chance is known, which an imported decision's need not be."""
    return (
        len(probabilities) == len(arms)
        and abs(sum(probabilities.values()) - 1) < _ROUNDING_OF_CHANCES
    )


def unknown_decision(decision_id: str) -> NotFound:
    return NotFound(f"decision_id: no decision has the id '{echo(decision_id)}'")


def fingerprint(context: str, arms: str, timestamp: float | None) -> bytes:
    """Equal for requests that differ only in the order of their keys and arms."""
    return hashlib.sha256(orjson.dumps([context, in_order(arms), timestamp])).digest()
