"""Loads the decisions that some rewards may belong to, with the rewards that each has had."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, bindparam, select

from belated.domain.requests import RewardBatch, RewardRequest
from belated.domain.rewards import DecisionRewards, Reward
from belated.engine.credit import RewardCandidates
from belated.store.db.tables import OF_ITS_DECISION, decisions, rewards
from belated.store.state import bandits
from belated.store.state.bandits import StoredBandit
from belated.store.state.damage import are_numbers, shown

_REWARD_COLUMNS = [rewards.c[f.name] for f in fields(Reward)]
_DECISION_COLUMNS = decisions.c[
    "id", "bandit_id", "position", "decided_at", "subject", "number", "arm", "slots"
]
_WITH_REWARDS = (
    select(*_DECISION_COLUMNS, rewards.c.slot, *_REWARD_COLUMNS)
    .outerjoin_from(decisions, rewards, OF_ITS_DECISION)
    .order_by(decisions.c.bandit_id, decisions.c.position, rewards.c.position)
)
_NAMED = decisions.c.id.in_(bindparam("ids", expanding=True))
_OWNERS = select(decisions.c.bandit_id).where(_NAMED).distinct()
_BY_IDS = _WITH_REWARDS.where(_NAMED)
_HAS_A_REWARD_ID = (
    select(rewards.c.position)
    .where(OF_ITS_DECISION, rewards.c.reward_id.in_(bindparam("reward_ids", expanding=True)))
    .correlate(decisions)
    .exists()
)
_BY_SUBJECTS = _WITH_REWARDS.where(
    decisions.c.subject.in_(bindparam("subjects", expanding=True)),
    decisions.c.bandit_id == bindparam("bandit"),
    (decisions.c.decided_at >= bindparam("since")) | _HAS_A_REWARD_ID,
)


@dataclass
class LockedBandit:
    bandit: StoredBandit
    candidates: RewardCandidates
    positions: dict[str, int] = field(default_factory=dict)  # of the candidates, by their ids


def load(connection: Connection, calls: Sequence[RewardBatch], clock: float) -> list[LockedBandit]:
    """It locks the bandits first, so that two processes never credit one decision at once."""
    by_subject: dict[str, list[RewardRequest]] = defaultdict(list)
    for call in calls:
        for request in call.rewards:
            if request.subject:
                by_subject[call.bandit_of(request)].append(request)
    names = {call.bandit for call in calls if call.bandit} | by_subject.keys()
    ids = {"ids": list({r.decision_id for call in calls for r in call.rewards if r.decision_id})}
    owners = [*connection.scalars(_OWNERS, ids), *bandits.ids_of(connection, names)]
    locked = {
        bandit.id: LockedBandit(bandit, RewardCandidates(bandit.settings))
        for bandit in bandits.lock(connection, owners).values()
    }
    for each in locked.values():
        if requests := by_subject.get(each.bandit.name):
            _add(locked, _of_subjects(connection, each.bandit, requests, clock))
    _add(locked, connection.execute(_BY_IDS, ids).all())
    return list(locked.values())


def history(connection: Connection, decision_id: str) -> list[tuple[int, Reward]]:
    """Pairs of a slot and a reward, as they were logged."""
    return _sound_rewards(connection.execute(_BY_IDS, {"ids": [decision_id]}).all())


def _of_subjects(
    connection: Connection, bandit: StoredBandit, requests: list[RewardRequest], clock: float
) -> Sequence[Any]:
    times = (
        next(t for t in (r.occurred_at, r.timestamp, clock) if t is not None) for r in requests
    )
    wanted = {
        "bandit": bandit.id,
        "subjects": list({request.subject for request in requests}),
        "reward_ids": list({request.reward_id for request in requests if request.reward_id}),
        "since": min(times) - bandit.settings.reward_window_seconds,
    }
    return connection.execute(_BY_SUBJECTS, wanted).all()


def _add(locked: dict[int, LockedBandit], rows: Sequence[Any]) -> None:
    """A damaged decision is left out."""
    for decision_id, its_rows in groupby(rows, attrgetter("id")):
        row, *_ = joined = list(its_rows)
        owner, arms = locked.get(row.bandit_id), [a for a, _ in shown(row.arm, None, row.slots)]
        if owner and decision_id not in owner.positions and arms and are_numbers(row.decided_at):
            logged = [each for each in _sound_rewards(joined) if each[0] in range(len(arms))]
            decision = DecisionRewards(decision_id, row.decided_at, arms, logged)
            owner.candidates.add(decision, row.subject, seen=row.number is not None)
            owner.positions[decision_id] = row.position


def _sound_rewards(rows: Sequence[Any]) -> list[tuple[int, Reward]]:
    return [
        (row.slot, Reward(*row[-len(_REWARD_COLUMNS) :]))
        for row in rows
        if are_numbers(row.value, row.occurred_at, row.received_at)
    ]
