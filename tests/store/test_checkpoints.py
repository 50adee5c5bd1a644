import os

from sqlalchemy import func, insert, select

from belated.domain.settings import Settings
from belated.store import bandits, checkpoints, deletion, tables


def new_bandit(database):
    with database.write() as connection:
        return bandits.create(connection, "b", Settings(), 100)


def count(database, table):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_the_newest_two_are_kept_whole_and_an_unfinished_one_is_never_read(database):
    bandit, data = new_bandit(database), os.urandom(2_500_000)
    for position in (1, 2, 3):
        checkpoints.save(database, bandit.id, position, 0, {"learner": data, "snapshot": b"s"})
    with database.write() as connection:
        unfinished = {"bandit_id": bandit.id, "position": 4, "model_version": 0, "created_at": 0}
        connection.execute(insert(tables.checkpoints), unfinished)
        found = checkpoints.newest_first(connection, bandit.id)
        assert [checkpoint.position for checkpoint in found] == [3, 2]
        assert checkpoints.load(connection, found[1], "learner") == data
        assert checkpoints.latest(connection) == {bandit.id: found[0]}


def test_a_deletion_that_a_crash_interrupted_is_finished(database):
    bandit = new_bandit(database)
    checkpoints.save(database, bandit.id, 1, 0, {"learner": b"l", "snapshot": b"s"})
    deletion.retire(database, bandit.id)
    deletion.finish_interrupted(database)
    for table in (tables.marks, tables.checkpoints, tables.checkpoint_parts):
        assert count(database, table) == 0
