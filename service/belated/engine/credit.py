"""Finds the decision and the slot that a reward belongs to, and adds it to their total."""

from collections import defaultdict
from typing import NamedTuple

from belated.domain.errors import InvalidInput
from belated.domain.requests import RewardRequest
from belated.domain.rewards import DecisionRewards, RewardUpdate, is_late
from belated.domain.settings import Settings


class Credit(NamedTuple):
    decision_id: str
    slot: int
    update: RewardUpdate
    is_first: bool  # whether it is the first of the decision's rewards to count
    activates: bool  # A reward that counts shows that a deferred decision was seen.


class RewardCandidates:
    """One bandit's decisions. The library keeps all, and the service loads what a commit needs."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.by_id: dict[str, DecisionRewards] = {}
        self.unseen: set[str] = set()  # deferred, and not yet activated
        self._by_subject: dict[str, list[DecisionRewards]] = defaultdict(list)

    def add(self, decision: DecisionRewards, subject: str | None, *, seen: bool) -> None:
        """In the order of the log."""
        self.by_id[decision.decision_id] = decision
        if subject:
            self._by_subject[subject].append(decision)
        if not seen:
            self.unseen.add(decision.decision_id)

    def credit(self, request: RewardRequest, clock: float) -> Credit | None:
        """None if it belongs to none of these decisions."""
        if not (found := self.find(request, clock)):
            return None
        decision, slot = found
        had_total = decision.total is not None
        update = decision.slots[slot].report(request, self._settings, clock)
        counts = update.total is not None
        if activates := counts and decision.decision_id in self.unseen:
            self.unseen.remove(decision.decision_id)
        return Credit(decision.decision_id, slot, update, counts and not had_total, activates)

    def find(self, request: RewardRequest, clock: float) -> tuple[DecisionRewards, int] | None:
        """The decision and its slot. It changes nothing, so it also serves to check a request."""
        if request.subject:
            return self._find_by_subject(request.subject, request, clock)
        if not (decision := self.by_id.get(request.decision_id or "")):
            return None
        self._settings.arrival_time(request.timestamp, clock)
        return decision, decision.slot_of(request.arm)

    def _find_by_subject(
        self, subject: str, request: RewardRequest, clock: float
    ) -> tuple[DecisionRewards, int] | None:
        arrival = self._settings.arrival_time(request.timestamp, clock)
        seen = [
            each
            for each in self._by_subject.get(subject, ())
            if each.decision_id not in self.unseen and request.arm in (None, *each.arms)
        ]
        if request.reward_id and (earlier := _credited_before(seen, request)):
            return earlier
        occurred_at = arrival if request.occurred_at is None else request.occurred_at
        # What is happening now follows every decision, even one from a host whose clock is ahead.
        is_now = request.occurred_at is None and not self._settings.replay
        before = [each for each in seen if is_now or each.decided_at <= occurred_at]
        last = max(reversed(before), key=lambda each: each.decided_at, default=None)
        if not last or is_late(last.decided_at, occurred_at, self._settings.reward_window_seconds):
            return None
        return last, last.slot_of(request.arm)


def _credited_before(
    decisions: list[DecisionRewards], request: RewardRequest
) -> tuple[DecisionRewards, int] | None:
    """Where this `reward_id` went the first time."""
    found = [
        (decision, slot)
        for decision in decisions
        for slot, rewards in enumerate(decision.slots)
        if rewards.has(request.reward_id) and request.arm in (None, decision.arms[slot])
    ]
    if len({decision.arms[slot] for decision, slot in found}) > 1:
        raise InvalidInput("arm: required, because this reward_id has paid for several")
    return found[0] if found else None
