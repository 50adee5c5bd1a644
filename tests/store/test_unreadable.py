"""What cannot be read is kept, and what a newer version wrote is not damage."""

from dataclasses import replace

import pytest
from sqlalchemy import select, update

from belated.analysis import summary_cache
from belated.analysis.lift import cache as lift_cache
from belated.snapshots import archive
from belated.snapshots.archive import NewerArchive
from belated.snapshots.folder import FolderTransport
from belated.store.db import tables
from belated.store.state import checkpoints, damage, deletion, operations
from belated.store.state.snapshots import SnapshotLoader
from tests.store.helpers import count, new_bandit, new_lease

NEWER = archive.write(99, {}, {})
WRITERS = {"summary": (summary_cache.current, "data"), "lift": (lift_cache.renew, "lift")}


def with_stored(database, column, data):
    """A bandit that seems to have a long log, so that its summary and lift are stored."""
    bandit = new_bandit(database, control={"share": 0.5})
    with database.write() as connection:
        connection.execute(update(tables.summaries).values({column: data}))
    return replace(bandit, head=6000)


def column_of(database, column):
    with database.read() as connection:
        return connection.scalars(select(column)).all()


@pytest.mark.parametrize("kind", WRITERS)
def test_an_unreadable_report_is_kept_when_it_is_made_again(database, kind):
    write, column = WRITERS[kind]
    bandit = with_stored(database, column, b"damaged")
    for _ in range(2):
        write(database, bandit)
    assert column_of(database, tables.summaries.c[column]) != [b"damaged"]
    assert column_of(database, tables.damage.c.data) == [b"damaged"]
    assert column_of(database, tables.damage.c.kind) == [kind]


@pytest.mark.parametrize("kind", WRITERS)
def test_a_newer_report_is_refused_and_left_alone(database, kind):
    write, column = WRITERS[kind]
    with pytest.raises(NewerArchive):
        write(database, with_stored(database, column, NEWER))
    assert column_of(database, tables.summaries.c[column]) == [NEWER]
    assert count(database, tables.damage) == 0


def test_a_newer_checkpoint_is_refused_and_left_alone(database, tmp_path):
    bandit = new_bandit(database)
    checkpoints.save(database, new_lease(database, bandit), 1, 1, {"snapshot": NEWER})
    with pytest.raises(NewerArchive):
        SnapshotLoader(database, FolderTransport(tmp_path, True)).newer_than(0, bandit)
    assert count(database, tables.damage) == 0


@pytest.mark.parametrize("ending", ["erasure", "deletion"])
def test_a_damaged_checkpoint_stays_until_its_data_must_go(database, ending):
    bandit = new_bandit(database)
    lease, whole = new_lease(database, bandit), {"snapshot": archive.pack(operations.Snapshot())}
    checkpoints.save(database, lease, 1, 1, {"snapshot": b"damaged"})
    damage.record(database, bandit.id, "checkpoint", 1, "its digest does not match")
    for position in range(2, 6):
        checkpoints.save(database, lease, position, position, whole)
    database.transact(
        lambda db: operations.roll_back(db, bandit.name, operations.Rollback(checkpoint=4))
    )
    checkpoints.remove_discarded(database, bandit.id)
    assert b"damaged" in column_of(database, tables.checkpoint_parts.c.data)

    if ending == "erasure":
        checkpoints.save(database, new_lease(database, bandit), 7, 7, whole, keep_from=6)
    else:
        database.transact(lambda db: deletion.soft_delete(db, bandit.id))
        deletion.purge(database, bandit.id)
    assert b"damaged" not in column_of(database, tables.checkpoint_parts.c.data)
