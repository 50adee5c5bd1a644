"""Rewards in the log."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Literal

from sqlalchemy import Connection, bindparam, insert, select

from belated.domain.errors import InvalidInput
from belated.domain.requests import RewardRequest
from belated.domain.rewards import Reward, Status, Verdict, judge
from belated.domain.settings import Settings
from belated.store import bandits, tables
from belated.store.tables import decisions, rewards

Outcome = Status | Literal["unknown_decision"]

_REWARD_COLUMNS = [rewards.c[f.name] for f in fields(Reward)]
OF_ITS_DECISION = (rewards.c.bandit_id == decisions.c.bandit_id) & (
    rewards.c.decision_position == decisions.c.position
)
_NAMED = decisions.c.id.in_(bindparam("ids", expanding=True))
_DECISIONS = (
    select(*decisions.c["id", "bandit_id", "position", "decided_at"], tables.bandits.c.settings)
    .join(tables.bandits)
    .where(_NAMED, ~tables.bandits.c.deleted)
)
_EARLIER = (
    select(decisions.c.id, *_REWARD_COLUMNS)
    .join_from(decisions, rewards, OF_ITS_DECISION)
    .where(_NAMED)
    .order_by(rewards.c.position)
)


@dataclass
class _Account:
    """A decision, and the rewards it has had."""

    bandit_id: int
    position: int
    decided_at: float
    settings: Settings
    rewards: list[Reward] = field(default_factory=list)


def append(
    connection: Connection, calls: Sequence[Sequence[RewardRequest]]
) -> list[list[Outcome] | InvalidInput]:
    """Logs the rewards of several calls. A call with a fault logs nothing, and spoils no other."""
    clock = time.time()
    accounts = _accounts(connection, {request.decision_id for call in calls for request in call})
    new: dict[int, list[tuple[int, Verdict]]] = defaultdict(list)

    def settle(request: RewardRequest) -> Outcome:
        if (account := accounts.get(request.decision_id)) is None:
            return "unknown_decision"
        verdict = judge(request, account.rewards, account.decided_at, account.settings, clock)
        if verdict.status != "duplicate":
            account.rewards.append(verdict.reward)
            new[account.bandit_id].append((account.position, verdict))
        return verdict.status

    results = [_fault(call, accounts) or [settle(request) for request in call] for call in calls]
    for bandit_id, verdicts in new.items():
        _insert(connection, bandit_id, verdicts)
    return results


def of_decision(connection: Connection, decision_id: str) -> list[Reward]:
    return [Reward(*row[1:]) for row in connection.execute(_EARLIER, {"ids": [decision_id]})]


def _accounts(connection: Connection, decision_ids: Collection[str]) -> dict[str, _Account]:
    named = {"ids": list(decision_ids)}
    accounts = {
        row.id: _Account(
            row.bandit_id, row.position, row.decided_at, bandits.read_settings(row.settings)
        )
        for row in connection.execute(_DECISIONS, named)
    }
    for decision_id, *reward in connection.execute(_EARLIER, named):
        if decision_id in accounts:
            accounts[decision_id].rewards.append(Reward(*reward))
    return accounts


def _fault(call: Sequence[RewardRequest], accounts: dict[str, _Account]) -> InvalidInput | None:
    """The one check that needs the log: whether the decision's bandit takes a timestamp."""
    for index, request in enumerate(call):
        if account := accounts.get(request.decision_id):
            try:
                account.settings.arrival_time(request.timestamp, clock=0)
            except InvalidInput as error:
                return InvalidInput(f"rewards.{index}.{error}") if len(call) > 1 else error
    return None


def _insert(connection: Connection, bandit_id: int, verdicts: list[tuple[int, Verdict]]) -> None:
    firsts = sum(verdict.first for _, verdict in verdicts)
    head, _ = bandits.advance(connection, bandit_id, len(verdicts), rewarded=firsts)
    rows = [
        {
            "bandit_id": bandit_id,
            "position": position,
            "decision_position": decision_position,
            "total": verdict.total,
            "first": verdict.first,
            **asdict(verdict.reward),
        }
        for position, (decision_position, verdict) in enumerate(verdicts, head + 1)
    ]
    connection.execute(insert(rewards), rows)
