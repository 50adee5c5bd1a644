"""Gives each bandit that has news a turn, and keeps one's failure from the others."""

import logging
import select
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import filelock

from belated.config import Config
from belated.snapshots.bell import Bell
from belated.snapshots.folder import SnapshotFolder
from belated.store import bandits, checkpoints
from belated.store.database import Database
from belated.worker.follower import Follower

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_RETRY_SECONDS = 5
_IDLE_SECONDS = 600  # after which a bandit is left to its checkpoint, to free its memory
_CHECKPOINT_SHARE = 0.05  # of the learner's time, at most


@dataclass
class _Active:
    follower: Follower
    last_turn: float
    next_checkpoint: float


class Worker:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._database = Database(config.data_dir)
        self._folder = SnapshotFolder(config.data_dir)
        self._active: dict[int, _Active] = {}
        self._positions: dict[int, int] = {}
        self._retry_at: dict[int, float] = {}
        self._stopping = False

    def stop(self) -> None:
        self._stopping = True

    def run(self) -> None:
        data_dir = self._config.data_dir
        # A learner whose server was killed may still be writing its last checkpoints.
        with (
            filelock.FileLock(data_dir / "learner.lock"),
            closing(Bell(data_dir, "learner")) as bell,
        ):
            with self._database.read() as connection:
                saved = checkpoints.latest(connection)
            self._positions = {bandit_id: each.position for bandit_id, each in saved.items()}
            while not self._stopping:
                behind = self._take_turns(bell)
                self._tend()
                ready, _, _ = select.select(
                    [bell, sys.stdin], [], [], 0 if behind else _POLL_SECONDS
                )
                self._stopping |= sys.stdin in ready
                bell.heard()
            for bandit_id in list(self._active):
                self._checkpoint(bandit_id)
        self._database.close()

    def _take_turns(self, bell: Bell) -> bool:
        """Returns whether any bandit needs another turn at once."""
        with self._database.read() as connection:
            heads = bandits.heads(connection)
        for deleted in self._positions.keys() - heads.keys():
            self._forget(deleted)

        behind = False
        for bandit_id, head in heads.items():
            has_news = head > self._positions.get(bandit_id, 0)
            if has_news and time.monotonic() >= self._retry_at.get(bandit_id, 0):
                with self._isolated(bandit_id):
                    behind |= self._take_turn(bandit_id)
                    bell.ring("api", bandit_id)
        return behind

    def _take_turn(self, bandit_id: int) -> bool:
        with self._database.read() as connection:
            bandit = bandits.find_by_id(connection, bandit_id)
        if bandit is None:
            return False
        now, active = time.monotonic(), self._active.get(bandit_id)
        opening = active is None or active.follower.model_since != bandit.model_since
        if active is None or opening:
            follower = Follower(self._database, self._folder, bandit)
            active = _Active(follower, now, now + self._config.checkpoint_seconds)
            self._active[bandit_id] = active
        active.follower.advance(bandit)
        active.last_turn = now
        self._positions[bandit_id] = active.follower.position
        return opening or active.follower.position < bandit.head

    def _tend(self) -> None:
        """Writes the checkpoint that is most overdue, and lets go of idle bandits."""
        now = time.monotonic()
        due = {
            bandit_id: active.next_checkpoint
            for bandit_id, active in self._active.items()
            if active.follower.unsaved and active.next_checkpoint <= now
        }
        if due:
            self._checkpoint(min(due, key=due.__getitem__))
        for bandit_id, active in list(self._active.items()):
            if now - active.last_turn > _IDLE_SECONDS and not active.follower.unsaved:
                del self._active[bandit_id]

    def _checkpoint(self, bandit_id: int) -> None:
        active, began = self._active[bandit_id], time.monotonic()
        if active.follower.unsaved:
            try:
                active.follower.checkpoint()
            except Exception:
                log.exception("Could not checkpoint bandit %d; learning goes on", bandit_id)
            pause = (time.monotonic() - began) / _CHECKPOINT_SHARE
            active.next_checkpoint = time.monotonic() + max(pause, self._config.checkpoint_seconds)

    def _forget(self, bandit_id: int) -> None:
        """Removes what this process may have written while the bandit was being deleted."""
        for table in (self._active, self._positions, self._retry_at):
            table.pop(bandit_id, None)
        self._folder.remove(bandit_id)
        checkpoints.prune(self._database, bandit_id, keep=0)

    @contextmanager
    def _isolated(self, bandit_id: int) -> Iterator[None]:
        try:
            yield
        except Exception:
            log.exception("Bandit %d failed, and will restart from its checkpoint", bandit_id)
            self._active.pop(bandit_id, None)
            self._positions[bandit_id] = 0
            self._retry_at[bandit_id] = time.monotonic() + _RETRY_SECONDS
