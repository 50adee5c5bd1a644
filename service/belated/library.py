"""A bandit inside your own process: the service's engine, with its log in memory."""

import secrets
import time
import uuid
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from belated.domain.decisions import Answer, Decision, unknown_decision
from belated.domain.errors import InvalidInput
from belated.domain.events import Completed, Decided, Event, Rewarded, Synced, decided_events
from belated.domain.limits import Limits
from belated.domain.python_values import plain_fields
from belated.domain.requests import (
    DEFAULT_BANDIT,
    Activation,
    DecideRequest,
    RewardBatch,
    RewardRequest,
)
from belated.domain.rewards import DecisionRewards, Status
from belated.domain.settings import Settings
from belated.domain.validation import InputT, parse
from belated.engine.credit import RewardCandidates
from belated.engine.decide import decide
from belated.engine.deduplicate import PastDecisions, activates, answer
from belated.engine.validate import RequestValidator
from belated.exploration.draws import RepeatCounter
from belated.learning.learner import Learner
from belated.models.snapshot import Snapshot

_LIMITS = Limits()
_REPLACED = "A reward with no reward_id replaced an earlier one. To add them up, give each an id"

_Id = str | int | np.integer[Any]
_Number = float | np.number[Any]
_Time = _Number | str
_Arms = Sequence[_Id | Mapping[str, Any]] | NDArray[Any]


class _SettingsFields(TypedDict, total=False):
    """For editors and type checkers. `Settings` has the defaults and the checks."""

    policy: str | Mapping[str, Any]
    missing_reward: _Number | None
    reward_window_seconds: _Number
    arms: _Arms | None
    min_exploration: _Number
    sticky_seconds: _Number | None
    control: Mapping[str, Any] | None
    seed: int | np.integer[Any] | None
    replay: bool


class _DecideFields(TypedDict, total=False):
    """Likewise, of `DecideRequest`."""

    context: Mapping[str, Any] | None
    arms: _Arms | None
    decision_id: _Id | None
    subject: _Id | None
    slots: int | None
    defer: bool
    top: int | None
    timestamp: _Time | None


class _RewardFields(TypedDict, total=False):
    """Likewise, of `RewardRequest`."""

    subject: _Id | None
    arm: _Id | None
    reward_id: _Id | None
    occurred_at: _Time | None
    timestamp: _Time | None


class Bandit:
    """Takes the settings and fields of the HTTP API, and gives the same answers.

    The model moves only when you call `sync`. Every decision is kept in memory, nothing is
    saved, and one thread at a time may use it. Bad input raises `BelatedError`.
    """

    def __init__(self, **settings: Unpack[_SettingsFields]) -> None:
        self._settings = _parse(Settings, **settings).seeded(secrets.randbits(32))
        if self._settings.retention_seconds:
            raise InvalidInput("retention_seconds: only the service has a log to remove from")
        RequestValidator(_LIMITS).read_arms(self._settings.arms)
        self._learner = Learner.start(self._settings)
        self._snapshot = Snapshot()
        self._repeats = RepeatCounter()
        self._past, self._candidates = PastDecisions(), RewardCandidates(self._settings)
        self._decided: dict[str, list[Decided]] = {}  # of each decision that has been seen
        self._arms_shown = 0
        self._warned: set[str] = set()
        self._warn()

    def decide(self, **fields: Unpack[_DecideFields]) -> Answer:
        """Chooses an arm, as `POST /decide` does."""
        request, settings = _parse(DecideRequest, bandit=DEFAULT_BANDIT, **fields), self._settings
        valid = RequestValidator(_LIMITS).validate(request, settings, time.time())
        [new] = decide([valid], [uuid.uuid4().hex], settings, self._snapshot, self._repeats)
        stored = self._past.deduplicate(new, settings)
        if stored is new:
            rewards = DecisionRewards(new.id, new.decided_at, new.shown_arms, subject=new.subject)
            self._candidates.add(rewards, seen=False)
        if (stored is new and not new.deferred) or activates(new, stored):
            self._activate(stored, new.decided_at)
        result = answer(request, stored, new)
        result["ranking"] = [each.copy() for each in result["ranking"]]  # The caller may change it.
        return result

    def activate(
        self, decision_id: _Id, *, timestamp: _Time | None = None
    ) -> Literal["activated", "duplicate"]:
        """Says that a deferred decision was seen, as `POST /decisions/{id}/activate` does."""
        if not (decision := self._past.by_id.get(str(decision_id))):
            raise unknown_decision(str(decision_id))
        request = _parse(Activation, timestamp=timestamp)
        seen_at = self._settings.seen_at(request.timestamp, decision.decided_at, time.time())
        return "activated" if self._activate(decision, seen_at) else "duplicate"

    def reward(
        self,
        decision_id: _Id | None = None,
        reward: _Number | np.bool_ | None = None,
        **fields: Unpack[_RewardFields],
    ) -> Status:
        """Reports what happened, as `POST /reward` does. True counts as 1, and False as 0."""
        value = float(reward) if isinstance(reward, bool | np.bool_) else reward
        request = _parse(
            RewardRequest, bandit=None, decision_id=decision_id, reward=value, **fields
        )
        if not (credit := self._candidates.credit(request, time.time())):
            if request.decision_id:
                raise unknown_decision(request.decision_id)
            return "unattributed"
        decision_id, update = credit.decision.decision_id, credit.update
        if logged := update.reward:
            if credit.activates:
                self._activate(self._past.by_id[decision_id], logged.received_at)
            if decided := self._decided.get(decision_id):
                shown, first = decided[credit.slot], update.previous_total is None
                self._observe(
                    Rewarded(shown, logged.received_at, update.total, first, logged.occurred_at)
                )
        if update.replaced is not None and request.reward_id is None:
            self._warn(_REPLACED)
        return update.status

    def complete_through(self, moment: _Time, /) -> None:
        """Says that every reward that happened up to this time has been reported."""
        batch = _parse(RewardBatch, bandit=DEFAULT_BANDIT, rewards=[], complete_through=moment)
        if batch.complete_through is None:
            raise InvalidInput("complete_through: must be a time")
        self._observe(
            Completed(self._settings.checked_watermark(batch.complete_through, time.time()))
        )

    def sync(self) -> int:
        """Learns from everything reported so far, and returns the model's version."""
        if self._learner:
            self._learner.observe(Synced(None if self._settings.replay else time.time()))
            if self._learner.update():
                self._snapshot = Snapshot(self._snapshot.version + 1, self._learner.scorer())
                self._warn()
        return self._snapshot.version

    def _activate(self, decision: Decision, seen_at: float) -> bool:
        """Returns whether it was unseen."""
        if decision.id in self._decided:
            return False
        shown = [(ranked["arm"], ranked["estimate"]) for ranked in decision.shown]
        number, self._arms_shown = self._arms_shown + 1, self._arms_shown + len(shown)
        events = decided_events(number, seen_at, shown, decision.context, decision.arms)
        self._decided[decision.id] = events
        self._candidates.activate(decision.id)
        for event in events:
            self._observe(event)
        return True

    def _observe(self, event: Event) -> None:
        if self._learner:
            self._learner.observe(event)

    def _warn(self, *messages: str) -> None:
        for message in messages or self._settings.warnings(self._snapshot.feature_count):
            if message not in self._warned:
                self._warned.add(message)
                warnings.warn(message, stacklevel=3)


def _parse(model: type[InputT], /, **fields: Any) -> InputT:
    return parse(model, plain_fields(fields), _LIMITS)
