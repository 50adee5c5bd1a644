"""Learns one bandit from its log, publishes its models and writes its checkpoints.

A model's version is the log position that it was trained at. A checkpoint holds its position
too, so whatever a crash interrupts, each event is in the restored state or is read again, never
both.
"""

import time
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import structlog

from belated.domain.decisions import canonical_json
from belated.domain.events import Decided, Erased, Event, Rewarded, Synced
from belated.learning.learners import AnyLearner, start_learner, take_snapshot
from belated.learning.metrics.group import MetricsLearner
from belated.learning.metrics.report import report
from belated.snapshots.archive import UnreadableArchive, footprint, pack, unpack
from belated.snapshots.transport import Transport
from belated.store.db.database import Database
from belated.store.log import events, recount
from belated.store.log.left_out import PeriodFilter
from belated.store.state import bandits, checkpoints, damage, leases
from belated.store.state.bandits import StoredBandit
from belated.store.state.leases import Lease
from belated.worker.publisher import Publisher
from belated.worker.sampling import Sample, SamplingControl

log = structlog.get_logger(__name__)

_READING_SECONDS = 0.2  # in one turn. Learning what was read takes a few times as long.
_MAX_READING_SECONDS = 1.6
# New rewards wait during a slow update, so under heavy traffic those get only a share of the time.
_SLOW_SECONDS, _SHARE_OF_SLOW_UPDATES = 0.5, 0.05
_BYTES_OF_THE_REST = 2**19  # vocabularies and the like
_BYTES_OF_A_ROW = 300  # beside its features: strings, and their places in lists and dicts


@dataclass
class LearnerState:
    """What a checkpoint holds."""

    archive_kind: ClassVar[str] = "learner"

    position: int
    version: int
    learner: AnyLearner | None
    sample: Sample = field(default_factory=Sample)


@dataclass(frozen=True)
class WorkerContext:
    database: Database
    transport: Transport
    max_lag: float


class BanditLearner:
    def __init__(self, context: WorkerContext, lease: Lease, bandit: StoredBandit) -> None:
        self._database, self._transport = context.database, context.transport
        self.lease, self.model_since = lease, bandit.model_since
        self._publisher = Publisher(self._database, self._transport, lease, bandit.progress)
        self._periods = PeriodFilter(bandit.id, bandit.settings, bandit.left_out)
        self._sampling = SamplingControl(context.max_lag)
        fresh = LearnerState(0, bandit.model_since, start_learner(bandit.settings))
        self._state = self._restore() or fresh
        self._saved_position = 0
        # A rebuild first judges the rewards that were logged before it by the present window.
        self._recounted = 0 if self._state is fresh else self.model_since
        self._learned_position = self._state.position
        self._sync_is_waiting = False
        self._defer_until = 0.0
        self._erased_at, self._has_catalog = bandit.erased_at, bool(bandit.settings.catalog)

        # The old model keeps serving until this one has caught up with it.
        if bandit.settings.replay:
            # Learning the same syncs again gives the same models, so they keep their versions.
            self._lowest_version = bandit.model_since
            self._publish_from = max(bandit.model_since, bandit.progress.position)
        else:
            # The learner before may have used any position up to the takeover as a version.
            self._lowest_version = self._publish_from = bandit.head

    @classmethod
    def take_over(cls, context: WorkerContext, bandit_id: int, learner_id: int) -> Self | None:
        """None while the bandit is another learner's, or paused."""
        taken = _acquire(context.database, bandit_id, learner_id, paused=False)
        return cls(context, *taken) if taken else None

    @classmethod
    def erase_while_paused(cls, context: WorkerContext, bandit_id: int, learner_id: int) -> None:
        """Makes the served model again without the erased subjects. It learns nothing newer."""
        if not (taken := _acquire(context.database, bandit_id, learner_id, paused=True)):
            return
        lease, bandit = taken
        if bandit.progress.position < bandit.model_since:  # A rebuild had not yet replaced it.
            bandit = replace(bandit, model_since=0)
        self = cls(context, lease, bandit)
        state = self._state
        while state.position < bandit.progress.position:
            self._read(replace(bandit, head=bandit.progress.position))
        with self._database.read() as connection:
            erasures = events.erasures(connection, bandit.id, state.position)
        if state.learner:
            for erasure in erasures:
                state.learner.observe(erasure)
            state.learner.update()
        state.version = bandit.head
        self._replace_all_copies()

    @property
    def position(self) -> int:
        return self._learned_position

    @property
    def is_catching_up(self) -> bool:
        return self.position < self._publish_from

    @property
    def unsaved(self) -> bool:
        """Whether there is progress to checkpoint. A model that is still catching up is not."""
        is_between_turns = self.position == self._state.position
        return is_between_turns and not self.is_catching_up and self.position > self._saved_position

    def footprint(self) -> int:
        """Roughly the bytes that this takes in memory."""
        if not (learner := self._state.learner):
            return _BYTES_OF_THE_REST
        parts = learner.parts if isinstance(learner, MetricsLearner) else [learner]
        rows = sum(it.memory.feature_bytes + _BYTES_OF_A_ROW * len(it.memory) for it in parts)
        return _BYTES_OF_THE_REST + rows + footprint(learner)

    def advance(self, bandit: StoredBandit) -> None:
        """Reads towards `bandit.head` for one turn, and learns what it read."""
        self._erased_at, self._has_catalog = bandit.erased_at, bool(bandit.settings.catalog)
        if isinstance(learner := self._state.learner, MetricsLearner):
            learner.set_goals(bandit.settings)
        deadline = time.monotonic() + _READING_SECONDS
        while self._recounted < self.model_since:
            self._recounted = recount.recount_a_step(self._database, bandit, self._recounted)
            if time.monotonic() > deadline:
                return
        self._read(bandit)
        if not bandit.settings.replay:
            is_behind = self._state.position < self._publish_from  # so nothing is published yet
            self._learn(may_defer=is_behind or not self._sync_is_waiting)
            self._adjust_sampling(bandit)
        self._learned_position = self._state.position

    def publish(self, *, urgent: bool = False) -> None:
        state, served = self._state, self._publisher.served
        if self.is_catching_up or self.position != state.position:
            return
        if isinstance(state.learner, MetricsLearner) and not self._publisher.stats.metrics:
            self._publisher.stats.metrics = canonical_json(report(state.learner))
        if state.version < served.model_version:  # as after a rollback
            state.version = max(state.position, served.model_version + 1)
        if served.position < self._erased_at <= state.position:
            self._replace_all_copies()
        elif (state.position, state.version) != (served.position, served.model_version):
            urgent |= self._sync_is_waiting
            self._publisher.publish(state.position, state.version, self._snapshot, urgent=urgent)
        if self._sync_is_waiting:
            self._sync_is_waiting = False
            self._transport.notify("api", self.lease.bandit_id)

    def checkpoint(self) -> None:
        self.publish(urgent=True)
        if self.unsaved:
            self._save()

    def _replace_all_copies(self) -> None:
        """Older copies go first, so that a sync after an erasure means that they are gone."""
        self._save()
        self._publisher.replace_all(self._state.position, self._state.version, self._snapshot())

    def _save(self) -> None:
        state = self._state
        contents: dict[checkpoints.Content, bytes] = {
            "snapshot": self._snapshot(),
            "learner": pack(state),
        }
        checkpoints.save(
            self._database, self.lease, state.position, state.version, contents, self._erased_at
        )
        self._saved_position = state.position

    def _read(self, bandit: StoredBandit) -> None:
        state, deadline = self._state, None
        # The time that a sample saves goes to reading. Among many bandits, it would go to others.
        seconds = min(_READING_SECONDS * 2 ** state.sample.halvings[-1], _MAX_READING_SECONDS)
        with (
            self._database.read() as connection,
            closing(events.read(connection, bandit, state.position, bandit.head)) as entries,
        ):
            for position, its_events in entries:
                # From the first row on, or waiting for a distant database would use the turn up.
                deadline = deadline or time.monotonic() + seconds
                if its_events is None:
                    damage.record(self._database, bandit.id, "log_row", position, "it is malformed")
                # This can query, and an outage must not leave the row passed but unlearned.
                kept = [self._periods.apply(connection, position, it) for it in its_events or ()]
                state.position = position
                for event in filter(None, kept):
                    self._observe(event, bandit)
                if time.monotonic() > deadline:
                    return
            state.position = bandit.head

    def _observe(self, event: Event, bandit: StoredBandit) -> None:
        if self._state.learner and self._is_sampled(event):
            self._state.learner.observe(event)
        self._sync_is_waiting |= isinstance(event, Synced)
        if bandit.settings.replay and isinstance(event, Synced | Erased):
            self._learn()

    def _is_sampled(self, event: Event) -> bool:
        if not isinstance(event, Decided | Rewarded):
            return True
        decision = event if isinstance(event, Decided) else event.decision
        return self._state.sample.takes(decision.number)

    def _learn(self, may_defer: bool = False) -> None:
        state, stats, began = self._state, self._publisher.stats, time.monotonic()
        defer_refits = may_defer and began < self._defer_until
        if state.learner and state.learner.update(defer_refits=defer_refits):
            state.version = max(state.position, self._lowest_version)
            stats.prediction_error, stats.metrics = state.learner.prediction_error(), None
        took = time.monotonic() - began
        stats.training_seconds += took
        if took > _SLOW_SECONDS and not defer_refits:
            self._defer_until = began + took / _SHARE_OF_SLOW_UPDATES

    def _adjust_sampling(self, bandit: StoredBandit) -> None:
        sample = self._state.sample
        before = sample.halvings[-1]
        after = self._sampling.halvings(before, time.monotonic(), self._state.position, bandit.head)
        self._publisher.stats.sample_share = 0.5**after
        if after != before:
            log.warning("learning_from_a_sample", bandit=bandit.name, share=0.5**after)
            sample.continue_with(after)

    def _snapshot(self) -> bytes:
        return pack(take_snapshot(self._state.learner, self._state.version, self._has_catalog))

    def _restore(self) -> LearnerState | None:
        bandit_id = self.lease.bandit_id
        with self._database.read() as connection:
            newest_first = checkpoints.newest_first(connection, bandit_id)
        for checkpoint in newest_first:
            if checkpoint.position >= self.model_since:
                with self._database.read() as connection:
                    data = checkpoints.load(connection, checkpoint, "learner")
                try:
                    return unpack(LearnerState, data or b"")
                except UnreadableArchive as error:
                    damage.record(
                        self._database, bandit_id, "checkpoint", checkpoint.id, str(error)
                    )
        return None


def _acquire(
    database: Database, bandit_id: int, learner_id: int, *, paused: bool
) -> tuple[Lease, StoredBandit] | None:
    with database.write() as connection:
        bandit = bandits.lock(connection, [bandit_id]).get(bandit_id)
        if not bandit or bandit.paused != paused:
            return None
        if not (lease := leases.acquire(connection, bandit_id, learner_id)):
            return None
        if paused or not bandit.settings.replay:
            bandits.append_marker(connection, bandit_id, "takeover")
        return lease, bandits.get(connection, bandit.name)
