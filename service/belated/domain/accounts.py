"""Which decision, and which of its slots, a reward belongs to."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from belated.domain.errors import InvalidInput
from belated.domain.requests import RewardRequest
from belated.domain.rewards import Reward, SlotRewards
from belated.domain.settings import Settings
from belated.domain.validation import echo


class DecisionRewards:
    """A decision's rewards: a ledger for each arm that it showed."""

    def __init__(
        self,
        decision_id: str,
        decided_at: float,
        arms: Sequence[str],
        logged: Iterable[tuple[int, Reward]] = (),
    ) -> None:
        """`logged` are pairs of a slot and a reward."""
        self.decision_id, self.decided_at, self.arms = decision_id, decided_at, arms
        self.ledgers = [SlotRewards(decided_at) for _ in arms]
        for slot, reward in logged:
            self.ledgers[slot].keep(reward)

    @property
    def total(self) -> float | None:
        totals = [ledger.total for ledger in self.ledgers if ledger.total is not None]
        return math.fsum(totals) if totals else None

    def slot_of(self, arm: str | None) -> int:
        if arm is None and len(self.arms) > 1:
            raise InvalidInput("arm: required, because that decision showed several")
        if arm is not None and arm not in self.arms:
            raise InvalidInput(
                f"arm: decision '{echo(self.decision_id)}' did not show '{echo(arm)}'"
            )
        return self.arms.index(arm) if arm else 0


class Credit(NamedTuple):
    account: DecisionRewards
    slot: int


def attribute(
    accounts: Sequence[DecisionRewards], request: RewardRequest, settings: Settings, clock: float
) -> Credit | None:
    """Where a subject's reward goes. `accounts` are of what it has seen, the oldest first."""
    arrival = settings.arrival_time(request.timestamp, clock)
    fitting = [each for each in accounts if request.arm is None or request.arm in each.arms]
    if request.reward_id and (earlier := _first_credit(fitting, request)):
        return earlier
    occurred_at = arrival if request.occurred_at is None else request.occurred_at
    # What is happening now follows every decision, even one from a host whose clock is ahead.
    is_now = request.occurred_at is None and not settings.replay
    before = [each for each in fitting if is_now or each.decided_at <= occurred_at]
    last = max(reversed(before), key=lambda each: each.decided_at, default=None)
    if last is None or occurred_at - last.decided_at > settings.reward_window_seconds:
        return None
    return Credit(last, last.slot_of(request.arm))


def _first_credit(accounts: Sequence[DecisionRewards], request: RewardRequest) -> Credit | None:
    credits = [
        Credit(account, slot)
        for account in accounts
        for slot, ledger in enumerate(account.ledgers)
        if ledger.knows(request.reward_id) and request.arm in (None, account.arms[slot])
    ]
    if len({credit.account.arms[credit.slot] for credit in credits}) > 1:
        raise InvalidInput("arm: required, because this reward_id has paid for several")
    return credits[0] if credits else None
