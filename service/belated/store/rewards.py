"""Rewards in the log."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

from sqlalchemy import Connection, bindparam, insert, select

from belated.domain.errors import InvalidInput
from belated.domain.requests import RewardRequest
from belated.domain.rewards import Ledger, Reward, Status
from belated.store import bandits
from belated.store.tables import decisions, rewards

Outcome = Status | Literal["unknown_decision"]

_REWARD_COLUMNS = [rewards.c[f.name] for f in fields(Reward)]
OF_ITS_DECISION = (rewards.c.bandit_id == decisions.c.bandit_id) & (
    rewards.c.decision_position == decisions.c.position
)
_NAMED = decisions.c.id.in_(bindparam("ids", expanding=True))
_DECISIONS = select(*decisions.c["id", "bandit_id", "position", "decided_at"]).where(_NAMED)
_EARLIER = (
    select(decisions.c.id, *_REWARD_COLUMNS)
    .join_from(decisions, rewards, OF_ITS_DECISION)
    .where(_NAMED)
    .order_by(rewards.c.position)
)


@dataclass
class _Account:
    """A decision, and the rewards it has had."""

    bandit: bandits.StoredBandit
    position: int
    ledger: Ledger


def append(
    connection: Connection, calls: Sequence[Sequence[RewardRequest]]
) -> list[list[Outcome] | InvalidInput]:
    """Logs the rewards of several calls. A call with a fault logs nothing, and spoils no other."""
    clock = time.time()
    accounts = _accounts(connection, {request.decision_id for call in calls for request in call})
    new: dict[int, list[dict[str, Any]]] = defaultdict(list)

    def settle(request: RewardRequest) -> Outcome:
        if (account := accounts.get(request.decision_id)) is None:
            return "unknown_decision"
        verdict = account.ledger.report(request, account.bandit.settings, clock)
        if verdict.reward:
            outcome = {"total": verdict.total, "first": verdict.first}
            row = {"decision_position": account.position, **asdict(verdict.reward), **outcome}
            new[account.bandit.id].append(row)
        return verdict.status

    results = [_fault(call, accounts) or [settle(request) for request in call] for call in calls]
    for bandit_id, rows in new.items():
        _insert(connection, bandit_id, rows)
    return results


def of_decision(connection: Connection, decision_id: str) -> list[Reward]:
    return [Reward(*row[1:]) for row in connection.execute(_EARLIER, {"ids": [decision_id]})]


def _accounts(connection: Connection, decision_ids: Collection[str]) -> dict[str, _Account]:
    named = {"ids": list(decision_ids)}
    found = connection.execute(_DECISIONS, named).all()
    owners = {each: bandits.find_by_id(connection, each) for each in {d.bandit_id for d in found}}
    earlier: dict[str, list[Reward]] = defaultdict(list)
    for decision_id, *reward in connection.execute(_EARLIER, named):
        earlier[decision_id].append(Reward(*reward))
    return {
        row.id: _Account(owner, row.position, Ledger(row.decided_at, earlier[row.id]))
        for row in found
        if (owner := owners[row.bandit_id])
    }


def _fault(call: Sequence[RewardRequest], accounts: dict[str, _Account]) -> InvalidInput | None:
    """The one check that needs the log: whether the decision's bandit takes a timestamp."""
    for index, request in enumerate(call):
        if account := accounts.get(request.decision_id):
            try:
                account.bandit.settings.arrival_time(request.timestamp, clock=0)
            except InvalidInput as error:
                return InvalidInput(f"rewards.{index}.{error}") if len(call) > 1 else error
    return None


def _insert(connection: Connection, bandit_id: int, rows: list[dict[str, Any]]) -> None:
    firsts = sum(row["first"] for row in rows)
    head, _ = bandits.advance(connection, bandit_id, len(rows), rewarded=firsts)
    placed = [row | {"bandit_id": bandit_id, "position": head + i} for i, row in enumerate(rows, 1)]
    connection.execute(insert(rewards), placed)
