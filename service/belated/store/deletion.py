"""Deletes a bandit: its name at once, then its rows in steps, so that other writes go on."""

from sqlalchemy import delete, select, update

from belated.store import checkpoints
from belated.store.database import Database
from belated.store.tables import bandits, decisions, marks, rewards

_ROWS_PER_STEP = 1_000


def retire(database: Database, bandit_id: int) -> None:
    with database.write() as connection:
        this = update(bandits).where(bandits.c.id == bandit_id)
        connection.execute(this.values(deleted=True, settings="{}"))


def purge(database: Database, bandit_id: int) -> None:
    checkpoints.prune(database, bandit_id, keep=0)
    for table in (rewards, decisions, marks):
        its_rows = table.c.bandit_id == bandit_id
        some = select(table.c.position).where(its_rows).limit(_ROWS_PER_STEP)
        step = delete(table).where(its_rows, table.c.position.in_(some))
        while True:
            with database.write() as connection:
                if connection.execute(step).rowcount < _ROWS_PER_STEP:
                    break
            database.let_others_write()


def finish_interrupted(database: Database) -> None:
    # Every log starts with a mark, and marks go last.
    leftovers = select(marks.c.position).where(marks.c.bandit_id == bandits.c.id).exists()
    with database.read() as connection:
        unfinished = connection.scalars(select(bandits.c.id).where(bandits.c.deleted, leftovers))
        bandit_ids = unfinished.all()
    for bandit_id in bandit_ids:
        purge(database, bandit_id)
