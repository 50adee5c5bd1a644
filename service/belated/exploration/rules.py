"""Exploration rules. Each gives every arm's chance of being chosen, and draws nothing."""

import numpy as np
from scipy.special import log_ndtr

from belated.archive import Array
from belated.domain.policies import LearningPolicy, Ucb

_TIE = 1e-6  # Scores this close differ by float32 rounding alone.
_REACH = 4.5  # A normal draw lands further than this from its mean 7 times in a million.
_GRID = np.linspace(0, 1, 65)


def chances(policy: LearningPolicy, estimates: Array, spreads: Array) -> Array:
    """`spreads` are √(gᵀZ⁻¹g)."""
    if isinstance(policy, Ucb):
        return share_among_best(estimates + policy.gamma * spreads)
    return thompson(estimates, policy.nu * policy.regularization**0.5 * spreads)


def share_among_best(scores: Array) -> Array:
    best = scores >= scores.max() - _TIE
    return best / best.sum()


def thompson(means: Array, deviations: Array) -> Array:
    """The chance that each arm's independent normal draw is the largest.

    The largest draw has the distribution Π Φₐ. Its mass in each cell of a grid is shared out by
    how much each log Φₐ grows across that cell.
    """
    deviations = np.maximum(deviations, _TIE)
    tops = means + _REACH * deviations
    low, high = (means - _REACH * deviations).max(), tops.max()
    hopeful = tops > low
    means, deviations = means[hopeful, None], deviations[hopeful, None]

    # Every hopeful arm straddles `low`, so cells that widen from there resolve each one.
    knee = _REACH * deviations.min()
    grid = low + knee * np.sinh(_GRID * np.arcsinh((high - low) / knee))
    log_below = log_ndtr((grid - means) / deviations)
    growth = log_below[:, 1:] - log_below[:, :-1]
    largest_below = np.exp(log_below.sum(axis=0))
    mass = largest_below[1:] - largest_below[:-1]

    result = np.zeros(len(hopeful))
    result[hopeful] = growth @ (mass / np.maximum(growth.sum(axis=0), 1e-300))
    return result / result.sum()
