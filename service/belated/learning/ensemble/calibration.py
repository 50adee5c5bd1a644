"""Carries what thinning drops over to the rows that it keeps.

A weighted sample is only as precise as its size. So, as in a survey's regression estimator, the
kept rows' rewards are adjusted until each arm's sums Σ (y − e·μ)·x are what they were over all
rows. Those sums are the slope of the loss, so the next fit finds the weights that all rows would
give, to first order. Being on raw rows, the adjustments outlive a change of vocabulary.
"""

import numpy as np

from belated.domain.arrays import Array
from belated.learning.batches import TrainingBatch
from belated.learning.ensemble.posterior import rows_by_head
from belated.learning.memory import Thinning
from belated.models.regression import RegressionModel

_RIDGE = 0.1  # in rows. It leaves out what the kept rows could carry only by huge adjustments.


def calibrate(batch: TrainingBatch, thinning: Thinning, model: RegressionModel) -> Array:
    """What to add to the reward of each kept row."""
    rows, basis = batch.memory, model.basis
    factors = np.zeros(len(rows))
    factors[thinning.kept] = thinning.factors
    added = np.zeros(len(rows))
    for some in rows_by_head(rows.heads):
        own, grown = rows[some], factors[some]
        estimates = model.estimate(own.inputs, own.heads)
        lost = (1 - grown) * (own.rewards - own.exposures * estimates)
        lost += batch.adjustments[some] * (grown == 0)
        # Only rows that stand for others are adjusted, in proportion to the noise of those others.
        others = np.maximum(grown * own.exposures - batch.discounts[some], 0)
        variances = others * model.link.slope(estimates)
        if (carriers := variances > 0).any():
            terms = np.hstack([basis.context_terms(own.inputs), basis.arm_terms(own.inputs)])
            added[some[carriers]] = _smallest(terms[carriers], variances[carriers], lost @ terms)
    return added[thinning.kept]


def _smallest(terms: Array, variances: Array, sums: Array) -> Array:
    """The amounts a with the least Σ a² / variance for which Σ a·x comes near to `sums`."""
    deviations = np.sqrt(variances / variances.mean())
    scaled = terms * deviations[:, None]
    if len(scaled) < len(sums):
        gram = scaled @ scaled.T + _RIDGE * np.eye(len(scaled))
        return deviations * np.linalg.solve(gram, scaled @ sums)
    gram = scaled.T @ scaled + _RIDGE * np.eye(len(sums))
    return deviations * (scaled @ np.linalg.solve(gram, sums))
