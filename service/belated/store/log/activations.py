"""A deferred decision gets its number, and its place in what is learned, once it is seen."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, select

from belated.domain.decisions import unknown_decision
from belated.domain.errors import BelatedError, InvalidInput
from belated.domain.fields import could_be_id
from belated.domain.requests import Activation
from belated.store.db.prepared import Prepared
from belated.store.db.tables import decisions, marks
from belated.store.log import subject_index
from belated.store.state import bandits
from belated.store.state.bandits import Growth
from belated.store.state.damage import shown_arms

Status = Literal["activated", "duplicate"]

_IDS_A_QUERY = 10_000  # Both databases limit a statement's parameters.
_UNSEEN = select(
    *decisions.c["id", "bandit_id", "position", "arm", "slots", "subject", "decided_at"]
).where(decisions.c.id.in_(bindparam("ids", expanding=True)), decisions.c.number.is_(None))
_NUMBER = Prepared("UPDATE decisions SET number = ?, activated_at = ? WHERE id = ?")
_MARK = Prepared.insert(marks, ["bandit_id", "position", "kind", "time", "decision_position"])


def append(
    connection: Connection, calls: Sequence[tuple[str, Activation]]
) -> list[Status | BelatedError]:
    ids = [decision_id for decision_id, _ in calls if could_be_id(decision_id)]
    query = select(*decisions.c["id", "bandit_id", "decided_at"]).where(decisions.c.id.in_(ids))
    found = {row.id: row for row in connection.execute(query)}
    owners = bandits.lock(connection, {row.bandit_id for row in found.values()})

    def time_seen(decision_id: str, activation: Activation) -> float | BelatedError:
        if not (row := found.get(decision_id)) or row.bandit_id not in owners:
            return unknown_decision(decision_id)
        settings = owners[row.bandit_id].settings
        try:
            return settings.seen_at(activation.timestamp, row.decided_at, time.time())
        except InvalidInput as error:
            return error

    times = [(decision_id, time_seen(decision_id, each)) for decision_id, each in calls]
    unseen = activate(connection, [(i, t) for i, t in times if not isinstance(t, BelatedError)])

    def status(decision_id: str) -> Status:
        is_first = decision_id in unseen
        unseen.discard(decision_id)
        return "activated" if is_first else "duplicate"

    return [t if isinstance(t, BelatedError) else status(i) for i, t in times]


def activate(connection: Connection, seen: Sequence[tuple[str, float]]) -> set[str]:
    """Takes ids and times, of bandits that are locked. Returns the ids that were unseen."""
    if not seen:
        return set()
    first_seen: dict[str, float] = {}
    for decision_id, seen_at in seen:
        first_seen.setdefault(decision_id, seen_at)
    ids = list(first_seen)
    parts = (ids[start : start + _IDS_A_QUERY] for start in range(0, len(ids), _IDS_A_QUERY))
    unseen = {row.id: row for part in parts for row in connection.execute(_UNSEEN, {"ids": part})}
    by_bandit: dict[int, list[tuple[Row[Any], list[str]]]] = defaultdict(list)
    for row in filter(None, map(unseen.get, first_seen)):
        by_bandit[row.bandit_id].append((row, shown_arms(row.arm, row.slots)))

    growths = [
        Growth(bandit_id, len(batch), shown=sum(len(arms) for _, arms in batch))
        for bandit_id, batch in by_bandit.items()
    ]
    numbered, markers, entries = [], [], []
    for (bandit_id, *_), (position, number) in bandits.advance(connection, growths).items():
        for row, arms in by_bandit[bandit_id]:
            numbered.append((number + 1, first_seen[row.id], row.id))
            position, number = position + 1, number + len(arms)
            markers.append((bandit_id, position, "activate", time.time(), row.position))
            entries += subject_index.shown(
                bandit_id, row.position, row.subject, row.decided_at, arms
            )
    _NUMBER.run_many(connection, numbered)
    _MARK.run_many(connection, markers)
    subject_index.insert(connection, entries)
    return set(unseen)
