"""One bandit's learning. It has no clock: time is whatever the log has reached."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from belated.domain.arrays import Array
from belated.domain.events import Completed, Decided, Erased, Event, Rewarded, Synced
from belated.domain.policies import LearningPolicy, Uniform
from belated.domain.settings import Settings
from belated.learning.evidence import Times, weigh
from belated.learning.forgetting import Forgetting
from belated.learning.layout import Layout
from belated.learning.lessons import Lesson, Relayout, Rows
from belated.learning.memory import Memory, Thinning
from belated.learning.numerics import reproducibly
from belated.learning.trainers import AnyTrainer, new_trainer
from belated.models.reward_scale import RewardScale
from belated.models.snapshot import Scorer

_EXPOSURE_STEP = 0.01  # A row is news to the trainer once its exposure has moved this far.
_ROWS_TO_JUDGE = 2000
_CLOCK_TOLERANCE_SECONDS = 60  # Hosts differ a little, and requests overtake each other.

# For each row of memory, `taught` has the exposure and the reward that the trainer last heard of,
# and the highest exposure that it ever did.
_E, _Y, _PEAK = range(3)


def _nothing_taught() -> Array:
    return np.zeros((3, 0))


@dataclass
class Learner:
    """The same calls in the same order give the same model, even across a checkpoint."""

    policy: Annotated[LearningPolicy, Field(discriminator="name")]
    window: float
    memory: Memory
    trainer: AnyTrainer
    replay: bool  # whether events may come in any order of time
    forgetting: Forgetting = field(default_factory=Forgetting)
    layout: Layout | None = None
    scale: RewardScale | None = None
    taught: Array = field(default_factory=_nothing_taught)
    now: float = 0
    complete_through: float | None = None
    began: float | None = None  # the time of the first decision
    provisional: bool = True  # until its window has closed
    new_rewards: int = 0  # since the last lesson
    decisions_taught: int = 0
    rows_taught: int = 0
    exposure_taught: float = 0

    @classmethod
    def start(cls, settings: Settings) -> Self | None:
        """None for a policy that learns nothing."""
        if isinstance(policy := settings.policy, Uniform):
            return None
        memory = Memory(policy.memory_rows, settings.seed, settings.missing_reward)
        trainer = new_trainer(policy, settings.seed or 0)
        return cls(policy, settings.reward_window_seconds, memory, trainer, settings.replay)

    def observe(self, event: Event) -> None:
        match event:
            case Decided(time=time):
                self._tell_time(time, event.imported)
                if not event.settled:
                    self.began = time if self.began is None else min(self.began, time)
                self._follow(self.memory.add_decision(event))
            case Rewarded(decision, time, total, first, occurred_at):
                self._tell_time(time, decision.imported)
                if total is not None:
                    self._follow(self.memory.add_reward(decision, time, total, first, occurred_at))
                    self.new_rewards += 1
            case Synced(time) if time is not None:
                self._tell_time(time)
            case Completed(through):
                self.complete_through = max(self.complete_through or 0, through)
            case Erased(numbers):
                self.memory.erase(numbers)
                self.taught = _nothing_taught()
                if self.layout:
                    self.layout.expire()

    @reproducibly()
    def update(self, *, hurried: bool = False) -> bool:
        """Trains on what has been observed. Unless this returns True, `scorer` is as it was.

        If `hurried`, it takes in the news, and leaves fits to all of memory for a later update.
        """
        hurried &= self.policy.can_hurry
        weights = self.memory.weights * self.forgetting.credence(self.memory.numbers)
        times = Times(self.now, self.complete_through, self.window)
        evidence = weigh(self.memory, weights, self.policy, times)
        if evidence is None:
            return self._start_over()
        layout, scale = self._refit_if_stale(evidence.scale, hurried)

        self.taught = np.pad(self.taught, ((0, 0), (0, len(weights) - self.taught.shape[1])))
        change = evidence.amounts - self.taught[:_PEAK]
        changed = (np.abs(change[_E]) > _EXPOSURE_STEP * weights) | (change[_Y] != 0)
        decisions = self.memory.newest
        new_rounds = self.policy.counts_rounds and decisions > self.decisions_taught
        if not (new_rounds or changed.any()):
            return False
        gains = np.maximum(evidence.amounts[_E] - self.taught[_PEAK], 0)[changed]
        self.taught[:_PEAK, changed] = evidence.amounts[:, changed]
        self.taught[_PEAK, changed] += gains
        self.scale = scale
        self.provisional = (self.complete_through or self.now) < (self.began or 0) + self.window
        inputs, heads = layout.encode(self.memory)

        def rows(which: Array | slice, amounts: Array) -> Rows:
            e, y = amounts[:_PEAK, which]
            return Rows(inputs[which], heads[which], e, scale.standardise(y, e))

        lesson = Lesson(
            memory=rows(slice(None), self.taught),
            news=rows(changed, change),
            gains=gains,
            weights=weights,
            revealed=max(self.new_rewards, evidence.exposure - self.exposure_taught),
            head_count=layout.head_count,
            decisions=decisions,
            unseen=self.memory.appended - self.rows_taught,
            scale=scale,
            hurried=hurried,
        )
        self.trainer.learn(lesson)
        if self.forgetting.review(lesson, self.memory.numbers, self.decisions_taught, self.trainer):
            layout.expire()  # Every sum is to be made again, with the new weights.
        self.new_rewards, self.decisions_taught = 0, decisions
        self.rows_taught, self.exposure_taught = self.memory.appended, evidence.exposure
        return True

    @reproducibly()
    def scorer(self) -> Scorer | None:
        """A frozen copy of the model as of the last update, if anything has been learned."""
        if self.layout is None or self.scale is None:
            return None
        heads, model, rule = dict(self.layout.heads), self.trainer.model(), self.trainer.rule()
        provisional = self.provisional and self.memory.silence is not None
        return Scorer(self.layout.encoder, heads, model, rule, self.scale, provisional)

    def prediction_error(self) -> float | None:
        """The root mean square error of the latest estimates served, allowing for exposure."""
        rows, estimates = self.memory.estimates()
        if not len(rows) or self.taught.shape[1] != len(self.memory):
            return None
        exposures, rewards, _ = self.taught[:, rows]
        latest = exposures[::-1].cumsum()[::-1] - exposures < _ROWS_TO_JUDGE
        squares = exposures * estimates**2 + rewards * (self.memory.rewards[rows] - 2 * estimates)
        if not (evidence := exposures[latest].sum()):
            return None
        return float(np.sqrt(max(squares[latest].sum(), 0) / evidence))

    def _follow(self, thinning: Thinning | None) -> None:
        """The rows that are left stand for those that are not, which is no news to the trainer."""
        if thinning and self.layout:
            self.layout.keep(thinning.kept)
            known = thinning.kept < self.taught.shape[1]
            self.taught = self.taught[:, thinning.kept[known]] * thinning.factors[known]

    def _tell_time(self, time: float, imported: bool = False) -> None:
        if not (self.replay or imported) and time < self.now - _CLOCK_TOLERANCE_SECONDS:
            # A clock has stepped back. Until it caught up, all new silence would look final.
            self.memory.turn_back(self.now, time)
            self.now = time
        self.now = max(self.now, time)

    def _start_over(self) -> bool:
        """For when corrections have left no evidence. Returns whether there was a model."""
        if self.scale is None:
            return False
        self.layout = self.scale = None
        self.trainer = new_trainer(self.policy, self.memory.seed or 0)
        return True

    def _refit_if_stale(self, scale: RewardScale, hurried: bool) -> tuple[Layout, RewardScale]:
        """The layout and scale to teach in. The old ones stay for as long as they will do."""
        old, old_scale = self.layout, self.scale or scale
        same_scale = old_scale.is_close_to(scale)
        if not (old and same_scale) or (old.has_expired if hurried else old.is_stale(self.memory)):
            new = Layout.fit(self.memory, self.policy.scaling, self.trainer.most_heads)
            if not (old and same_scale and old.serves_as(new)):
                self._relayout(new, scale)
                return new, scale
            old.fitted_rows = new.fitted_rows
        return old, replace(old_scale, lowest=scale.lowest, highest=scale.highest)

    def _relayout(self, layout: Layout, scale: RewardScale) -> None:
        old_scale = self.scale or scale
        stretch = float(old_scale.unit / scale.unit)
        shift = float((old_scale.centre - scale.centre) / scale.unit)
        self.trainer.relayout(
            Relayout(layout.encoder, *layout.sources(self.layout), stretch, shift)
        )
        self.layout, self.scale, self.taught = layout, scale, _nothing_taught()
        self.memory.encoded_row_bytes = 4 * layout.encoder.width + self.trainer.row_bytes()
