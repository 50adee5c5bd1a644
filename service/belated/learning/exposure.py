"""Exposure: the share of a decision's reward that should have arrived by its age.

Where only successes are reported, silence from a young decision is weak evidence and silence
from an old one is strong. The delay curve F says how strong, and e = F(age).
"""

import numpy as np

from belated.archive import Array

LEAST_EXPOSURE = 0.05  # With less, a row's −y·f would have next to no e·f² to hold it.

_BIN_ENDS = 1e-3 * 2 ** (np.arange(190) / 4)  # from a millisecond to thousands of years
_COHORTS = 12
_COHORT_ROUNDS = 8
_COHORT_PRIOR = 20  # rewards' worth of belief that a cohort is like the others
_COHORT_RANGE = 3
_TAIL_PRIOR = 1  # rewards' worth of belief that nothing arrives at an age that few have reached


def exposures(ages: Array, weights: Array, sizes: Array, delays: Array, window: float) -> Array:
    """F(age) for each decision. `sizes` are the magnitudes of their rewards so far."""
    if not sizes.any():
        return (ages >= window).astype(float)
    ends, shares = delay_curve(ages, weights, sizes, delays)
    exposure = np.interp(ages, ends, shares)
    return np.where(exposure < LEAST_EXPOSURE, 0, exposure)


def delay_curve(ages: Array, weights: Array, sizes: Array, delays: Array) -> tuple[Array, Array]:
    """Ages, and the share of reward that arrives within each.

    Reward arrives at a rate that depends on the age, times a level that depends on the cohort.
    Without the levels, the better decisions of an improving policy, all of them young, would
    make the delays look short.
    """
    oldest = ages.max()
    ends = np.append(_BIN_ENDS[oldest > _BIN_ENDS], oldest)
    cohorts = ((oldest - ages) / (oldest or 1) * _COHORTS).astype(int).clip(max=_COHORTS - 1)
    lived = _lived(ages, weights, cohorts, ends)

    paid = np.flatnonzero(sizes)
    amounts = weights[paid] * sizes[paid] / np.average(sizes[paid], weights=weights[paid])
    by_age = np.bincount(np.searchsorted(ends[:-1], delays[paid]), amounts, len(ends))
    by_cohort = np.bincount(cohorts[paid], amounts, _COHORTS)
    tail_prior = _TAIL_PRIOR * weights.sum() / amounts.sum()

    levels = np.ones(_COHORTS)
    for _ in range(_COHORT_ROUNDS):
        rates = by_age / (levels @ lived + tail_prior)
        levels = (by_cohort + _COHORT_PRIOR) / (lived @ rates + _COHORT_PRIOR)
        levels = levels.clip(1 / _COHORT_RANGE, _COHORT_RANGE)
    return ends, rates.cumsum() / rates.sum()


def _lived(ages: Array, weights: Array, cohorts: Array, ends: Array) -> Array:
    """How many decisions of each cohort have lived through each bin, fractions included."""
    progress = np.interp(ages, ends, np.arange(1, len(ends) + 1))  # the first bin takes no time
    whole = progress.astype(int)
    shape = _COHORTS, len(ends) + 1
    cells = cohorts * shape[1] + whole

    def tally(amounts: Array) -> Array:
        return np.bincount(cells, amounts, shape[0] * shape[1]).reshape(shape)

    beyond = tally(weights)[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return beyond + tally(weights * (progress - whole))[:, :-1]
