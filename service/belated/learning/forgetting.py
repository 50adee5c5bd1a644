"""Nothing is forgotten until a change is noticed. Then what came before it loses weight."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from belated.archive import Array
from belated.learning.changes import rows_since_change, rows_to_examine
from belated.learning.rows import Lesson
from belated.models.committee import CommitteeModel

_MATURE = 0.9  # exposure. Less would leave too much resting on the delay curve.
_PAST_BESIDE_PRESENT = 0.5  # the weight of all rows before a change, beside those after it
_LEAST_LOSS = 0.5
_LEAST_CREDENCE = 1e-6


@dataclass
class Forgetting:
    changes: list[int] = field(default_factory=list)  # the first decision after each
    credences: list[float] = field(default_factory=list)  # of the decisions before each

    def credence(self, numbers: Array) -> Array:
        """A factor on the weight of each of these decisions."""
        return np.append(self.credences, 1)[np.searchsorted(self.changes, numbers, side="right")]

    def review(
        self, lesson: Lesson, numbers: Array, reviewed: int, model: Callable[[], CommitteeModel]
    ) -> bool:
        """Looks for a change, if a look has come due since decision `reviewed`."""
        if not (count := rows_to_examine(reviewed, lesson.decisions)):
            return False
        memory, last_change = lesson.memory, max(self.changes, default=0)
        mature = memory.exposures > _MATURE * lesson.weights
        latest = np.flatnonzero(mature & (numbers >= last_change))
        latest = latest[np.argsort(numbers[latest], kind="stable")][::-1][:count]
        rows = memory[latest]
        if not (since := rows_since_change(rows, model(), lesson.reward_range)):
            return False
        change = int(numbers[latest[since - 1]])
        present, past = rows.exposures[:since].sum(), memory.exposures[numbers < change].sum()
        self.discount(change, min(float(_PAST_BESIDE_PRESENT * present / past), 1 - _LEAST_LOSS))
        return True

    def discount(self, change: int, factor: float) -> None:
        credences = [max(factor * credence, _LEAST_CREDENCE) for credence in [*self.credences, 1]]
        merged = max(credences.count(_LEAST_CREDENCE) - 1, 0)  # which keeps the lists short
        self.changes, self.credences = [*self.changes, change][merged:], credences[merged:]
