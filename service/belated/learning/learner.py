"""One bandit's learning. It has no clock: time is whatever the log has reached."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from belated.archive import Array
from belated.domain.events import Decided, Event, Rewarded
from belated.domain.policies import LearningPolicy, resolve
from belated.domain.settings import Settings
from belated.learning.exposure import exposures
from belated.learning.layout import Layout
from belated.learning.memory import Memory
from belated.learning.numerics import reproducibly
from belated.learning.rows import Lesson, Relayout, Rows
from belated.learning.trainers import Trainer, new_trainer
from belated.models.reward_scale import RewardScale, tame
from belated.models.snapshot import Scorer

_EXPOSURE_STEP = 0.01  # A row is news to the trainer once its exposure has moved this far.


@dataclass
class Learner:
    """The same calls in the same order give the same model, even across a checkpoint."""

    policy: Annotated[LearningPolicy, Field(discriminator="name")]
    window: float
    memory: Memory
    trainer: Trainer
    layout: Layout | None = None
    scale: RewardScale | None = None
    taught: Array = field(default_factory=lambda: np.zeros((2, 0)))  # each row's e and y
    now: float = 0
    began: float | None = None
    new_rewards: int = 0

    @classmethod
    def start(cls, settings: Settings) -> Self | None:
        """None for a policy that learns nothing."""
        if (policy := resolve(settings.policy)) is None:
            return None
        memory = Memory(policy.memory_rows, settings.seed, settings.missing_reward)
        trainer = new_trainer(policy, settings.seed or 0)
        return cls(policy, settings.reward_window_seconds, memory, trainer)

    def observe(self, event: Event) -> None:
        self.now = max(self.now, event.time or 0)
        if isinstance(event, Decided):
            self.began = event.time if self.began is None else min(self.began, event.time)
            self.memory.add_decision(event)
        elif isinstance(event, Rewarded) and event.total is not None:
            self.memory.add_reward(event.decision, event.time, event.total, event.first)
            self.new_rewards += 1

    @reproducibly()
    def update(self) -> bool:
        """Trains on what has been observed. Returns whether the model changed."""
        weights = self.memory.weights
        evidence, scale = self._evidence(weights)
        if scale is None:
            return self._forget()
        revealed = max(self.new_rewards, evidence[0].sum() - self.taught[0].sum())
        layout, scale = self._refit_if_stale(scale)
        inputs, heads = layout.encode(self.memory)

        self.taught = np.pad(self.taught, ((0, 0), (0, len(weights) - self.taught.shape[1])))
        change = evidence - self.taught
        changed = (np.abs(change[0]) > _EXPOSURE_STEP * weights) | (change[1] != 0)
        if not changed.any():
            return False
        self.taught[:, changed] = evidence[:, changed]

        def rows(which: Array | slice, amounts: Array) -> Rows:
            e, y = amounts[:, which]
            return Rows(inputs[which], heads[which], e, scale.standardise(y, e))

        memory, news = rows(slice(None), self.taught), rows(changed, change)
        self.trainer.learn(Lesson(memory, news, weights, revealed, layout.head_count))
        self.new_rewards = 0
        return True

    @reproducibly()
    def scorer(self) -> Scorer | None:
        """A frozen copy of the model as of the last update, if anything has been learned."""
        if self.layout is None or self.scale is None:
            return None
        heads, model = dict(self.layout.heads), self.trainer.model()
        provisional = self.memory.silence is not None and self.now < (self.began or 0) + self.window
        return Scorer(self.policy, self.layout.encoder, heads, model, self.scale, provisional)

    def _forget(self) -> bool:
        """For when corrections have left no evidence. Returns whether there was a model."""
        if self.scale is None:
            return False
        self.layout = self.scale = None
        self.trainer = new_trainer(self.policy, self.memory.seed or 0)
        return True

    def _evidence(self, weights: Array) -> tuple[Array, RewardScale | None]:
        """Each row's weighted exposure and reward, and the scale that suits them, if any does."""
        memory, paid = self.memory, self.memory.rewarded
        rewards = np.zeros(len(memory))
        if memory.silence is None:
            if len(memory):
                rewards = tame(memory.rewards, np.quantile(memory.rewards, 0.5, method="lower"))
            exposure = np.ones(len(memory))
        else:
            rewards[paid] = tame(memory.rewards[paid], 0)
            ages = self.now - memory.times
            exposure = exposures(ages, weights, np.abs(rewards), memory.delays, self.window)

        evidence = weights * np.array([exposure, rewards * (exposure > 0)])
        if not exposure.any():
            return evidence, None
        paid = paid & (exposure > 0)
        scale = RewardScale.fit(memory.silence, rewards[paid], weights[paid], evidence[0].sum())
        return evidence, scale

    def _refit_if_stale(self, scale: RewardScale) -> tuple[Layout, RewardScale]:
        old, old_scale = self.layout, self.scale or scale
        if old and not old.is_stale(self.memory) and old_scale.is_close_to(scale):
            self.scale = replace(old_scale, lowest=scale.lowest, highest=scale.highest)
            return old, self.scale
        self.layout, self.scale = Layout.fit(self.memory, self.trainer.most_heads), scale
        self.memory.encoded_row_bytes = 4 * self.layout.encoder.width
        stretch = old_scale.unit / scale.unit
        shift = (old_scale.centre - scale.centre) / scale.unit
        self.trainer.relayout(Relayout(*self.layout.sources(old), float(stretch), float(shift)))
        self.taught = np.zeros((2, 0))
        return self.layout, scale
