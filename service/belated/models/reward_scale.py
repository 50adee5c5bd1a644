"""Models work in standard deviations of the reward, so that no parameter depends on its unit."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from belated.domain.arrays import Array

_DRIFT = 1.5  # the factor by which the unit may be off before it is fitted again


@dataclass(frozen=True)
class RewardScale:
    missing_reward: float  # what a missing reward is worth; the fields below are relative to it
    centre: float
    unit: float
    lowest: float
    highest: float

    @classmethod
    def fit(
        cls, missing_reward: float | None, rewards: Array, weights: Array, exposure: float
    ) -> Self:
        """`rewards` are those that arrived, once clipped. `exposure` is that of all decisions."""
        centre = float(weights @ rewards) / exposure
        unrewarded = max(exposure - weights.sum(), 0)
        variance = (weights @ (rewards - centre) ** 2 + unrewarded * centre**2) / exposure
        unit = math.sqrt(variance)
        if unit <= 1e-9 * abs(centre):
            unit = abs(centre) or 1.0
        possible = rewards if missing_reward is None else np.append(rewards, 0)
        return cls(missing_reward or 0, centre, unit, float(possible.min()), float(possible.max()))

    def standardise(self, rewards: Array, exposures: Array) -> Array:
        return (rewards - self.centre * exposures) / self.unit

    def restore(self, estimates: Array) -> Array:
        """In the reward's own unit, and within the range that rewards have had."""
        restored = self.centre + self.unit * estimates
        return self.missing_reward + np.minimum(np.maximum(restored, self.lowest), self.highest)

    def is_close_to(self, other: "RewardScale") -> bool:
        moved = abs(self.centre - other.centre) / self.unit
        return 1 / _DRIFT < other.unit / self.unit < _DRIFT and moved < _DRIFT - 1
