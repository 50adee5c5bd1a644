"""Gives a turn to each of this learner's bandits that has news."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from queue import Empty, SimpleQueue

import structlog

from belated.config import Config
from belated.domain.errors import Unavailable
from belated.snapshots import open_transport
from belated.store.db.database import connect
from belated.store.state import bandits, leases
from belated.worker.follower import Follower, Surroundings
from belated.worker.janitor import Janitor
from belated.worker.lifts import LiftKeeper
from belated.worker.membership import Membership
from belated.worker.roster import Roster

log = structlog.get_logger(__name__)

_POLL_SECONDS = 0.2
_LONGEST_SWEEP_PAUSE_SECONDS = 60


class Worker:
    def __init__(self, config: Config, name: str) -> None:
        self._database = connect(config.data_dir, config.database_url)
        self._transport = open_transport(config)
        self._around = Surroundings(self._database, self._transport, config.max_lag_seconds)
        self._membership = Membership(self._database, config, name)
        self._roster = Roster(config)
        self._sweep_pause = min(config.checkpoint_seconds, _LONGEST_SWEEP_PAUSE_SECONDS)
        self._settled_among: list[int] = []
        self._rings: SimpleQueue[int] = SimpleQueue()
        self._stopping = False

    def stop(self) -> None:
        self._stopping = True

    def run(self) -> None:
        self._membership.beat()
        with (
            closing(self._database),
            self._transport.listening("learner", self._rings.put),
            self._chores(),
        ):
            while not self._stopping:
                self._membership.note_progress()
                behind = False
                with suppress(Unavailable):
                    self._hand_over()
                    behind = self._go_round()
                with suppress(Empty):
                    self._rings.put(self._rings.get(not behind, _POLL_SECONDS))
            with suppress(Unavailable):
                for bandit_id in reversed(self._roster.ids()):
                    self._roster.dismiss(bandit_id)

    def _go_round(self) -> bool:
        """Returns whether any bandit needs another turn at once."""
        self._rung()  # The query finds those too.
        with self._database.read() as connection:
            heads = leases.unsaved_heads(connection)
        behind = False
        for bandit_id, head in heads.items():
            follower = self._roster.follower(bandit_id)
            if follower is None or follower.position < head:
                # A sync is waiting for each that was rung for.
                for each in dict.fromkeys([*self._rung(), bandit_id]):
                    behind |= self._take_turn(each)
        for bandit_id in self._roster.ids():
            if not self._stopping:
                self._roster.tend(bandit_id)
        return behind

    def _take_turn(self, bandit_id: int) -> bool:
        is_mine = self._membership.is_mine(bandit_id)
        if self._stopping or not is_mine or self._roster.is_resting(bandit_id):
            return False
        behind = False
        with self._roster.isolating(bandit_id):
            behind = self._advance(bandit_id)
        self._roster.tend(bandit_id)
        self._membership.note_progress()
        return behind

    def _advance(self, bandit_id: int) -> bool:
        has_room = self._roster.make_room(sparing=bandit_id)
        follower = self._roster.follower(bandit_id)
        if follower is None and not has_room:
            return False
        with self._database.read() as connection:
            bandit = bandits.find_by_id(connection, bandit_id)
        if bandit is None or bandit.paused:
            return False
        if follower is None or follower.model_since != bandit.model_since:
            follower = Follower.take_over(self._around, bandit_id, self._membership.id)
            if follower is None:
                return False
            self._roster.admit(bandit_id, follower)
            return self._advance(bandit_id)
        began = time.monotonic()
        follower.advance(bandit)
        self._roster.note_turn(bandit_id, began)
        return follower.position < bandit.head

    def _hand_over(self) -> None:
        """Lets go of the bandits that have become another learner's."""
        if (members := self._membership.members) == self._settled_among:
            return
        with self._database.read() as connection:
            held = {
                each.bandit_id: each for each in leases.held_by(connection, self._membership.id)
            }
        for bandit_id in {*self._roster.ids(), *held}:
            if not self._membership.is_mine(bandit_id):
                if self._roster.follower(bandit_id):
                    self._roster.dismiss(bandit_id)
                if bandit_id in held:
                    with suppress(leases.LeaseLost), self._database.write() as connection:
                        leases.release(connection, held[bandit_id])
        self._settled_among = members

    def _rung(self) -> list[int]:
        return [self._rings.get() for _ in range(self._rings.qsize())]

    @contextmanager
    def _chores(self) -> Iterator[None]:
        """Each has a thread, so that a long turn is not taken for death."""
        ended = threading.Event()
        janitor = Janitor(self._database, self._membership.is_mine, ended)
        chores = [
            (self._membership.beat, self._membership.pause),
            (janitor.sweep, self._sweep_pause),
            (LiftKeeper(self._database, self._membership.is_mine).renew, self._sweep_pause),
        ]
        threads = [threading.Thread(target=_repeat, args=(*chore, ended)) for chore in chores]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            ended.set()
            for thread in threads:
                thread.join()
            self._membership.leave()


def _repeat(chore: Callable[[], None], pause: float, ended: threading.Event) -> None:
    while not ended.wait(pause):
        try:
            chore()
        except Exception:
            log.exception("chore_failed", chore=chore.__name__)
