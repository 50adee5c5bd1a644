"""Where each bandit's summary is kept, and the narrow reads of the log that feed reports."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, select, update

from belated.store.db.tables import (
    ACTIVATES_IT,
    OF_ITS_DECISION,
    decisions,
    marks,
    rewards,
    summaries,
)
from belated.store.state.damage import are_numbers, shown

# The arm, its number, the time, and whether it explored, is settled and was imported.
DecisionRow = tuple[str, int, float, bool, bool, bool]

_ORIGIN = decisions.c.settled, decisions.c.imported_at.is_not(None)


def positions(connection: Connection) -> dict[int, int]:
    return dict(connection.execute(select(*summaries.c["bandit_id", "position"])).all())


def load(connection: Connection, bandit_id: int) -> bytes | None:
    return connection.scalar(select(summaries.c.data).filter_by(bandit_id=bandit_id))


def save(connection: Connection, bandit_id: int, position: int, data: bytes) -> None:
    """Any summary is right for its own position, so it does no harm if writers race."""
    this = update(summaries).filter_by(bandit_id=bandit_id)
    connection.execute(this.values(position=position, data=data))


def decision_rows(
    connection: Connection, bandit_id: int, after: int, until: int
) -> list[DecisionRow]:
    """Of decisions that were made, or if deferred were seen, between two positions."""
    columns = select(*decisions.c["arm", "slots", "number", "decided_at", "explored"], *_ORIGIN)
    made = columns.where(_between(decisions, bandit_id, after, until), ~decisions.c.deferred)
    seen = columns.join(marks, ACTIVATES_IT).where(_between(marks, bandit_id, after, until))
    rows: Iterable[Any] = connection.execute(made.union_all(seen))
    return [
        (shown_arm, number + slot, time, explored and not slot, settled, imported)
        for arm, slots, number, time, explored, settled, imported in rows
        if are_numbers(number, time)
        for slot, (shown_arm, _) in enumerate(shown(arm, None, slots))
    ]


def reward_rows(
    connection: Connection, bandit_id: int, after: int, until: int
) -> list[tuple[Any, ...]]:
    """Rows of the arm, its number, the decision's time, the reward's columns and `_ORIGIN`."""
    own = rewards.c["occurred_at", "received_at", "late", "total", "previous_total"]
    query = (
        select(
            *decisions.c["arm", "slots"],
            rewards.c.slot,
            *decisions.c["number", "decided_at"],
            *own,
            *_ORIGIN,
        )
        .join_from(rewards, decisions, OF_ITS_DECISION)
        .where(_between(rewards, bandit_id, after, until))
    )
    return [
        (shown_arm, number + slot, *rest)
        for arm, slots, slot, number, *rest in connection.execute(query)
        if are_numbers(number, *(each or 0 for each in rest))
        for its_slot, (shown_arm, _) in enumerate(shown(arm, None, slots))
        if its_slot == slot
    ]


def _between(log: Table, bandit_id: int, after: int, until: int) -> ColumnElement[bool]:
    return (log.c.bandit_id == bandit_id) & log.c.position.between(after + 1, until)
