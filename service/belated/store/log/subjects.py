"""What is stored about one subject, and its erasure."""

from typing import NamedTuple

from sqlalchemy import Column, Connection, delete, select

from belated.domain.decisions import canonical_json
from belated.domain.fields import could_be_id
from belated.store.db import tables
from belated.store.db.database import Database
from belated.store.db.tables import decisions, marks, rewards
from belated.store.state import bandits
from belated.store.state.damage import are_numbers, shown

_DECISIONS_A_STEP = 500


class Erasure(NamedTuple):
    decisions: int
    rewards: int
    bandits: list[str]


def decision_ids(connection: Connection, subject: str) -> list[str]:
    """Oldest first."""
    query = (
        select(decisions.c.id)
        .filter_by(subject=subject)
        .order_by(*decisions.c["decided_at", "position"])
    )
    return list(connection.scalars(query)) if could_be_id(subject) else []


def ids_in_bandit(connection: Connection, subject: str, bandit: str) -> list[str]:
    query = select(decisions.c.id).where(
        decisions.c.subject == subject,
        decisions.c.bandit_id.in_(bandits.ids_of(connection, {bandit})),
    )
    return list(connection.scalars(query))


def erase(database: Database, subject: str) -> Erasure:
    """Removes the rows, and leaves a mark that has each learner forget them."""
    if not could_be_id(subject):
        return Erasure(0, 0, [])
    owners = (
        select(*tables.bandits.c["id", "name"])
        .join(decisions)
        .where(decisions.c.subject == subject)
    )
    with database.read() as connection:
        names: dict[int, str] = dict(connection.execute(owners.distinct()).all())
    erased_decisions = erased_rewards = 0
    for bandit_id in names:
        while any(counts := _erase_a_step(database, bandit_id, subject)):
            erased_decisions += counts[0]
            erased_rewards += counts[1]
            database.let_others_write()
    if names:
        database.scrub()
    return Erasure(erased_decisions, erased_rewards, sorted(set(names.values())))


def _erase_a_step(database: Database, bandit_id: int, subject: str) -> tuple[int, int]:
    query = select(*decisions.c["position", "number", "arm", "slots"]).filter_by(
        subject=subject, bandit_id=bandit_id
    )
    with database.write() as connection:
        bandit = bandits.lock(connection, [bandit_id]).get(bandit_id)
        if not (rows := connection.execute(query.limit(_DECISIONS_A_STEP)).all()):
            return 0, 0
        positions = [row.position for row in rows]

        def delete_by(column: Column[int]) -> int:
            its_own = delete(column.table).filter_by(bandit_id=bandit_id)
            return connection.execute(its_own.where(column.in_(positions))).rowcount

        erased_rewards = delete_by(rewards.c.decision_position)
        delete_by(marks.c.decision_position)
        delete_by(decisions.c.position)
        if bandit:
            numbers = [
                row.number + slot
                for row in rows
                if are_numbers(row.number)
                for slot in range(len(shown(row.arm, None, row.slots)) or 1)
            ]
            position = bandits.append_marker(
                connection, bandit_id, "erase", canonical_json(numbers)
            )
            bandits.set_columns(connection, bandit, erased_at=position)
    return len(rows), erased_rewards
