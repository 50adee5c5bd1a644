"""Ridge regression for each arm, over a regression that all arms share."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from belated.domain.arrays import Array
from belated.features.folding import fold
from belated.models.heads import InverseDesign

MAX_COLUMNS = 1024  # Z grows with the square of this, so wider rows are folded.


@dataclass(frozen=True)
class LinearModel:
    weights: Array  # (heads, width), the shared weights included
    design: InverseDesign
    kind: Literal["linear"] = "linear"

    def score(self, rows: Array, heads: Array) -> tuple[Array, Array]:
        """Each row's estimate, and its spread √(xᵀZ⁻¹x)."""
        rows = fold(rows, MAX_COLUMNS)
        estimates = (rows * self.weights[heads]).sum(axis=1)
        return estimates, np.sqrt(self.design.variances(rows, heads))
