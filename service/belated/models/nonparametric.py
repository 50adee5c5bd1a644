"""Local averages of the rewards: Σ K·y / Σ K·e, by a Gaussian kernel or a histogram."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from belated.domain.arrays import Array

# Every point weighs at least e⁻⁶⁰, so an empty cell gives the arm's overall mean.
_MIN_LOG_WEIGHT = np.float32(-60)
_MIN_WEIGHT = np.exp(_MIN_LOG_WEIGHT)
_FAR = -30  # the least log weight that the nearest point is left with


@dataclass(frozen=True)
class NonparametricModel:
    estimator: Literal["kernel", "histogram"]
    bandwidth: float
    points: Array  # (d, n) in the unit cube, in order of head
    amounts: Array  # (2, n): each point's exposure and reward
    starts: list[int]  # where each head's points begin, and where the last one's end
    observed: list[bool]  # whether each head's exposure has reached 1
    kind: Literal["nonparametric"] = "nonparametric"

    def score(self, rows: Array, heads: Array) -> tuple[Array, Array]:
        """Each estimate, and 1 / √(rewards seen nearby), which is infinite for an unheard arm."""
        estimates, spreads = np.zeros(len(rows)), np.full(len(rows), np.inf)
        for index, head in enumerate(heads.tolist()):
            if self.observed[head]:
                its = slice(self.starts[head], self.starts[head + 1])
                weights = self._weights(self.points[:, its], rows[index, :, None])
                exposure, reward = (self.amounts[:, its] @ weights).tolist()
                estimates[index], spreads[index] = reward / exposure, exposure**-0.5
        return estimates, spreads

    def _weights(self, points: Array, x: Array) -> Array:
        if self.estimator == "histogram":
            bins = math.ceil(1 / self.bandwidth)
            inside = (cells(points, bins) == cells(x, bins)).all(axis=0)
            return np.maximum(inside, _MIN_WEIGHT)
        log_weights = np.square(points - x).sum(axis=0) * (-0.5 / self.bandwidth**2)
        # Far from every point the weights would all vanish. A common factor changes no ratio.
        log_weights -= min(log_weights.max() - _FAR, 0)
        return np.exp(np.maximum(log_weights, _MIN_LOG_WEIGHT))


def cells(points: Array, bins: int) -> Array:
    """Each coordinate's bin. The last bin includes 1."""
    return np.minimum(np.floor(points * bins), bins - 1)
