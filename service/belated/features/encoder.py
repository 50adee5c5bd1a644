"""A context and an arm's features, to the row of numbers that a model takes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from belated.domain.arrays import Array
from belated.domain.policies.base import Scaling
from belated.features.table import FeatureTable
from belated.features.values import Features
from belated.features.vocabulary import Vocabulary

Pair = tuple[Features, Features]  # a context, and the features of one arm


@dataclass(frozen=True)
class Encoder:
    """A row is the context's columns and then the arm's, after a constant 1 where that helps.

    `scaling` is one of:
        standard     centred, with a typical length of 1, after the constant
        unit-length  values as they were sent, each row then divided by its length
        unit-cube    every value in [0, 1]
    """

    scaling: Scaling
    context: Vocabulary
    arm: Vocabulary
    gain: float = 1.0  # the factor that gives standard rows their typical length

    @classmethod
    def fit(cls, sample: Sequence[Pair], scaling: Scaling = "standard") -> Self:
        encoder = cls(
            scaling,
            Vocabulary.fit([context for context, _ in sample], scaling),
            Vocabulary.fit([arm for _, arm in sample], scaling),
        )
        if scaling != "standard" or not sample:
            return encoder
        mean_square = np.mean([row @ row for row in encoder.encode(sample[-256:])[:, 1:]])
        return replace(encoder, gain=float(max(mean_square, 1)) ** -0.5)

    @cached_property
    def feature_count(self) -> int:
        return len(self.context.columns) + len(self.arm.columns)

    @cached_property
    def width(self) -> int:
        return self.feature_count + (self.scaling == "standard" or not self.feature_count)

    def encode(self, pairs: Sequence[Pair]) -> Array:
        """One row for each pair."""
        contexts, arms = map(FeatureTable.of, zip(*pairs, strict=True))
        return self.rows(self.context.encode(contexts), self.arm.encode(arms)[:, None])[:, 0]

    def rows(self, contexts: Array, arms: Array) -> Array:
        """Joins the two vocabularies' columns. Like `arms`, it is by decision and then by arm."""
        start = self.width - self.feature_count
        split = start + len(self.context.columns)
        is_unit = self.scaling == "unit-length"
        rows = np.empty((*arms.shape[:2], self.width), float if is_unit else np.float32)
        rows[..., :start] = 1
        rows[..., start:split] = self.gain * contexts[:, None]
        rows[..., split:] = self.gain * arms
        if is_unit:
            rows /= np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-150)
        return rows.astype(np.float32, copy=False)

    def column_names(self) -> list[Hashable]:
        return [
            *["constant"] * (self.width - self.feature_count),
            *(("context", name) for name in self.context.columns),
            *(("arm", name) for name in self.arm.columns),
        ]
