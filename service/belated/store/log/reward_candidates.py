"""Resolves rewards: loads the decisions that they may belong to, and what crediting needs of each.

It runs under the write lock, so it reads a few rows for each reward, however many a decision has.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import Connection, bindparam, select

from belated.domain.requests import RewardBatch, RewardRequest
from belated.domain.rewards import DecisionRewards, Reward
from belated.engine.credit import RewardCandidates
from belated.store.db.prepared import select_for_each
from belated.store.db.tables import OF_ITS_DECISION, decisions, rewards
from belated.store.log import subject_index
from belated.store.state import bandits
from belated.store.state.bandits import StoredBandit
from belated.store.state.damage import are_numbers, is_sound_reward, shown

_NAMED = decisions.c.id.in_(bindparam("ids", expanding=True))
_OWNERS = select(decisions.c.bandit_id).where(_NAMED).distinct()
_ITS_REWARDS = select(rewards.c.position).where(OF_ITS_DECISION)
_DECISIONS = select(
    *decisions.c["id", "bandit_id", "position", "decided_at", "subject", "number", "arm", "slots"],
    _ITS_REWARDS.exists().label("has_rewards"),
    _ITS_REWARDS.filter_by(late=False).exists().label("is_rewarded"),
).where(_NAMED)

_WANTED = "slot_index", "bandit_id", "decision", "slot", "late", "reward_id", "until"
_LATEST = """
    SELECT '{kind}', wanted.slot_index, found.position, found.total, found.remainder,
        found.reward_id, found.value, found.occurred_at, found.received_at, found.late
    FROM wanted JOIN rewards found ON found.bandit_id = wanted.bandit_id AND found.position = (
        SELECT position FROM rewards
        WHERE bandit_id = wanted.bandit_id AND decision_position = wanted.decision
            AND late = wanted.late AND slot = wanted.slot AND {condition}
        ORDER BY {order} LIMIT 1
    )
"""
_LATEST_VALUE = _LATEST.format(
    kind="value",
    condition="coalesce(reward_id, '') = wanted.reward_id AND received_at <= wanted.until",
    order="received_at DESC, position DESC",
)
_LATEST_TOTAL = _LATEST.format(
    kind="total", condition="NOT wanted.late AND total IS NOT NULL", order="position DESC"
)


@dataclass
class LockedBandit:
    bandit: StoredBandit
    candidates: RewardCandidates
    positions: dict[str, int] = field(default_factory=dict)  # of the candidates, by their ids


def load(connection: Connection, calls: Sequence[RewardBatch], clock: float) -> list[LockedBandit]:
    """It locks the bandits first, so that two processes never credit one decision at once."""
    by_id = [each for call in calls for each in call.rewards if each.decision_id]
    by_subject = [(c.bandit_of(each), each) for c in calls for each in c.rewards if each.subject]
    names = {call.bandit for call in calls if call.bandit} | {name for name, _ in by_subject}
    ids = list({each.decision_id for each in by_id})
    owners = [*(connection.scalars(_OWNERS, {"ids": ids}) if ids else ())]
    locked = bandits.lock(connection, owners + bandits.ids_of(connection, names))

    named = {bandit.name: bandit for bandit in locked.values()}
    requests = [(named[name], request) for name, request in by_subject if name in named]
    matches = subject_index.look_up(connection, requests, clock)
    loader = _Loader(connection, locked.values(), {*ids, *(m.decision_id for m in matches)})
    for request in by_id:
        loader.want(request, request.decision_id)
    for kind, index, decision_id, slot in matches:
        loader.want(requests[index][1], decision_id, slot, was_credited=kind != "shown")
    loader.load_rewards()
    return list(loader.locked.values())


def history(connection: Connection, decision_id: str) -> list[tuple[int, Reward]]:
    """All of a decision's rewards that are not damaged, each with its slot, as they were logged."""
    query = select(rewards.c.slot, *(rewards.c[each.name] for each in fields(Reward)))
    query = query.join(decisions, OF_ITS_DECISION).where(decisions.c.id == decision_id)
    rows = connection.execute(query.order_by(rewards.c.position))
    return [(slot, Reward(*reward)) for slot, *reward in rows if is_sound_reward(*reward[:4])]


class _Loader:
    def __init__(self, connection: Connection, owners: Iterable[StoredBandit], ids: set[Any]):
        self._connection = connection
        self.locked = {
            each.id: LockedBandit(each, RewardCandidates(each.settings)) for each in owners
        }
        self._rows: dict[str | None, Any] = {}
        self._slots: dict[tuple[str, int], int] = {}  # numbers those whose rewards are wanted
        self._wanted: set[tuple[Any, ...]] = set()
        rows = connection.execute(_DECISIONS, {"ids": list(ids)}).all() if ids else []
        for row in sorted(rows, key=lambda row: row.position):
            arms = [arm for arm, _ in shown(row.arm, None, row.slots)]
            if (owner := self.locked.get(row.bandit_id)) and arms and are_numbers(row.decided_at):
                decision = DecisionRewards(row.id, row.decided_at, arms, subject=row.subject)
                decision.is_rewarded = row.is_rewarded
                owner.candidates.add(decision, seen=row.number is not None)
                owner.positions[row.id], self._rows[row.id] = row.position, row

    def want(
        self,
        request: RewardRequest,
        decision_id: str | None,
        slot: int = 0,
        was_credited: bool = False,
    ) -> None:
        """Notes that the request may go to this slot, or to the one with the arm that it names."""
        if not ((row := self._rows.get(decision_id)) and row.has_rewards):
            return
        candidates = self.locked[row.bandit_id].candidates
        decision = candidates.by_id[row.id]
        slot = decision.arms.index(request.arm) if request.arm in decision.arms else slot
        if was_credited:
            candidates.note_credit(decision, slot, request.reward_id)
        place = (
            self._slots.setdefault((row.id, slot), len(self._slots)),
            row.bandit_id,
            row.position,
        )
        # Under replay a report may be out of order, and is then compared with the one before it.
        for until in {math.inf, math.inf if request.timestamp is None else request.timestamp}:
            for late in (False, True):
                self._wanted.add((*place, slot, late, request.reward_id or "", until))

    def load_rewards(self) -> None:
        slots = [
            self.locked[self._rows[decision].bandit_id].candidates.by_id[decision].slots[slot]
            for decision, slot in self._slots
        ]
        query = f"{_LATEST_VALUE} UNION {_LATEST_TOTAL}"
        found = set(select_for_each(self._connection, _WANTED, list(self._wanted), query))
        values_first = sorted(found, key=lambda row: (row[0] == "total", row[2]))
        for kind, index, _, total, remainder, *reward in values_first:
            if kind == "value" and is_sound_reward(*reward[:4]):
                slots[index].add(Reward(*reward))
            elif kind == "total" and are_numbers(total, remainder):
                slots[index].total, slots[index].remainder = total, remainder
