"""The bandits that a learner holds in memory: when each is checkpointed, and which must go."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import structlog

from belated.config import Config
from belated.domain.errors import Unavailable
from belated.store.state.leases import LeaseLost
from belated.worker.follower import Follower

log = structlog.get_logger(__name__)

_RETRY_SECONDS = 5
_IDLE_SECONDS = 600  # after which a bandit is left to its checkpoint, to free its memory
_CHECKPOINT_SHARE_OF_ONE, _CHECKPOINT_SHARE_OF_ALL = 0.05, 0.15  # of the learner's time, at most
_CHECKPOINT_SHARE_OF_WORK = 0.1  # on top of that, so that a busy bandit has little to learn again


@dataclass
class _Seat:
    follower: Follower
    last_checkpoint: float
    last_turn: float
    size: int = 0
    checkpoint_cost: float = 0
    unsaved_work: float = 0  # in seconds, as the cost is


class Roster:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._seats: dict[int, _Seat] = {}  # the least recently used first
        self._retry_at: dict[int, float] = {}

    def ids(self) -> list[int]:
        return list(self._seats)

    def follower(self, bandit_id: int) -> Follower | None:
        return seat.follower if (seat := self._seats.get(bandit_id)) else None

    def is_resting(self, bandit_id: int) -> bool:
        return time.monotonic() < self._retry_at.get(bandit_id, 0)

    def admit(self, bandit_id: int, follower: Follower) -> None:
        now = time.monotonic()
        self._seats[bandit_id] = _Seat(follower, now, now)

    def note_turn(self, bandit_id: int, began: float) -> None:
        seat = self._seats[bandit_id] = self._seats.pop(bandit_id)
        seat.last_turn, seat.size = time.monotonic(), seat.follower.footprint()
        seat.unsaved_work += seat.last_turn - began

    def tend(self, bandit_id: int) -> None:
        """Publishes and checkpoints whatever is due, and lets go of a bandit that is idle."""
        if seat := self._seats.get(bandit_id):
            with self.isolating(bandit_id):
                seat.follower.publish()
                if time.monotonic() - seat.last_turn > _IDLE_SECONDS:
                    self.dismiss(bandit_id)
                elif self._is_due(seat):
                    self._checkpoint(seat)

    def make_room(self, sparing: int) -> bool:
        """Returns whether the bandits now fit. One that is held back would lose its work."""
        excess = sum(seat.size for seat in self._seats.values()) - self._config.learner_memory_bytes
        if excess > 0:
            for bandit_id, seat in list(self._seats.items()):
                if excess > 0 and bandit_id != sparing and not seat.follower.is_held_back:
                    self.dismiss(bandit_id)
                    excess -= seat.size
        return excess <= 0

    def dismiss(self, bandit_id: int) -> None:
        with self.isolating(bandit_id):
            self._checkpoint(self._seats[bandit_id])
            del self._seats[bandit_id]

    @contextmanager
    def isolating(self, bandit_id: int) -> Iterator[None]:
        """Keeps one bandit's failure from the others. An outage is everyone's, and passes."""
        try:
            yield
        except Unavailable:
            raise
        except LeaseLost:
            log.info("lease_lost", bandit_id=bandit_id)
            self._seats.pop(bandit_id, None)
        except Exception:
            log.exception("learning_failed", bandit_id=bandit_id)
            self._seats.pop(bandit_id, None)
            self._retry_at[bandit_id] = time.monotonic() + _RETRY_SECONDS

    def _is_due(self, seat: _Seat) -> bool:
        age, cost = time.monotonic() - seat.last_checkpoint, seat.checkpoint_cost
        if age < max(self._config.checkpoint_seconds, cost / _CHECKPOINT_SHARE_OF_ONE):
            return False
        even_share = age * _CHECKPOINT_SHARE_OF_ALL / len(self._seats)
        return cost <= even_share + seat.unsaved_work * _CHECKPOINT_SHARE_OF_WORK

    def _checkpoint(self, seat: _Seat) -> None:
        if seat.follower.unsaved:
            seat.last_checkpoint = time.monotonic()  # even if it fails
            seat.follower.checkpoint()
            seat.checkpoint_cost, seat.unsaved_work = time.monotonic() - seat.last_checkpoint, 0
