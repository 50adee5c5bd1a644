"""An estimate with its interval, and how wide that must be if it is watched as data comes in."""

import numpy as np
from typing_extensions import TypedDict

from belated.domain.arrays import Array

ALPHA = 0.05
_TIGHTEST_MIXTURE = 8.2  # the product of the evidence and the mixture at which it is narrowest


class Estimate(TypedDict):
    estimate: float
    interval: list[float]


def sequential_quantile(evidence: Array | float, tightest_at: float, alpha: float = ALPHA) -> Array:
    """In standard errors. One look, planned in advance, would take 1.96.

    It is the asymptotic confidence sequence of Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas
    (arXiv:2103.06476): a normal mixture's boundary. `evidence` counts informative outcomes.
    """
    mixed = evidence * (_TIGHTEST_MIXTURE / tightest_at)
    return np.sqrt((1 + 1 / mixed) * np.log((1 + mixed) / alpha**2))
