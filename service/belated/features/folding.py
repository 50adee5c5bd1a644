"""Shortens vectors so that their inner products survive on average (a count sketch)."""

from functools import cache

import numpy as np

from belated.domain.arrays import Array


def fold(vectors: Array, length: int) -> Array:
    """Adds entry i into entry i mod `length`, with a random sign. Short vectors are unchanged."""
    if vectors.shape[-1] <= length:
        return vectors
    signed = np.nan_to_num(vectors) * np.resize(_signs(), vectors.shape[-1])
    folded = signed[..., :length].copy()
    for start in range(length, vectors.shape[-1], length):
        lap = signed[..., start : start + length]
        folded[..., : lap.shape[-1]] += lap
    return folded


@cache
def _signs() -> Array:
    # RandomState's stream is frozen across NumPy versions, so stored models keep their meaning.
    return np.random.RandomState(0).choice(np.array([-1, 1], np.float32), 65_537)
