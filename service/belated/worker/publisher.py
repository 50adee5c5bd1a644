"""Puts one bandit's model where API processes can get it, and then names it in the lease."""

import time
from collections.abc import Callable

from belated.snapshots.transport import Transport, new_label
from belated.store.db.database import Database
from belated.store.state import leases
from belated.store.state.bandits import Progress
from belated.store.state.leases import Lease, LeaseLost, TrainingStats

_FALLBACK_SECONDS = 2  # between two snapshots that have to go through the database


class Publisher:
    def __init__(
        self, database: Database, transport: Transport, lease: Lease, served: Progress
    ) -> None:
        self._database, self._transport, self._lease = database, transport, lease
        self.served, self.stats = served, TrainingStats()
        self._fallback_version = 0  # which needs no snapshot
        self._next_fallback = 0.0

    def publish(
        self, position: int, version: int, pack: Callable[[], bytes], *, urgent: bool
    ) -> None:
        """Unless it is `urgent`, it may be put off, which leaves `served` as it was."""
        if self._is_available(version):
            self._report(Progress(position, version, self.served.label))
        elif urgent or time.monotonic() >= self._next_fallback:
            self._deliver(position, version, pack(), keep_from=self.served.model_version)

    def replace_all(self, position: int, version: int, snapshot: bytes) -> None:
        """Publishes, and leaves no older snapshot anywhere."""
        with self._database.write() as connection:
            leases.hold(connection, self._lease)
            leases.drop_fallback(connection, self._lease.bandit_id)
        self._fallback_version = 0
        self._database.scrub(thorough=True)
        self._deliver(position, version, snapshot, keep_from=version)

    def _is_available(self, version: int) -> bool:
        if version != self.served.model_version:
            return False
        if label := self.served.label:
            return self._transport.has(self._lease.bandit_id, label)
        return version == self._fallback_version

    def _deliver(self, position: int, version: int, snapshot: bytes, keep_from: int) -> None:
        bandit_id, label = self._lease.bandit_id, new_label(version)
        if self._transport.put(bandit_id, label, snapshot, keep_from):
            try:
                self._report(Progress(position, version, label))
            except LeaseLost:
                self._transport.drop(bandit_id, label)
                raise
        else:
            self._next_fallback = time.monotonic() + _FALLBACK_SECONDS
            self._report(Progress(position, version, None), fallback=snapshot)
            self._fallback_version = version

    def _report(self, progress: Progress, fallback: bytes | None = None) -> None:
        with self._database.write() as connection:
            leases.report(connection, self._lease, progress, self.stats)
            if fallback:
                leases.save_fallback(
                    connection, self._lease.bandit_id, progress.model_version, fallback
                )
        self.served, self.stats.training_seconds = progress, 0
