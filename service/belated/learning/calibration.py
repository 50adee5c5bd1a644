"""Carries what thinning drops over to the rows that it keeps.

A weighted sample is only as precise as its size. So, as in a survey's regression estimator, the
kept rows' rewards are adjusted until each arm's sums Σ (y − e·μ)·x are what they were over all
rows. Those sums are the slope of the loss, so the next fit finds the weights that all rows would
give, to first order. Being on raw rows, the adjustments outlive a change of vocabulary. Only the
regression uses them: no sample can carry the sums of a network.
"""

import numpy as np

from belated.domain.arrays import Array
from belated.learning.batches import Rows, rows_by_group
from belated.learning.memory import Memory, Thinning
from belated.models.regression import RegressionModel

_RIDGE = 0.1  # in rows. It leaves out what the kept rows could carry only by huge adjustments.


def calibrate(
    memory: Memory, rows: Rows, eras: Array, thinning: Thinning, model: RegressionModel, unit: float
) -> Array:
    """What to add to each kept row's adjustment. `rows` are all of memory, standardised by `unit`.

    `eras` numbers the spans between changes. They are kept apart, as each has its own discount.
    """
    factors, weights, adjustments = np.zeros(len(rows)), memory.weights, memory.adjustments / unit
    factors[thinning.kept] = thinning.factors
    # An erased row's own outcome is meant to go, but not those of the rows that it stood for.
    shares_lost = 1 - factors - thinning.is_erasure * (factors == 0) / weights
    basis, added = model.basis, np.zeros(len(rows))
    for some in rows_by_group(eras * (rows.heads.max() + 1) + rows.heads):
        if (factors[some] == 1).all():
            continue
        own, grown = rows[some], factors[some]
        estimates = model.estimate(own.inputs, own.heads)
        lost = shares_lost[some] * (own.rewards - own.exposures * estimates)
        lost += adjustments[some] * (grown == 0)
        # Only rows that stand for others are adjusted, in proportion to the noise of those others.
        variances = (grown - 1 / weights[some]) * own.exposures * model.link.slope(estimates)
        if (carriers := variances > 0).any():
            terms = np.hstack([basis.context_terms(own.inputs), basis.arm_terms(own.inputs)])
            added[some[carriers]] = _smallest(terms[carriers], variances[carriers], lost @ terms)
    return unit * added[thinning.kept]


def _smallest(terms: Array, variances: Array, sums: Array) -> Array:
    """The amounts a with the least Σ a² / variance for which Σ a·x comes near to `sums`."""
    deviations = np.sqrt(variances / variances.mean())
    scaled = terms * deviations[:, None]
    if len(scaled) < len(sums):
        gram = scaled @ scaled.T + _RIDGE * np.eye(len(scaled))
        return deviations * np.linalg.solve(gram, scaled @ sums)
    gram = scaled.T @ scaled + _RIDGE * np.eye(len(sums))
    return deviations * (scaled @ np.linalg.solve(gram, sums))
