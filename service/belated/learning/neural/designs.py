"""The design matrix Z = λI + Σ e·ggᵀ/m (line 11 of Algorithm 1), whole or in part."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from belated.domain.arrays import Array
from belated.domain.policies.neural import MAX_PARAMETERS_FOR_FULL, Neural
from belated.learning.heads import ROWS_AT_ONCE, HeadDesign, with_heads, woodbury
from belated.models.heads import FIRST_OWN
from belated.models.networks import Factors
from belated.models.neural import InverseDense, InverseDiagonal, InverseLastLayer, flatten


@dataclass
class LastLayerDesign:
    blocks: HeadDesign
    kind: Literal["last-layer"] = "last-layer"

    def grow(self, weights: list[Array]) -> None:
        self.blocks.grow(len(weights[-1]))

    def add(self, gradient: list[Factors], heads: Array, exposures: Array) -> None:
        self.blocks.add(gradient[-1].inputs, heads, exposures)

    def log_growth(self) -> float:
        """log det Z − log det λI."""
        return self.blocks.log_growth

    def inverse(self) -> InverseLastLayer:
        return InverseLastLayer(self.blocks.inverse())


@dataclass
class DiagonalDesign:
    regularization: float
    sums: list[Array]  # Σ e·g²/m, laid out like the weights
    copies: int  # how many of the paper's weights each weight of a head stands for
    kind: Literal["diagonal"] = "diagonal"

    def grow(self, weights: list[Array]) -> None:
        self.sums[-1] = with_heads(self.sums[-1], len(weights[-1]))

    def add(self, gradient: list[Factors], heads: Array, exposures: Array) -> None:
        def squares(factors: Factors, rows: Array | slice) -> Array:
            weighted = exposures[rows, None] * factors.slopes[rows] ** 2
            return np.dot(factors.inputs[rows].T ** 2, weighted)

        for sums, factors in zip(self.sums[:-1], gradient, strict=False):
            sums += squares(factors, slice(None))
        for head in np.unique(heads):
            self.sums[-1][head] += squares(gradient[-1], heads == head) / self.copies

    def log_growth(self) -> float:
        *shared, own = (float(np.log1p(sums / self.regularization).sum()) for sums in self.sums)
        return sum(shared) + self.copies * own

    def inverse(self) -> InverseDiagonal:
        entries = [1 / (self.regularization + sums) for sums in self.sums]
        return InverseDiagonal([array.astype(np.float32) for array in entries])


@dataclass
class DenseDesign:
    """Z⁻¹ itself, kept exact by rank-1 updates."""

    regularization: float
    matrix: Array
    output_only: bool
    growth: float = 0
    kind: Literal["dense"] = "dense"

    def grow(self, weights: list[Array]) -> None:
        size = weights[-2].size if self.output_only else _size_of_z(weights)
        if (known := len(self.matrix)) < size:
            larger = np.eye(size) / self.regularization
            larger[:known, :known] = self.matrix
            self.matrix = larger

    def add(self, gradient: list[Factors], heads: Array, exposures: Array) -> None:
        for start in range(0, len(heads), ROWS_AT_ONCE):
            some = slice(start, start + ROWS_AT_ONCE)
            part = [Factors(factors.inputs[some], factors.slopes[some]) for factors in gradient]
            g = flatten(part, heads[some], len(self.matrix), self.output_only)
            self.growth += woodbury(self.matrix, g.astype(float), np.diag(exposures[some])).growth

    def log_growth(self) -> float:
        return self.growth

    def inverse(self) -> InverseDense:
        return InverseDense(self.regularization, self.matrix.astype(np.float32), self.output_only)


Design = Annotated[LastLayerDesign | DiagonalDesign | DenseDesign, Field(discriminator="kind")]


def empty_design(policy: Neural, weights: list[Array]) -> Design:
    """Z = λI. Where `full` does not fit, this is its diagonal."""
    penalty, paper = policy.regularization, policy.network == "paper"
    if policy.design == "last-layer" and not paper:
        return LastLayerDesign(HeadDesign.empty(penalty, policy.width + 1))
    if policy.design == "last-layer" or wants_full(policy, weights):
        return DenseDesign(penalty, np.zeros((0, 0)), output_only=policy.design == "last-layer")
    return DiagonalDesign(penalty, [np.zeros(array.shape) for array in weights], 2 if paper else 1)


def wants_full(policy: Neural, weights: list[Array]) -> bool:
    return policy.design in ("full", "auto") and _size_of_z(weights) <= MAX_PARAMETERS_FOR_FULL


def _size_of_z(weights: list[Array]) -> int:
    return sum(array.size for array in weights[:-1]) + weights[-1][FIRST_OWN:].size
