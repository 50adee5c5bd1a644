"""Evens out correlated numbers, so that what they have in common does not drown the rest."""

import numpy as np

from belated.domain.arrays import Array

_FLOOR = 0.05  # of the mean variance. A direction with less is mostly rounding and noise.


def whitening_matrix(sample: Array) -> Array:
    """ZCA whitening, which keeps each column close to its meaning, and the total variance."""
    centred = sample - sample.mean(axis=0, dtype=float)
    rows, columns = centred.shape
    if not centred.any():
        return np.eye(columns, dtype=np.float32)
    variances, directions = np.linalg.eigh(centred.T @ centred / rows)
    # A small sample shows correlations that are not there.
    floor = variances.mean() * (_FLOOR + columns / rows)
    factors = np.maximum(variances, floor) ** -0.5
    factors *= np.sqrt(variances.sum() / (variances @ factors**2))
    return ((directions * factors) @ directions.T).astype(np.float32)
