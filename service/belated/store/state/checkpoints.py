"""Durable copies of a learner's whole state, each with the snapshot that it was serving.

They are written and removed a part at a time, so that no decision waits long for the write lock.
"""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Select, delete, func, insert, select, update

from belated.store.db.database import Database
from belated.store.db.tables import checkpoint_parts, checkpoints, damage
from belated.store.state import leases
from belated.store.state.bandits import StoredBandit
from belated.store.state.leases import Lease

Content = Literal["snapshot", "learner"]

_PART_BYTES = 2**20
_NEWEST_KEPT = 2
_PERIODS_SECONDS = (3600, 86_400)  # To roll back to, the first of an hour and of a day are kept,
_PERIODS_KEPT = 3  # for this many of the latest hours and days.


@dataclass(frozen=True)
class Checkpoint:
    id: int
    created_at: float
    position: int
    model_version: int


def newest_first(connection: Connection, bandit_id: int) -> list[Checkpoint]:
    """Those that are whole, as far as anyone knows."""
    query = (
        select(*checkpoints.c["id", "created_at", "position", "model_version"])
        .where(checkpoints.c.bandit_id == bandit_id, checkpoints.c.complete)
        .where(checkpoints.c.id.not_in(_damaged(bandit_id)))
        .order_by(checkpoints.c.id.desc())
    )
    return [Checkpoint(*row) for row in connection.execute(query)]


def restorable(connection: Connection, bandit: StoredBandit) -> list[Checkpoint]:
    """What a rollback may bring back: nothing from before a subject was erased."""
    return [
        each for each in newest_first(connection, bandit.id) if each.position >= bandit.erased_at
    ]


def load(connection: Connection, checkpoint: Checkpoint, content: Content) -> bytes | None:
    """None if it has been discarded since it was listed."""
    parts = checkpoint_parts.c
    query = (
        select(parts.data)
        .join(checkpoints)
        .where(checkpoints.c.id == checkpoint.id, checkpoints.c.complete, parts.content == content)
        .order_by(parts.start)
    )
    found = connection.scalars(query).all()
    return b"".join(part for part in found if isinstance(part, bytes)) if found else None


def save(
    database: Database,
    lease: Lease,
    position: int,
    version: int,
    contents: dict[Content, bytes],
    keep_from: int = 0,
) -> None:
    """Other checkpoints from before the position `keep_from` are removed, whatever their age."""
    row = {"bandit_id": lease.bandit_id, "position": position, "model_version": version}
    with database.write() as connection:
        leases.hold(connection, lease)
        new = insert(checkpoints).returning(checkpoints.c.id)
        checkpoint_id = connection.execute(new, row | {"created_at": time.time()}).scalar_one()
    # Before the new one is written, so that failed attempts cannot pile up on a full disk.
    remove_discarded(database, lease.bandit_id, before=checkpoint_id)
    for content, data in contents.items():
        for part in _parts(checkpoint_id, content, data):
            with database.write() as connection:
                leases.hold(connection, lease)
                connection.execute(insert(checkpoint_parts), part)
            database.let_others_write()
    with database.write() as connection:
        leases.hold(connection, lease, saved_position=position)
        connection.execute(update(checkpoints).filter_by(id=checkpoint_id).values(complete=True))
        this, *older = newest_first(connection, lease.bandit_id)
        kept = _worth_keeping([this, *(each for each in older if each.position >= keep_from)])
        discard(connection, lease.bandit_id, kept, keep_damaged_from=keep_from)
    remove_discarded(database, lease.bandit_id, before=checkpoint_id)


def rewrite(connection: Connection, checkpoint: Checkpoint, content: Content, data: bytes) -> None:
    """For an upgrade, which needs no lease and holds up everyone anyway."""
    old = delete(checkpoint_parts).filter_by(checkpoint_id=checkpoint.id, content=content)
    connection.execute(old)
    connection.execute(insert(checkpoint_parts), list(_parts(checkpoint.id, content, data)))


def discard(
    connection: Connection,
    bandit_id: int,
    keeping: Collection[Checkpoint] = (),
    keep_damaged_from: int = 2**62,
) -> None:
    """Hides the others at once. `remove_discarded` frees their room.

    A damaged one may be the only copy of a model, so it stays unless it holds an erased subject.
    """
    others = checkpoints.c.id.not_in([checkpoint.id for checkpoint in keeping]) & (
        checkpoints.c.id.not_in(_damaged(bandit_id)) | (checkpoints.c.position < keep_damaged_from)
    )
    connection.execute(
        update(checkpoints).filter_by(bandit_id=bandit_id).where(others).values(complete=False)
    )


def remove_discarded(database: Database, bandit_id: int, before: int = 2**62) -> None:
    """Also those that a crash left unfinished. One with a later id may be being written."""
    query = select(checkpoints.c.id).filter_by(bandit_id=bandit_id, complete=False)
    with database.read() as connection:
        discarded = connection.scalars(query.where(checkpoints.c.id < before)).all()
    for checkpoint_id in discarded:
        while _remove_a_part(database, checkpoint_id):
            database.let_others_write()


def _damaged(bandit_id: int) -> Select[Any]:
    return select(damage.c.key).filter_by(bandit_id=bandit_id, kind="checkpoint")


def _parts(checkpoint_id: int, content: Content, data: bytes) -> Iterator[dict[str, Any]]:
    for start in range(0, len(data), _PART_BYTES):
        part = data[start : start + _PART_BYTES]
        yield {"checkpoint_id": checkpoint_id, "content": content, "start": start, "data": part}


def _worth_keeping(newest: list[Checkpoint]) -> set[Checkpoint]:
    kept = set(newest[:_NEWEST_KEPT])
    for period in _PERIODS_SECONDS:
        first_of_each = {checkpoint.created_at // period: checkpoint for checkpoint in newest}
        kept.update(list(first_of_each.values())[:_PERIODS_KEPT])
    return kept


def _remove_a_part(database: Database, checkpoint_id: int) -> bool:
    """Returns whether anything is left."""
    parts = checkpoint_parts.c
    its_parts = parts.checkpoint_id == checkpoint_id
    last_start = select(func.max(parts.start)).where(its_parts)
    with database.write() as connection:
        if (start := connection.scalar(last_start)) is None:
            connection.execute(delete(checkpoints).filter_by(id=checkpoint_id))
            return False
        connection.execute(delete(checkpoint_parts).where(its_parts, parts.start == start))
        return True
