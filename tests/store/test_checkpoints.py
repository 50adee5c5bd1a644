import os

from sqlalchemy import insert, update

from belated.store.db import tables
from belated.store.state import checkpoints, deletion
from tests.store.helpers import count, decide, new_bandit, new_lease, proposal

SMALL = {"learner": b"l", "snapshot": b"s"}
HOUR = 3600


def positions(database, bandit):
    with database.read() as connection:
        return [each.position for each in checkpoints.newest_first(connection, bandit.id)]


def test_a_checkpoint_is_kept_whole_and_an_unfinished_one_is_never_read(database):
    bandit, data = new_bandit(database), os.urandom(2_500_000)
    checkpoints.save(database, new_lease(database, bandit), 1, 0, SMALL | {"learner": data})
    with database.write() as connection:
        unfinished = {"bandit_id": bandit.id, "position": 2, "model_version": 0, "created_at": 0}
        connection.execute(insert(tables.checkpoints), unfinished)
        [found] = checkpoints.newest_first(connection, bandit.id)
        assert checkpoints.load(connection, found, "learner") == data


def test_the_newest_two_are_kept_and_the_first_of_recent_hours_and_days(database):
    bandit = new_bandit(database)
    lease = new_lease(database, bandit)
    hours = [0, 1, 24, 25, 48, 49, 50, 50.1, 51, 51.1, 51.2]
    for position, hour in enumerate(hours):
        checkpoints.save(database, lease, position, 0, SMALL)
        with database.write() as connection:
            this = update(tables.checkpoints).filter_by(position=position)
            connection.execute(this.values(created_at=hour * HOUR))
    checkpoints.save(database, lease, len(hours), 0, SMALL)  # today
    newest, *others = positions(database, bandit)
    assert (newest, [hours[each] for each in others]) == (len(hours), [51.2, 51, 50, 48, 24])
    assert count(database, tables.checkpoint_parts) == 2 * 6


def test_a_deletion_that_a_crash_interrupted_is_found_and_finished(database):
    bandit = new_bandit(database)
    decide(database, *(proposal(bandit, f"d{n}") for n in range(1500)))
    checkpoints.save(database, new_lease(database, bandit), 1, 0, SMALL)
    database.transact(lambda db: deletion.soft_delete(db, bandit.id))
    assert database.transact(deletion.unfinished) == [bandit.id]
    deletion.purge(database, bandit.id)
    assert database.transact(deletion.unfinished) == []
    for table in (tables.decisions, tables.checkpoints, tables.checkpoint_parts, tables.leases):
        assert count(database, table) == 0
