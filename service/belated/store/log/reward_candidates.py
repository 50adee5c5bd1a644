"""The decisions that some rewards may belong to, with the rewards that each has had."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, bindparam, select

from belated.domain.accounts import DecisionRewards
from belated.domain.requests import RewardBatch, RewardRequest
from belated.domain.rewards import Reward
from belated.store.db.tables import OF_ITS_DECISION, decisions, rewards
from belated.store.state import bandits
from belated.store.state.bandits import StoredBandit
from belated.store.state.damage import are_numbers, shown

_REWARD_COLUMNS = [rewards.c[f.name] for f in fields(Reward)]
_DECISION_COLUMNS = decisions.c[
    "id", "bandit_id", "position", "decided_at", "subject", "number", "arm", "slots"
]
_HISTORIES = (
    select(*_DECISION_COLUMNS, rewards.c.slot, *_REWARD_COLUMNS)
    .outerjoin_from(decisions, rewards, OF_ITS_DECISION)
    .order_by(decisions.c.bandit_id, decisions.c.position, rewards.c.position)
)
_NAMED = decisions.c.id.in_(bindparam("ids", expanding=True))
_OWNERS = select(decisions.c.bandit_id).where(_NAMED).distinct()
_BY_IDS = _HISTORIES.where(_NAMED)
_HAS_A_REWARD_ID = (
    select(rewards.c.position)
    .where(OF_ITS_DECISION, rewards.c.reward_id.in_(bindparam("reward_ids", expanding=True)))
    .correlate(decisions)
    .exists()
)
_BY_SUBJECTS = _HISTORIES.where(
    decisions.c.subject.in_(bindparam("subjects", expanding=True)),
    decisions.c.bandit_id == bindparam("bandit"),
    (decisions.c.decided_at >= bindparam("since")) | _HAS_A_REWARD_ID,
)


@dataclass
class Entry:
    bandit: StoredBandit
    position: int
    seen: bool
    account: DecisionRewards


class RewardCandidates:
    """It locks the bandits first, so that two processes never settle one decision at once."""

    def __init__(self, connection: Connection, calls: Sequence[RewardBatch], clock: float) -> None:
        by_subject: dict[str, list[RewardRequest]] = defaultdict(list)
        for call in calls:
            for request in call.rewards:
                if request.subject:
                    by_subject[call.bandit_of(request)].append(request)
        names = {call.bandit for call in calls if call.bandit} | by_subject.keys()
        named = {each.decision_id for call in calls for each in call.rewards if each.decision_id}
        ids = {"ids": list(named)}
        owners = [*connection.scalars(_OWNERS, ids), *bandits.ids_of(connection, names)]
        self.bandits = bandits.lock(connection, owners)
        self._by_name = {bandit.name: bandit for bandit in self.bandits.values()}

        self.entries: dict[str, Entry] = {}
        self._of_subjects: dict[tuple[int, str], list[Entry]] = defaultdict(list)
        for name in by_subject.keys() & self._by_name.keys():
            self._enter(_of_subjects(connection, self._by_name[name], by_subject[name], clock))
        self._enter(connection.execute(_BY_IDS, ids).all())

    def bandit(self, name: str) -> StoredBandit:
        if name not in self._by_name:
            raise bandits.missing(name)
        return self._by_name[name]

    def seen_by(self, bandit: StoredBandit, subject: str) -> list[DecisionRewards]:
        return [entry.account for entry in self._of_subjects[bandit.id, subject] if entry.seen]

    def _enter(self, rows: Sequence[Any]) -> None:
        for decision_id, its_rows in groupby(rows, attrgetter("id")):
            first, *_ = history = list(its_rows)
            bandit, account = self.bandits.get(first.bandit_id), _account(history)
            if bandit and account and decision_id not in self.entries:
                entry = Entry(bandit, first.position, first.number is not None, account)
                self.entries[decision_id] = entry
                self._of_subjects[bandit.id, first.subject].append(entry)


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


def _account(rows: list[Any]) -> DecisionRewards | None:
    """None if the decision is damaged."""
    first = rows[0]
    arms = [arm for arm, _ in shown(first.arm, None, first.slots)]
    if not (arms and are_numbers(first.decided_at)):
        return None
    logged = [(slot, reward) for slot, reward in _sound_rewards(rows) if slot in range(len(arms))]
    return DecisionRewards(first.id, first.decided_at, arms, logged)


def _sound_rewards(rows: Sequence[Any]) -> list[tuple[int, Reward]]:
    return [
        (row.slot, Reward(*row[-len(_REWARD_COLUMNS) :]))
        for row in rows
        if are_numbers(row.value, row.occurred_at, row.received_at)
    ]
