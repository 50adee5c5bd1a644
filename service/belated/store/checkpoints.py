"""Durable copies of a learner's whole state, each with the snapshot that it was serving.

They are written and removed a part at a time, so that no decision waits long for the write lock.
"""

import time
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, delete, func, insert, select, update

from belated.store.database import Database
from belated.store.tables import checkpoint_parts, checkpoints

Content = Literal["snapshot", "learner"]

_PART_BYTES = 2**20
_KEPT = 2


@dataclass(frozen=True)
class Checkpoint:
    id: int
    position: int
    model_version: int


def newest_first(connection: Connection, bandit_id: int) -> list[Checkpoint]:
    query = (
        select(*checkpoints.c["id", "position", "model_version"])
        .where(checkpoints.c.bandit_id == bandit_id, checkpoints.c.complete)
        .order_by(checkpoints.c.id.desc())
    )
    return [Checkpoint(*row) for row in connection.execute(query)]


def latest(connection: Connection) -> dict[int, Checkpoint]:
    """Each bandit's newest checkpoint."""
    columns = checkpoints.c["bandit_id", "id", "position", "model_version"]
    query = select(*columns).where(checkpoints.c.complete).order_by(checkpoints.c.id)
    return {row[0]: Checkpoint(*row[1:]) for row in connection.execute(query)}


def load(connection: Connection, checkpoint: Checkpoint, content: Content) -> bytes:
    parts = checkpoint_parts.c
    query = select(parts.data).where(parts.checkpoint_id == checkpoint.id, parts.content == content)
    return b"".join(connection.scalars(query.order_by(parts.start)))


def save(
    database: Database, bandit_id: int, position: int, version: int, contents: dict[Content, bytes]
) -> None:
    row = {"bandit_id": bandit_id, "position": position, "model_version": version}
    with database.write() as connection:
        new = insert(checkpoints).returning(checkpoints.c.id)
        checkpoint_id = connection.execute(new, row | {"created_at": time.time()}).scalar_one()
    for content, data in contents.items():
        for start in range(0, len(data), _PART_BYTES):
            part = {"content": content, "start": start, "data": data[start : start + _PART_BYTES]}
            with database.write() as connection:
                connection.execute(
                    insert(checkpoint_parts).values(checkpoint_id=checkpoint_id), part
                )
            database.let_others_write()
    with database.write() as connection:
        this = update(checkpoints).where(checkpoints.c.id == checkpoint_id)
        connection.execute(this.values(complete=True))
    prune(database, bandit_id, keep=_KEPT)


def prune(database: Database, bandit_id: int, keep: int) -> None:
    """Removes all but the newest complete checkpoints, and any that a crash left unfinished."""
    with database.read() as connection:
        kept = [checkpoint.id for checkpoint in newest_first(connection, bandit_id)[:keep]]
        others = select(checkpoints.c.id).where(
            checkpoints.c.bandit_id == bandit_id, checkpoints.c.id.not_in(kept)
        )
        doomed = connection.scalars(others).all()
    for checkpoint_id in doomed:
        while _remove_a_part(database, checkpoint_id):
            database.let_others_write()


def _remove_a_part(database: Database, checkpoint_id: int) -> bool:
    """Returns whether anything is left."""
    parts, this = checkpoint_parts.c, checkpoints.c.id == checkpoint_id
    its_parts = parts.checkpoint_id == checkpoint_id
    last_start = select(func.max(parts.start)).where(its_parts).scalar_subquery()
    with database.write() as connection:
        last_parts = delete(checkpoint_parts).where(its_parts, parts.start == last_start)
        if connection.execute(last_parts).rowcount:
            connection.execute(update(checkpoints).where(this).values(complete=False))
            return True
        connection.execute(delete(checkpoints).where(this))
        return False
