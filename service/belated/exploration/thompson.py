"""Thompson sampling's probabilities, computed rather than sampled."""

import numpy as np
from scipy.special import log_ndtr

from belated.archive import Array

TIE = 1e-6  # Scores this close differ by float32 rounding alone.
_REACH = 4.5  # A normal draw lands further than this from its mean 7 times in a million.
_GRID = np.linspace(0, 1, 65)


def chances_of_being_largest(means: Array, deviations: Array) -> Array:
    """The chance that each arm's independent normal draw is the largest.

    The largest draw has the distribution Π Φₐ. Its mass in each cell of a grid is shared out by
    how much each log Φₐ grows across that cell.
    """
    deviations = np.maximum(deviations, TIE)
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
