"""A difference in reward, its interval and its verdict: for two arms, a policy and a lift alike."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit
from typing_extensions import TypedDict

from belated.domain.arrays import Array

ALPHA = 0.05
# Of ALPHA, for one look. The rest is for the normal approximation and estimated probabilities.
_SPENT = 0.6
_TIGHTEST_MIXTURE = 8.2  # the product of the evidence and the mixture at which it is narrowest
_DOMINANT = 1 / 3  # of the variance


class Estimate(TypedDict):
    estimate: float
    interval: list[float]


@dataclass(frozen=True, kw_only=True)
class Difference:
    gain: float
    error: float
    outlier: float = 0  # what one cluster adds to the gain, if it dominates the error
    unknown: tuple[float, float] = (0, 0)  # how far down and up what was not seen could move it
    freedom: float = math.inf  # the error's degrees of freedom
    # If it is watched as data comes in: its informative outcomes, over the number at which the
    # interval is to be tightest.
    progress: float | None = None

    def quantile(self, alpha: float = ALPHA) -> float:
        if self.progress is None:
            return float(stdtrit(self.freedom, 1 - _SPENT * alpha / 2))
        return float(sequential_quantile(self.progress, alpha))

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        """It holds with the dominant cluster and without."""
        quantile, rest = self.quantile(alpha), math.sqrt(max(self.error**2 - self.outlier**2, 0))
        ends = [
            gain + side * quantile * error
            for gain, error in ((self.gain, self.error), (self.gain - self.outlier, rest))
            for side in (-1, 1)
        ]
        return min(ends) + self.unknown[0], max(ends) + self.unknown[1]

    def verdict(self, alpha: float = ALPHA) -> Literal["better", "worse", "unclear"]:
        low, high = self.interval(alpha)
        return "better" if low > 0 else "worse" if high < 0 else "unclear"


def error_and_outlier(influence: Array, least_variance: float) -> tuple[float, float]:
    """From each cluster's part in the error."""
    clusters = max(int(np.count_nonzero(influence)), 2)
    variance = max(float(influence @ influence) * clusters / (clusters - 1), least_variance)
    largest = float(influence[np.abs(influence).argmax()])
    return math.sqrt(variance), largest if largest**2 > _DOMINANT * variance else 0


def sequential_quantile(progress: Array | float, alpha: float = ALPHA) -> Array:
    """In standard errors. One look, planned in advance, would take 1.96.

    It is the asymptotic confidence sequence of Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas
    (arXiv:2103.06476): a normal mixture's boundary.
    """
    mixed = progress * _TIGHTEST_MIXTURE
    return np.sqrt((1 + 1 / mixed) * np.log((1 + mixed) / alpha**2))
