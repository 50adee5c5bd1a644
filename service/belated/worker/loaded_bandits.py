"""The bandits that a learner holds in memory: when each is checkpointed, and which must go."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import structlog

from belated.config import Config
from belated.domain.errors import Unavailable
from belated.store.state.leases import LeaseLost
from belated.worker.bandit_learner import BanditLearner

log = structlog.get_logger(__name__)

_RETRY_SECONDS = 5
_IDLE_SECONDS = 600  # after which a bandit is left to its checkpoint, to free its memory
_CHECKPOINT_SHARE_OF_ONE, _CHECKPOINT_SHARE_OF_ALL = 0.05, 0.15  # of the learner's time, at most
_CHECKPOINT_SHARE_OF_WORK = 0.1  # on top of that, so that a busy bandit has little to learn again


@dataclass
class _Entry:
    learner: BanditLearner
    last_checkpoint: float
    last_turn: float
    size: int = 0
    checkpoint_cost: float = 0
    unsaved_work: float = 0  # in seconds, as the cost is


class LoadedBandits:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._entries: dict[int, _Entry] = {}  # the least recently used first
        self._retry_at: dict[int, float] = {}

    def ids(self) -> list[int]:
        return list(self._entries)

    def get(self, bandit_id: int) -> BanditLearner | None:
        return entry.learner if (entry := self._entries.get(bandit_id)) else None

    def is_backing_off(self, bandit_id: int) -> bool:
        return time.monotonic() < self._retry_at.get(bandit_id, 0)

    def add(self, bandit_id: int, learner: BanditLearner) -> None:
        now = time.monotonic()
        self._entries[bandit_id] = _Entry(learner, now, now)

    def record_turn(self, bandit_id: int, began: float) -> None:
        entry = self._entries[bandit_id] = self._entries.pop(bandit_id)
        entry.last_turn, entry.size = time.monotonic(), entry.learner.footprint()
        entry.unsaved_work += entry.last_turn - began

    def flush(self, bandit_id: int) -> None:
        """Publishes and checkpoints whatever is due, and unloads a bandit that is idle."""
        if entry := self._entries.get(bandit_id):
            with self.isolating_failures(bandit_id):
                entry.learner.publish()
                if time.monotonic() - entry.last_turn > _IDLE_SECONDS:
                    self.unload(bandit_id)
                elif self._is_due(entry):
                    self._checkpoint(entry)

    def make_room(self, keeping: int) -> bool:
        """Returns whether the bandits now fit. One that is catching up would lose its work."""
        size = sum(entry.size for entry in self._entries.values())
        excess = size - self._config.learner_memory_bytes
        for bandit_id, entry in list(self._entries.items()) if excess > 0 else ():
            if excess > 0 and bandit_id != keeping and not entry.learner.is_catching_up:
                self.unload(bandit_id)
                excess -= entry.size
        return excess <= 0

    def unload(self, bandit_id: int) -> None:
        with self.isolating_failures(bandit_id):
            self._checkpoint(self._entries[bandit_id])
            del self._entries[bandit_id]

    @contextmanager
    def isolating_failures(self, bandit_id: int) -> Iterator[None]:
        """Keeps one bandit's failure from the others. An outage is everyone's, and passes."""
        try:
            yield
        except Unavailable:
            raise
        except LeaseLost:
            log.info("lease_lost", bandit_id=bandit_id)
            self._entries.pop(bandit_id, None)
        except Exception:
            log.exception("learning_failed", bandit_id=bandit_id)
            self._entries.pop(bandit_id, None)
            self._retry_at[bandit_id] = time.monotonic() + _RETRY_SECONDS

    def _is_due(self, entry: _Entry) -> bool:
        age, cost = time.monotonic() - entry.last_checkpoint, entry.checkpoint_cost
        if age < max(self._config.checkpoint_seconds, cost / _CHECKPOINT_SHARE_OF_ONE):
            return False
        even_share = age * _CHECKPOINT_SHARE_OF_ALL / len(self._entries)
        return cost <= even_share + entry.unsaved_work * _CHECKPOINT_SHARE_OF_WORK

    def _checkpoint(self, entry: _Entry) -> None:
        if entry.learner.unsaved:
            entry.last_checkpoint = time.monotonic()  # even if it fails
            entry.learner.checkpoint()
            entry.checkpoint_cost, entry.unsaved_work = time.monotonic() - entry.last_checkpoint, 0
