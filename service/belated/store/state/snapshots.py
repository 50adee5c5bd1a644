"""Finds a bandit's newest snapshot that can be read: in the transport, or else the database."""

from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection, select

from belated.config import Config
from belated.domain.errors import Unavailable
from belated.models.snapshot import Snapshot
from belated.snapshots import open_transport
from belated.snapshots.archive import UnreadableArchive, unpack
from belated.snapshots.transport import Transport
from belated.store.db.database import Database
from belated.store.db.tables import deployment
from belated.store.state import checkpoints, damage, leases
from belated.store.state.bandits import StoredBandit
from belated.store.state.checkpoints import Checkpoint


def namespace(connection: Connection) -> str:
    return connection.execute(select(deployment.c.namespace)).scalar_one()


def transport_for(database: Database, config: Config) -> Transport:
    def read_namespace() -> str:
        with database.read() as connection:
            return namespace(connection)

    return open_transport(config, read_namespace)


class LoadedSnapshot(NamedTuple):
    snapshot: Snapshot
    size: int


class SnapshotLoader:
    def __init__(self, database: Database, transport: Transport) -> None:
        self._database, self._transport = database, transport

    def newer_than(self, version: int, bandit: StoredBandit) -> LoadedSnapshot | None:
        if found := self._in_transport(bandit):
            return found
        with self._database.read() as connection:
            fallback = leases.fallback_version(connection, bandit.id)
            saved = checkpoints.newest_first(connection, bandit.id)
        newest_saved = saved[0].model_version if saved else 0
        if (
            fallback > version
            and fallback >= newest_saved
            and (found := self._fallback(bandit.id, fallback))
        ):
            return found
        newer = (each for each in saved if each.model_version > version)
        return next(filter(None, (self._saved(bandit.id, each) for each in newer)), None)

    def _in_transport(self, bandit: StoredBandit) -> LoadedSnapshot | None:
        label = bandit.progress.label
        if not label or (data := self._transport.get(bandit.id, label)) is None:
            return None
        if not (found := self._unpack(data, bandit.id, "snapshot", bandit.progress.model_version)):
            self._transport.drop(bandit.id, label)  # so that the learner publishes it again
        return found

    def _fallback(self, bandit_id: int, version: int) -> LoadedSnapshot | None:
        with self._database.read() as connection:
            data = leases.load_fallback(connection, bandit_id)
        return self._unpack(data, bandit_id, "snapshot", version)

    def _saved(self, bandit_id: int, checkpoint: Checkpoint) -> LoadedSnapshot | None:
        with self._database.read() as connection:
            data = checkpoints.load(connection, checkpoint, "snapshot")
        return self._unpack(data, bandit_id, "checkpoint", checkpoint.id)

    def _unpack(
        self, data: bytes | None, bandit_id: int, kind: damage.Kind, key: int
    ) -> LoadedSnapshot | None:
        try:
            return None if data is None else LoadedSnapshot(unpack(Snapshot, data), len(data))
        except UnreadableArchive as error:
            with suppress(Unavailable):
                damage.record(self._database, bandit_id, kind, key, str(error))
            return None
