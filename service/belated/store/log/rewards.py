"""Rewards in the log."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from operator import attrgetter
from typing import Any, Literal, NamedTuple, get_args

from sqlalchemy import Connection

from belated.domain.accounts import Credit, attribute
from belated.domain.errors import BelatedError, InvalidInput
from belated.domain.requests import RewardBatch, RewardRequest
from belated.domain.rewards import Reward, Status
from belated.store.db.prepared import Prepared
from belated.store.db.tables import rewards
from belated.store.log import activations
from belated.store.log.reward_candidates import RewardCandidates
from belated.store.state import bandits

Outcome = Status | Literal["unknown_decision"]
OUTCOMES = [name for names in get_args(Outcome) for name in get_args(names)]

_OWN_FIELDS = [field.name for field in fields(Reward)]
own_values = attrgetter(*_OWN_FIELDS)
COLUMNS = ["bandit_id", "position", "decision_position", "slot", "total", "previous_total"]
COLUMNS += _OWN_FIELDS
_INSERT = Prepared.insert(rewards, COLUMNS)


class Receipt(NamedTuple):
    decision_id: str | None
    status: Outcome


def append(
    connection: Connection, calls: Sequence[RewardBatch]
) -> list[list[Receipt] | BelatedError]:
    """Logs the rewards of several calls. A call with a fault logs nothing, and spoils no other."""
    clerk = _Clerk(connection, calls)
    results = [clerk.fault(call) or clerk.settle(call) for call in calls]
    clerk.write()
    return results


class _Clerk:
    def __init__(self, connection: Connection, calls: Sequence[RewardBatch]) -> None:
        self._connection, self._clock = connection, time.time()
        self._books = RewardCandidates(connection, calls, self._clock)
        self._rows: dict[int, list[tuple[Any, ...]]] = defaultdict(list)
        self._newly_rewarded: dict[int, int] = defaultdict(int)
        self._complete_through: dict[int, float] = {}

    def fault(self, call: RewardBatch) -> BelatedError | None:
        """The checks that need the log."""
        place = ""
        try:
            self._check_mark(call)
            for index, request in enumerate(call.rewards):
                place = f"rewards.{index}." if len(call.rewards) > 1 else ""
                self._credit(call, request)
        except BelatedError as error:
            return type(error)(f"{place}{error}")
        return None

    def settle(self, call: RewardBatch) -> list[Receipt]:
        receipts = [self._settle(call, request) for request in call.rewards]
        if call.bandit and call.complete_through is not None:
            bandit = self._books.bandit(call.bandit)
            through = bandit.settings.accept_mark(call.complete_through, self._clock)
            if through > self._complete_through.get(bandit.id, bandit.complete_through or -1):
                self._complete_through[bandit.id] = through
        return receipts

    def write(self) -> None:
        for bandit_id, rows in self._rows.items():
            rewarded = self._newly_rewarded[bandit_id]
            head = bandits.advance(self._connection, bandit_id, len(rows), rewarded=rewarded).head
            placed = [(bandit_id, position, *row) for position, row in enumerate(rows, head + 1)]
            _INSERT.run_many(self._connection, placed)
        for bandit_id, through in self._complete_through.items():
            bandits.mark(self._connection, bandit_id, "complete", repr(through))
            bandit = self._books.bandits[bandit_id]
            bandits.amend(self._connection, bandit, complete_through=through)

    def _check_mark(self, call: RewardBatch) -> None:
        if call.bandit:
            settings = self._books.bandit(call.bandit).settings
            settings.accept_mark(call.complete_through or 0, self._clock)

    def _credit(self, call: RewardBatch, request: RewardRequest) -> Credit | None:
        if request.subject:
            bandit = self._books.bandit(call.bandit_of(request))
            seen = self._books.seen_by(bandit, request.subject)
            return attribute(seen, request, bandit.settings, self._clock)
        entry = self._books.entries.get(request.decision_id or "")
        if entry is None or request.bandit not in (None, entry.bandit.name):
            return None
        entry.bandit.settings.arrival_time(request.timestamp, self._clock)
        return Credit(entry.account, entry.account.slot_of(request.arm))

    def _settle(self, call: RewardBatch, request: RewardRequest) -> Receipt:
        credit = None
        with suppress(InvalidInput):  # Earlier rewards of this call can have made it ambiguous.
            credit = self._credit(call, request)
        if credit is None:
            status: Outcome = "unattributed" if request.subject else "unknown_decision"
            return Receipt(request.decision_id, status)

        account, entry = credit.account, self._books.entries[credit.account.decision_id]
        was_rewarded = account.total is not None
        verdict = account.ledgers[credit.slot].report(request, entry.bandit.settings, self._clock)
        if verdict.reward:
            if verdict.total is not None and not entry.seen:
                seen_at = verdict.reward.received_at
                activations.activate(self._connection, account.decision_id, seen_at)
                entry.seen = True
            row = entry.position, credit.slot, verdict.total, verdict.previous_total
            self._rows[entry.bandit.id].append(row + own_values(verdict.reward))
            self._newly_rewarded[entry.bandit.id] += not was_rewarded and account.total is not None
        return Receipt(account.decision_id, verdict.status)
