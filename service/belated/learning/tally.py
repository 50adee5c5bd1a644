"""Sums of amounts by two keys at once."""

import numpy as np

from belated.domain.arrays import Array


def tally(rows: Array, columns: Array, amounts: Array, shape: tuple[int, int]) -> Array:
    return np.bincount(rows * shape[1] + columns, amounts, shape[0] * shape[1]).reshape(shape)
