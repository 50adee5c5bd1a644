"""Nothing is forgotten until a change is noticed. Then what came before it loses weight."""

from dataclasses import dataclass, field

import numpy as np

from belated.domain.arrays import Array
from belated.learning.batches import RewardRange, TrainingBatch
from belated.learning.changes import rows_since_change, rows_to_examine, was_false_alarm
from belated.learning.trainer import Trainer

_MATURE = 0.9  # exposure. Less would leave too much resting on the delay curve.
_PAST_BESIDE_PRESENT = 0.5  # the weight of all rows before a change, beside those after it
_MAX_KEPT = 0.5
_MIN_FACTOR = 1e-6


@dataclass
class Forgetting:
    changes: list[int] = field(default_factory=list)  # the first decision after each
    factors: list[float] = field(default_factory=list)  # on the weights of decisions before each

    def factor_of(self, numbers: Array) -> Array:
        """A factor on the weight of each of these decisions."""
        return np.append(self.factors, 1)[self.era_of(numbers)]

    def era_of(self, numbers: Array) -> Array:
        """How many changes came before each of these decisions."""
        return np.searchsorted(self.changes, numbers, side="right")

    def review(self, batch: TrainingBatch, numbers: Array, reviewed: int, trainer: Trainer) -> bool:
        """Tests for a change, if a test is due since decision `reviewed`. True if factors moved.

        `numbers` are those of the decisions in the batch's memory.
        """
        count = rows_to_examine(reviewed, batch.decisions)
        if not (count and (model := trainer.predictor())):
            return False
        mature = np.flatnonzero(batch.memory.exposures > _MATURE * batch.weights)
        latest = mature[np.argsort(numbers[mature], kind="stable")][::-1][:count]
        *_, previous_change, last_change = 0, 0, *self.changes
        latest = latest[numbers[latest] >= previous_change]
        rows = batch.memory[latest].weighted(1 / self.factor_of(numbers[latest]))
        after_last = int((numbers[latest] >= last_change).sum())
        reward_range = RewardRange.of(batch)

        # Rewards that were held up look like a change, until they come.
        if was_false_alarm(rows, after_last, model, reward_range):
            self._undo_last_change()
            return True
        if since := rows_since_change(rows[:after_last], model, reward_range):
            change = int(numbers[latest[since - 1]])
            present = rows.exposures[:since].sum()
            past = batch.memory.exposures[numbers < change].sum()
            self.discount(change, min(float(_PAST_BESIDE_PRESENT * present / past), _MAX_KEPT))
        return since > 0

    def discount(self, change: int, factor: float) -> None:
        factors = [max(factor * each, _MIN_FACTOR) for each in [*self.factors, 1]]
        merged = max(factors.count(_MIN_FACTOR) - 1, 0)  # which keeps the lists short
        self.changes, self.factors = [*self.changes, change][merged:], factors[merged:]

    def _undo_last_change(self) -> None:
        *older, factor = self.factors
        self.changes, self.factors = self.changes[:-1], [each / factor for each in older]
