"""The learner processes that are alive, as far as anyone knows."""

import time

from sqlalchemy import Connection, delete, func, insert, select, update

from belated.store.db.tables import learners


def join(connection: Connection, name: str, *, replacing: bool) -> int:
    """With `replacing`, a namesake is taken to be this learner before it crashed."""
    if replacing:
        connection.execute(delete(learners).filter_by(name=name))
    new = insert(learners).returning(learners.c.id)
    return connection.execute(new, {"name": name, "seen_at": time.time()}).scalar_one()


def heartbeat(connection: Connection, learner_id: int) -> bool:
    """Returns whether it is still a member."""
    this = update(learners).filter_by(id=learner_id)
    counted = this.values(beat=learners.c.beat + 1, seen_at=time.time())
    return connection.execute(counted).rowcount > 0


def heartbeats(connection: Connection) -> dict[int, int]:
    return {row.id: row.beat for row in connection.execute(select(learners))}


def count_alive(connection: Connection, lease_seconds: float) -> int:
    """Nobody evicts the last learner to die, so its row says nothing."""
    recently = learners.c.seen_at > time.time() - 2 * lease_seconds
    return connection.execute(select(func.count()).where(recently)).scalar_one()


def evict(connection: Connection, learner_id: int, last_beat: int) -> None:
    """Frees its leases, unless it has sent a heartbeat since."""
    connection.execute(delete(learners).filter_by(id=learner_id, beat=last_beat))


def leave(connection: Connection, learner_id: int) -> None:
    connection.execute(delete(learners).filter_by(id=learner_id))
