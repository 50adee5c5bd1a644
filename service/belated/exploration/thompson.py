"""Thompson sampling's probabilities, computed rather than sampled."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

Floats = NDArray[np.float64]

TIE = 1e-6  # Scores this close differ by float32 rounding alone.
_REACH = 4.5  # A normal draw lands further than this from its mean 7 times in a million.
_GRID = np.linspace(0, 1, 65)


def probabilities_of_largest(means: Floats, deviations: Floats) -> Floats:
    """The probability that each arm's independent normal draw is the largest of its row.

    The largest draw has the distribution Π Φₐ. Its mass in each cell of a grid is shared out by
    how much each log Φₐ grows across that cell.
    """
    shape = means.shape
    means, deviations = np.atleast_2d(means, np.maximum(deviations, TIE))
    tops = means + _REACH * deviations
    lows = (means - _REACH * deviations).max(axis=1, keepdims=True)
    can_win = tops > lows

    # Each arm that can win straddles its row's low, so cells that widen from there resolve all.
    knees = _REACH * np.where(can_win, deviations, np.inf).min(axis=1, keepdims=True)
    spans = tops.max(axis=1, keepdims=True) - lows
    grids = lows + knees * np.sinh(_GRID * np.arcsinh(spans / knees))
    # For the other arms Φ is nearly 1, and is taken to be 1.
    below = np.ones((*means.shape, len(_GRID)))
    rows = can_win.nonzero()[0]
    below[can_win] = ndtr((grids[rows] - means[can_win, None]) / deviations[can_win, None])
    log_below = np.log(below, out=below)
    growth = log_below[..., 1:] - log_below[..., :-1]
    log_all_below = log_below.sum(axis=1)
    all_below = np.exp(log_all_below)
    all_growth = np.maximum(log_all_below[:, 1:] - log_all_below[:, :-1], 1e-300)
    shares = np.vecdot(growth, ((all_below[:, 1:] - all_below[:, :-1]) / all_growth)[:, None])
    shares = np.maximum(shares, 0)
    return (shares / shares.sum(axis=1, keepdims=True)).reshape(shape)
