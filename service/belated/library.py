"""A bandit inside your own process: the service's core with no server and no log."""

import secrets
import time
import uuid
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from belated.domain import rewards
from belated.domain.accounts import Credit, DecisionRewards, attribute
from belated.domain.decisions import Answer, Decision, sticking, unknown_decision
from belated.domain.errors import InvalidInput
from belated.domain.events import Completed, Decided, Event, Rewarded, Synced
from belated.domain.limits import Limits
from belated.domain.plain import plain_fields
from belated.domain.requests import (
    DEFAULT_BANDIT,
    Activation,
    DecideRequest,
    RewardBatch,
    RewardRequest,
)
from belated.domain.settings import Settings
from belated.domain.validation import InputT, parse
from belated.engine import decide as deciding
from belated.engine.validation import RequestValidator
from belated.exploration.draws import Repeats
from belated.learning.learner import Learner
from belated.models.snapshot import Snapshot

_LIMITS = Limits()

_Id = str | int | np.integer[Any]
_Number = float | np.number[Any]
_Time = _Number | str
_Arms = Sequence[_Id | Mapping[str, Any]] | NDArray[Any]


class _SettingsGiven(TypedDict, total=False):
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


@dataclass(slots=True)
class _Entry:
    decision: Decision
    account: DecisionRewards
    showings: list[Decided] = field(default_factory=list)  # none until it is seen

    def answer(self) -> Answer:
        """A copy, which the caller may change."""
        answer = self.decision.answer()
        answer["ranking"] = [ranked.copy() for ranked in answer["ranking"]]
        return answer


class Bandit:
    """Takes the settings and fields of the HTTP API, and gives the same answers.

    The model moves only when you call `sync`. Every decision is kept in memory, nothing is
    saved, and one thread at a time may use it. Bad input raises `BelatedError`.
    """

    def __init__(self, **settings: Unpack[_SettingsGiven]) -> None:
        self._settings = _parse(Settings, **settings).seeded(secrets.randbits(32))
        if self._settings.retention_seconds:
            raise InvalidInput("retention_seconds: only the service has a log to remove from")
        RequestValidator(_LIMITS).read_arms(self._settings.arms or [])
        self._learner = Learner.start(self._settings)
        self._snapshot = Snapshot()
        self._repeats = Repeats()
        self._entries: dict[str, _Entry] = {}
        self._of_subjects: dict[str, list[_Entry]] = {}
        self._shown = 0
        self._warned: set[str] = set()
        self._warn()

    def decide(
        self,
        *,
        context: Mapping[str, Any] | None = None,
        arms: _Arms | None = None,
        decision_id: _Id | None = None,
        subject: _Id | None = None,
        slots: int | None = None,
        defer: bool = False,
        top: int | None = None,
        timestamp: _Time | None = None,
    ) -> Answer:
        """Chooses an arm, as `POST /decide` does."""
        request = _parse(
            DecideRequest,
            context=context,
            arms=arms,
            decision_id=decision_id,
            subject=subject,
            slots=slots,
            defer=defer,
            top=top,
            timestamp=timestamp,
        )
        question = RequestValidator(_LIMITS).examine(request, self._settings, time.time())
        if request.decision_id in self._entries:
            entry = self._entries[request.decision_id]
            entry.decision.check_retry(request)
            return entry.answer()
        [decision] = deciding.decide([question], [uuid.uuid4().hex], self._snapshot, self._repeats)
        entry = self._sticky_entry(decision) or self._enter(decision)
        if not request.defer:
            self._show(entry, decision.decided_at)
        return entry.answer()

    def activate(
        self, decision_id: _Id, *, timestamp: _Time | None = None
    ) -> Literal["activated", "duplicate"]:
        """Says that a deferred decision was seen, as `POST /decisions/{id}/activate` does."""
        entry, request = self._entry(str(decision_id)), _parse(Activation, timestamp=timestamp)
        seen_at = self._settings.seen_at(request.timestamp, entry.decision.decided_at, time.time())
        if entry.showings:
            return "duplicate"
        self._show(entry, seen_at)
        return "activated"

    def reward(
        self,
        decision_id: _Id | None = None,
        reward: _Number | np.bool_ | None = None,
        *,
        subject: _Id | None = None,
        arm: _Id | None = None,
        reward_id: _Id | None = None,
        occurred_at: _Time | None = None,
        timestamp: _Time | None = None,
    ) -> rewards.Status:
        """Reports what happened, as `POST /reward` does. True counts as 1, and False as 0."""
        request = _parse(
            RewardRequest,
            decision_id=decision_id,
            reward=float(reward) if isinstance(reward, bool | np.bool_) else reward,
            subject=subject,
            arm=arm,
            reward_id=reward_id,
            occurred_at=occurred_at,
            timestamp=timestamp,
        )
        if (credit := self._credit(request)) is None:
            return "unattributed"
        verdict = credit.account.ledgers[credit.slot].report(request, self._settings, time.time())
        if logged := verdict.reward:
            entry, first = self._entries[credit.account.decision_id], verdict.previous_total is None
            if verdict.total is not None:
                self._show(entry, logged.received_at)
            if entry.showings:
                shown = entry.showings[credit.slot]
                self._observe(
                    Rewarded(shown, logged.received_at, verdict.total, first, logged.occurred_at)
                )
        return verdict.status

    def complete_through(self, moment: _Time, /) -> None:
        """Says that every reward that happened up to this time has been reported."""
        batch = _parse(RewardBatch, bandit=DEFAULT_BANDIT, rewards=[], complete_through=moment)
        if batch.complete_through is None:
            raise InvalidInput("complete_through: must be a time")
        self._observe(Completed(self._settings.accept_mark(batch.complete_through, time.time())))

    def sync(self) -> int:
        """Learns from everything reported so far, and returns the model's version."""
        if self._learner:
            self._learner.observe(Synced(None if self._settings.replay else time.time()))
            if self._learner.update():
                self._snapshot = Snapshot(self._snapshot.version + 1, self._learner.scorer())
                self._warn()
        return self._snapshot.version

    def _entry(self, decision_id: str) -> _Entry:
        if decision_id not in self._entries:
            raise unknown_decision(decision_id)
        return self._entries[decision_id]

    def _enter(self, decision: Decision) -> _Entry:
        arms = [ranked["arm"] for ranked in decision.shown]
        entry = _Entry(decision, DecisionRewards(decision.id, decision.decided_at, arms))
        self._entries[decision.id] = entry
        if decision.subject:
            self._of_subjects.setdefault(decision.subject, []).append(entry)
        return entry

    def _sticky_entry(self, new: Decision) -> _Entry | None:
        if not (new.subject and self._settings.sticky_seconds):
            return None
        earlier = [entry.decision for entry in self._of_subjects.get(new.subject, [])]
        found = sticking(earlier, new, self._settings)
        return self._entries[found.id] if found else None

    def _credit(self, request: RewardRequest) -> Credit | None:
        if request.subject:
            entries = self._of_subjects.get(request.subject, [])
            seen = [entry.account for entry in entries if entry.showings]
            return attribute(seen, request, self._settings, time.time())
        account = self._entry(request.decision_id or "").account
        return Credit(account, account.slot_of(request.arm))

    def _show(self, entry: _Entry, seen_at: float) -> None:
        if entry.showings:
            return
        context, arms = entry.decision.context, entry.decision.arms
        for slot, ranked in enumerate(entry.decision.shown):
            self._shown += 1
            arm, estimate = ranked["arm"], ranked["estimate"]
            entry.showings.append(Decided(self._shown, seen_at, arm, context, arms, estimate, slot))
            self._observe(entry.showings[-1])

    def _observe(self, event: Event) -> None:
        if self._learner:
            self._learner.observe(event)

    def _warn(self) -> None:
        for message in self._settings.warnings(self._snapshot.feature_count):
            if message not in self._warned:
                self._warned.add(message)
                warnings.warn(message, stacklevel=3)


def _parse(model: type[InputT], /, **fields: Any) -> InputT:
    return parse(model, plain_fields(fields), _LIMITS)
