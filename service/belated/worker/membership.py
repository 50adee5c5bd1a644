"""Which learners are alive, and so which bandits are this one's.

Each learner counts its heartbeats in the database, and evicts any whose count has stood still for a
lease. That is judged by its own monotonic clock, so no two clocks have to agree.
"""

import time
from contextlib import suppress
from pathlib import Path

import structlog
from sqlalchemy import Connection

from belated.config import Config
from belated.domain.errors import Unavailable
from belated.store.db.database import Database
from belated.store.state import learners

log = structlog.get_logger(__name__)

_HEARTBEATS_PER_LEASE = 5
_STUCK_SECONDS = 600  # A learner that finishes no turn in this long lets others take over.


class Membership:
    def __init__(self, database: Database, config: Config, name: str) -> None:
        self._database, self._name = database, name
        self._lease_seconds, self._file = config.lease_seconds, config.heartbeat_file
        self.pause = config.lease_seconds / _HEARTBEATS_PER_LEASE
        self.id = 0
        self.members: list[int] = []
        self._last_moved: dict[int, tuple[int, float]] = {}
        self._last_heartbeat = self._last_progress = time.monotonic()

    def is_mine(self, bandit_id: int) -> bool:
        members = self.members
        return bool(members) and members[bandit_id % len(members)] == self.id

    def record_progress(self) -> None:
        self._last_progress = time.monotonic()

    def heartbeat(self) -> None:
        if time.monotonic() - self._last_progress > _STUCK_SECONDS:
            return
        with suppress(Unavailable):
            self.id, members = self._database.transact(self._heartbeat)
            if members != self.members:
                log.info("learners_changed", me=self.id, learners=members)
            self.members, self._last_heartbeat = members, time.monotonic()
            _touch(self._file)

    def leave(self) -> None:
        with suppress(Unavailable), self._database.write() as connection:
            learners.leave(connection, self.id)

    def _heartbeat(self, connection: Connection) -> tuple[int, list[int]]:
        me, now = self.id, time.monotonic()
        if not learners.heartbeat(connection, me):
            me = learners.join(connection, self._name, replacing=not me)
        if now - self._last_heartbeat > self._lease_seconds:
            self._last_moved = {}  # The database may have been out of everyone's reach.
        before, self._last_moved = self._last_moved, {}
        for learner, beat in sorted(learners.heartbeats(connection).items()):
            last_beat, since = before.get(learner, (None, now))
            if beat == last_beat and now - since > self._lease_seconds and learner != me:
                learners.evict(connection, learner, beat)
            else:
                self._last_moved[learner] = beat, since if beat == last_beat else now
        return me, list(self._last_moved)


def _touch(file: Path | None) -> None:
    try:
        if file:
            file.touch()
    except OSError as error:
        log.warning("heartbeat_file_not_written", cause=error.strerror)
