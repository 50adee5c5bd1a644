"""A deferred decision gets its number, and its place in what is learned, once it is seen."""

import time
from collections.abc import Sequence
from typing import Literal

from sqlalchemy import Connection, insert, select, update

from belated.domain.decisions import unknown_decision
from belated.domain.errors import BelatedError, InvalidInput
from belated.domain.fields import could_be_id
from belated.domain.requests import Activation
from belated.store.db.tables import decisions, marks
from belated.store.log import subject_index
from belated.store.state import bandits
from belated.store.state.damage import shown

Status = Literal["activated", "duplicate"]


def append(
    connection: Connection, calls: Sequence[tuple[str, Activation]]
) -> list[Status | BelatedError]:
    ids = [decision_id for decision_id, _ in calls if could_be_id(decision_id)]
    query = select(*decisions.c["id", "bandit_id", "decided_at"]).where(decisions.c.id.in_(ids))
    found = {row.id: row for row in connection.execute(query)}
    owners = bandits.lock(connection, {row.bandit_id for row in found.values()})

    def activate_one(decision_id: str, activation: Activation) -> Status | BelatedError:
        if not (row := found.get(decision_id)) or row.bandit_id not in owners:
            return unknown_decision(decision_id)
        settings = owners[row.bandit_id].settings
        try:
            seen_at = settings.seen_at(activation.timestamp, row.decided_at, time.time())
        except InvalidInput as error:
            return error
        return "activated" if activate(connection, decision_id, seen_at) else "duplicate"

    return [activate_one(*call) for call in calls]


def activate(connection: Connection, decision_id: str, seen_at: float) -> bool:
    """Its bandit must be locked. Returns whether it was unseen."""
    unseen = (decisions.c.id == decision_id) & decisions.c.number.is_(None)
    query = select(
        *decisions.c["bandit_id", "position", "arm", "slots", "subject", "decided_at"]
    ).where(unseen)
    if not (row := connection.execute(query).first()):
        return False
    arms = [arm for arm, _ in shown(row.arm, None, row.slots)]
    entries = subject_index.shown(row.bandit_id, row.position, row.subject, row.decided_at, arms)
    subject_index.insert(connection, entries)
    before = bandits.advance(connection, row.bandit_id, rows=1, shown=len(arms))
    connection.execute(
        update(decisions).where(unseen).values(number=before.shown + 1, activated_at=seen_at)
    )
    mark = {"kind": "activate", "time": time.time(), "decision_position": row.position}
    connection.execute(
        insert(marks), {"bandit_id": row.bandit_id, "position": before.head + 1, **mark}
    )
    return True
