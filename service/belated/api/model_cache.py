"""The snapshots that this process serves: loaded on demand, and swapped as new ones appear."""

import asyncio
import logging
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from cachetools import LRUCache

from belated.archive import UnreadableArchive, unpack
from belated.domain.errors import Unavailable
from belated.models.snapshot import Snapshot
from belated.snapshots.bell import Bell
from belated.snapshots.folder import SnapshotFolder
from belated.store import checkpoints
from belated.store.database import Database

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5  # in case a ring was lost


@dataclass
class _Entry:
    snapshot: Snapshot
    size: int = 1
    checked_at: float = 0


class ModelCache:
    def __init__(self, database: Database, folder: SnapshotFolder, bell: Bell, size: int) -> None:
        self._database, self._folder, self._bell = database, folder, bell
        self._entries: LRUCache[int, _Entry] = LRUCache(size, lambda entry: min(entry.size, size))
        self._loading: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._rung = asyncio.Event()
        self._refreshes: set[asyncio.Task[None]] = set()

    async def get(self, bandit_id: int, *, latest: bool = False) -> Snapshot:
        """With `latest`, never one that the learner has already replaced."""
        entry = self._entries.get(bandit_id)
        if entry and not latest and time.monotonic() - entry.checked_at < _POLL_SECONDS:
            return entry.snapshot
        return await self._refresh(bandit_id)

    async def learned_through(self, bandit_id: int, position: int) -> Snapshot | None:
        """A model that has learned the log up to `position`; None if none appears for a while."""
        progress = self._folder.progress(bandit_id)
        if progress.position >= position:
            snapshot = await self._refresh(bandit_id)
            if snapshot.version >= progress.version:
                return snapshot
        with suppress(TimeoutError):
            await asyncio.wait_for(self._rung.wait(), _POLL_SECONDS)
        return None

    def answer_bell(self) -> None:
        """Wakes the waiting syncs, and loads new snapshots before any request needs them."""
        for bandit_id in self._bell.heard():
            if bandit_id in self._entries and not self._loading[bandit_id].locked():
                task = asyncio.create_task(self._preload(bandit_id))
                self._refreshes.add(task)
                task.add_done_callback(self._refreshes.discard)
        self._rung.set()
        self._rung = asyncio.Event()

    def remove(self, bandit_id: int) -> None:
        self._entries.pop(bandit_id, None)
        self._loading.pop(bandit_id, None)
        self._folder.remove(bandit_id)

    async def _preload(self, bandit_id: int) -> None:
        with suppress(Unavailable):
            await self._refresh(bandit_id)

    async def _refresh(self, bandit_id: int) -> Snapshot:
        if entry := self._entries.get(bandit_id):
            entry.checked_at = time.monotonic()  # other requests go on with it meanwhile
        async with self._loading[bandit_id]:
            entry = self._entries.get(bandit_id)
            if entry is None or entry.snapshot.version < self._folder.progress(bandit_id).version:
                loaded = await asyncio.to_thread(self._load, bandit_id)
                if entry is None or loaded.snapshot.version > entry.snapshot.version:
                    entry = self._entries[bandit_id] = loaded
            entry.checked_at = time.monotonic()
            return entry.snapshot

    def _load(self, bandit_id: int) -> _Entry:
        """The folder's snapshot, unless a checkpoint has a newer one."""
        best = _Entry(Snapshot())
        if (data := self._folder.fetch(bandit_id)) is not None:
            try:
                best = _Entry(unpack(Snapshot, data), len(data))
            except UnreadableArchive as error:
                log.warning("Discarding the snapshot of bandit %d: %s", bandit_id, error)
                self._folder.remove(bandit_id)  # so that the learner publishes it again
        with self._database.read() as connection:
            for checkpoint in checkpoints.newest_first(connection, bandit_id):
                if checkpoint.model_version > best.snapshot.version:
                    data = checkpoints.load(connection, checkpoint, "snapshot")
                    try:
                        best = _Entry(unpack(Snapshot, data), len(data))
                    except UnreadableArchive as error:
                        log.warning("Skipping checkpoint %d: %s", checkpoint.id, error)
        return best
