"""The range that rewards have had, and the size of the differences to expect within it."""

from typing import NamedTuple, Self

import numpy as np

from belated.learning.batches import TrainingBatch


class RewardRange(NamedTuple):
    """In standardised rewards."""

    low: float
    span: float
    effect: float  # a difference between arms that would be large, but no surprise

    @classmethod
    def of(cls, batch: TrainingBatch) -> Self:
        rows, scale = batch.memory, batch.scale
        low, high, zero = (
            (value - scale.centre) / scale.unit for value in (scale.lowest, scale.highest, 0)
        )
        span = max(high - low, 1)  # It is less only while all rewards are the same.
        # Rare rewards differ by about their mean, which is far less than their deviation.
        size = np.abs(rows.rewards - zero * rows.exposures).sum() / rows.exposures.sum()
        return cls(float(low + high - span) / 2, float(span), float(np.clip(size, 1e-4, 2)))
