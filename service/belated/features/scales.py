"""Brings numbers in any unit to about unit size, whatever their outliers."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from belated.domain.arrays import Array
from belated.features.folding import fold

LONGEST_VECTOR = 1024
_FURTHEST = 6.0  # No scaled value lies further from zero.
_SMALLEST_UNIT = 1e-100


@dataclass(frozen=True)
class NumberScale:
    centre: float
    unit: float

    @classmethod
    def fit(cls, values: Array) -> Self:
        if np.isin(values, (0, 1)).all():
            return cls(0.0, 1.0)  # Scaling a rare flag would give it far too much weight.
        centre = float(np.median(values))
        # The median distance is two thirds of a normal distribution's standard deviation.
        return cls(centre, 1.5 * _typical(np.abs(values - centre), centre))

    def offset_and_unit(self) -> tuple[float, float]:
        return self.centre, self.unit

    def squash(self, scaled: Array) -> Array:
        return np.minimum(np.maximum(np.arcsinh(scaled), -_FURTHEST), _FURTHEST)


@dataclass(frozen=True, eq=False)
class VectorScale:
    """One unit for all entries. A vector of n entries gets the weight of √n numbers."""

    centre: Array
    unit: float

    @classmethod
    def fit(cls, vectors: list[Array]) -> Self:
        length = min(max(map(len, vectors)), LONGEST_VECTOR)
        table = np.array([_resize(vector, length) for vector in vectors])
        known = ~np.isnan(table)
        # Shrink outlying rows towards the median, so that none of them can drag the mean.
        median = np.nanmedian(np.where(known.any(axis=0), table, 0), axis=0)
        offsets = np.where(known, table - median, 0)
        norms = np.linalg.norm(offsets, axis=1, keepdims=True)
        limit = 3 * _typical(norms, 1)
        offsets *= limit / np.maximum(norms, limit)
        mean = offsets.mean(axis=0)
        unit = _typical(np.linalg.norm(offsets - mean, axis=1), 1) / length**0.25
        return cls(median + mean, unit)

    @property
    def length(self) -> int:
        return len(self.centre)

    def apply(self, vector: Array) -> Array:
        scaled = (_resize(vector, len(self.centre)) - self.centre) / self.unit
        scaled[np.isnan(scaled)] = 0
        furthest = _FURTHEST * len(scaled) ** 0.25
        np.clip(scaled, -furthest, furthest, out=scaled)
        return scaled * (furthest / max(math.sqrt(scaled @ scaled), furthest))


@dataclass(frozen=True)
class PlainScale:
    """For the papers' policies: values as they are, or mapped into [0, 1] if they lie outside."""

    length: int = 1
    low: float = 0
    span: float | None = None  # None leaves them as they are

    @classmethod
    def fit(cls, vectors: list[Array], into_cube: bool) -> Self:
        length = min(max(map(len, vectors)), LONGEST_VECTOR)
        if not into_cube:
            return cls(length)
        values = np.concatenate([fold(vector, LONGEST_VECTOR) for vector in vectors])
        values = values[~np.isnan(values)]
        if ((values >= 0) & (values <= 1)).all():
            return cls(length, 0, 1)
        low, high = np.quantile(values, [0.005, 0.995]).tolist()
        return cls(length, low, max(high - low, _SMALLEST_UNIT))

    def offset_and_unit(self) -> tuple[float, float]:
        return self.low, self.span or 1

    def squash(self, scaled: Array) -> Array:
        if self.span is None:
            return np.where(np.isnan(scaled), 0, scaled)
        return np.minimum(np.fmax(scaled, 0), 1)

    def apply(self, vector: Array) -> Array:
        return self.squash((_resize(vector, self.length) - self.low) / (self.span or 1))


def _typical(distances: Array, fallback: float) -> float:
    """The median of the distances that are not zero."""
    positive = distances[distances > _SMALLEST_UNIT]
    if not positive.size:
        return abs(fallback) if abs(fallback) > _SMALLEST_UNIT else 1
    return float(np.quantile(positive, 0.5, method="lower"))


def _resize(vector: Array, length: int) -> Array:
    vector = fold(vector, LONGEST_VECTOR)
    if len(vector) < length:
        return np.pad(vector, (0, length - len(vector)), constant_values=np.nan)
    return vector[:length]
