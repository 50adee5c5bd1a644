"""Nothing is forgotten until a change is noticed. Then what came before it loses weight."""

from dataclasses import dataclass, field

import numpy as np

from belated.domain.arrays import Array
from belated.learning.changes import rows_since_change, rows_to_examine, was_mistaken
from belated.learning.lessons import Lesson
from belated.learning.reward_range import RewardRange
from belated.learning.trainer import Trainer

_MATURE = 0.9  # exposure. Less would leave too much resting on the delay curve.
_PAST_BESIDE_PRESENT = 0.5  # the weight of all rows before a change, beside those after it
_MOST_KEPT = 0.5
_LEAST_CREDENCE = 1e-6


@dataclass
class Forgetting:
    changes: list[int] = field(default_factory=list)  # the first decision after each
    credences: list[float] = field(default_factory=list)  # of the decisions before each

    def credence(self, numbers: Array) -> Array:
        """A factor on the weight of each of these decisions."""
        return np.append(self.credences, 1)[np.searchsorted(self.changes, numbers, side="right")]

    def review(self, lesson: Lesson, numbers: Array, reviewed: int, trainer: Trainer) -> bool:
        """Takes a look, if one has come due since decision `reviewed`. True if credences moved.

        `numbers` are those of the decisions in the lesson's memory.
        """
        count = rows_to_examine(reviewed, lesson.decisions)
        if not (count and (model := trainer.predictor())):
            return False
        mature = np.flatnonzero(lesson.memory.exposures > _MATURE * lesson.weights)
        latest = mature[np.argsort(numbers[mature], kind="stable")][::-1][:count]
        *_, previous_change, last_change = 0, 0, *self.changes
        latest = latest[numbers[latest] >= previous_change]
        rows = lesson.memory[latest].weighted(1 / self.credence(numbers[latest]))
        after_last = int((numbers[latest] >= last_change).sum())
        reward_range = RewardRange.of(lesson)

        # Rewards that were held up look like a change, until they come.
        if was_mistaken(rows, after_last, model, reward_range):
            self._take_back()
            return True
        if since := rows_since_change(rows[:after_last], model, reward_range):
            change = int(numbers[latest[since - 1]])
            present = rows.exposures[:since].sum()
            past = lesson.memory.exposures[numbers < change].sum()
            self.discount(change, min(float(_PAST_BESIDE_PRESENT * present / past), _MOST_KEPT))
        return since > 0

    def discount(self, change: int, factor: float) -> None:
        credences = [max(factor * credence, _LEAST_CREDENCE) for credence in [*self.credences, 1]]
        merged = max(credences.count(_LEAST_CREDENCE) - 1, 0)  # which keeps the lists short
        self.changes, self.credences = [*self.changes, change][merged:], credences[merged:]

    def _take_back(self) -> None:
        *older, factor = self.credences
        self.changes, self.credences = self.changes[:-1], [credence / factor for credence in older]
