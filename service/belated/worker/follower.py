"""Follows one bandit's log: learns, publishes and checkpoints.

A model's version is the log position that it was trained at. A checkpoint holds its position
too, so whatever a crash interrupts, each event is in the restored state or is read again, never
both.
"""

import logging
import time
from contextlib import closing
from dataclasses import dataclass

from belated.archive import UnreadableArchive, pack, unpack
from belated.domain.events import Synced
from belated.learning.learner import Learner
from belated.models.snapshot import Snapshot
from belated.snapshots.folder import Progress, SnapshotFolder
from belated.store import bandits, checkpoints, events
from belated.store.bandits import StoredBandit
from belated.store.database import Database

log = logging.getLogger(__name__)

_TURN_SECONDS = 0.5  # after which the other bandits get theirs


@dataclass
class State:
    """What a checkpoint holds."""

    position: int
    version: int
    learner: Learner | None


class Follower:
    def __init__(self, database: Database, folder: SnapshotFolder, bandit: StoredBandit) -> None:
        self._database, self._folder, self._bandit_id = database, folder, bandit.id
        self.model_since = bandit.model_since
        fresh = State(0, bandit.model_since, Learner.start(bandit.settings))
        self._state = self._restore() or fresh
        self._saved_position = self._state.position
        self._published: int | None = None

        # The old model keeps serving until this follower has caught up with it.
        if bandit.settings.replay:
            # Learning the same syncs again gives the same models, so they keep their versions.
            self._lowest_version = bandit.model_since
            self._publish_from = max(bandit.model_since, folder.progress(bandit.id).position)
        else:
            # A crashed learner may have used any position so far as a version.
            with database.write() as connection:
                takeover = bandits.mark(connection, bandit.id, "takeover")
            self._lowest_version = self._publish_from = takeover

    @property
    def position(self) -> int:
        return self._state.position

    @property
    def unsaved(self) -> bool:
        """Whether there is progress to checkpoint. A model that is still held back is not."""
        return self._published is not None and self.position > self._saved_position

    def advance(self, bandit: StoredBandit) -> None:
        """Reads towards `bandit.head` for one turn."""
        state, deadline = self._state, time.monotonic() + _TURN_SECONDS
        with (
            self._database.read() as connection,
            closing(events.read(connection, bandit, state.position)) as entries,
        ):
            for state.position, event in entries:
                if event and state.learner:
                    state.learner.observe(event)
                if bandit.settings.replay and isinstance(event, Synced):
                    self._learn()
                if time.monotonic() > deadline:
                    break
        if not bandit.settings.replay:
            self._learn()

    def checkpoint(self) -> None:
        state = self._state
        checkpoints.save(
            self._database,
            self._bandit_id,
            state.position,
            state.version,
            {"snapshot": self._snapshot(), "learner": pack(state)},
        )
        self._saved_position = state.position

    def _learn(self) -> None:
        state = self._state
        if state.learner and state.learner.update():
            state.version = max(state.position, self._lowest_version)
        if state.position < self._publish_from:
            return
        if state.version != self._published or not self._folder.has(self._bandit_id):
            self._folder.publish(self._bandit_id, self._snapshot())
            self._published = state.version
        self._folder.report(self._bandit_id, Progress(state.position, state.version))

    def _snapshot(self) -> bytes:
        learner = self._state.learner
        return pack(Snapshot(self._state.version, learner.scorer() if learner else None))

    def _restore(self) -> State | None:
        with self._database.read() as connection:
            for checkpoint in checkpoints.newest_first(connection, self._bandit_id):
                if checkpoint.position >= self.model_since:
                    try:
                        return unpack(State, checkpoints.load(connection, checkpoint, "learner"))
                    except UnreadableArchive as error:
                        log.warning("Skipping checkpoint %d: %s", checkpoint.id, error)
        return None
