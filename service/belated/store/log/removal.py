"""Deletes decisions with all that refers to them, in steps that hold the lock only briefly."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Column, Connection, delete, select

from belated.store.db.tables import decisions, marks, rewards, subject_index

_ROWS_A_STEP = 2_000  # of each table. One decision can have any number of rewards.


class Removed(NamedTuple):
    decisions: int  # all of them, or none if there is more to do first
    rewards: int


def remove_a_step(connection: Connection, bandit_id: int, positions: Sequence[int]) -> Removed:
    def delete_some(its_decision: Column[int], key: Column[int]) -> int:
        of_the_bandit = key.table.c.bandit_id == bandit_id
        theirs = select(key).where(of_the_bandit, its_decision.in_(positions)).limit(_ROWS_A_STEP)
        if keys := connection.scalars(theirs).all():
            connection.execute(delete(key.table).where(of_the_bandit, key.in_(keys)))
        return len(keys)

    entries = delete_some(subject_index.c.position, subject_index.c.id)
    count = delete_some(rewards.c.decision_position, rewards.c.position)
    if _ROWS_A_STEP in (entries, count):
        return Removed(0, count)
    for column in (marks.c.decision_position, decisions.c.position):
        its_own = delete(column.table).filter_by(bandit_id=bandit_id)
        connection.execute(its_own.where(column.in_(positions)))
    return Removed(len(positions), count)
