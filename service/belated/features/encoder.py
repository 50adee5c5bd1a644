"""A context and an arm's features, to the row of numbers that a model takes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from belated.archive import Array
from belated.features.reading import Features
from belated.features.vocabulary import Vocabulary

Pair = tuple[Features, Features]  # a context, and the features of one arm


@dataclass(frozen=True)
class Encoder:
    """A row is a constant 1, then the context's columns, then the arm's."""

    context: Vocabulary
    arm: Vocabulary
    gain: float = 1.0  # gives the features of a typical row a length of 1

    @classmethod
    def fit(cls, sample: Sequence[Pair]) -> Self:
        encoder = cls(
            Vocabulary.fit([context for context, _ in sample]),
            Vocabulary.fit([arm for _, arm in sample]),
        )
        rows = [encoder.encode(context, [arm])[0, 1:] for context, arm in sample[-256:]]
        mean_square = np.mean([row @ row for row in rows]) if rows else 0
        return replace(encoder, gain=float(max(mean_square, 1)) ** -0.5)

    @property
    def width(self) -> int:
        return 1 + len(self.context.columns) + len(self.arm.columns)

    def encode(self, context: Features, arms: Sequence[Features]) -> Array:
        """One row for each arm."""
        rows = np.zeros((len(arms), self.width), np.float32)
        split = 1 + len(self.context.columns)
        self.context.write(context, rows[0, 1:split])
        rows[1:, 1:split] = rows[0, 1:split]
        if self.arm.columns:
            for arm, row in zip(arms, rows, strict=True):
                self.arm.write(arm, row[split:])
        rows *= self.gain
        rows[:, 0] = 1
        return rows

    def column_names(self) -> list[Hashable]:
        return [
            "constant",
            *(("context", name) for name in self.context.columns),
            *(("arm", name) for name in self.arm.columns),
        ]
