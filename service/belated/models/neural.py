"""A network's estimate f, and the spread that its gradient g has under the design matrix Z."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from belated.domain.arrays import Array
from belated.models.heads import FIRST_OWN, InverseDesign
from belated.models.networks import Factors, Network, by_head


@dataclass(frozen=True)
class InverseLastLayer:
    """Z⁻¹ over the output weights of a `SharedNetwork`."""

    inverse: InverseDesign
    kind: Literal["last-layer"] = "last-layer"

    def variances(self, gradient: list[Factors], heads: Array) -> Array:
        return self.inverse.variances(gradient[-1].inputs, heads)


@dataclass(frozen=True)
class InverseDiagonal:
    entries: list[Array]  # 1 / Zᵢᵢ, laid out like the weights
    kind: Literal["diagonal"] = "diagonal"

    def variances(self, gradient: list[Factors], heads: Array) -> Array:
        *shared, own = gradient
        variances = (by_head(own.inputs**2, heads, self.entries[-1]) * own.slopes**2).sum(axis=1)
        for factors, entries in zip(shared, self.entries, strict=False):
            variances += ((factors.inputs**2 @ entries) * factors.slopes**2).sum(axis=1)
        return variances


@dataclass(frozen=True)
class InverseDense:
    """The whole of Z⁻¹, over all weights or over the shared output weights alone."""

    regularization: float
    matrix: Array
    output_only: bool
    kind: Literal["dense"] = "dense"

    def variances(self, gradient: list[Factors], heads: Array) -> Array:
        g = flatten(gradient, heads, len(self.matrix), self.output_only)
        variances = np.maximum(((g @ self.matrix) * g).sum(axis=1), 0)
        if not self.output_only:
            # An arm with no head of its own has no place in Z, so the prior stands for it.
            own = gradient[-1]
            lengths = (own.inputs**2).sum(axis=1) * (own.slopes**2).sum(axis=1)
            variances += (heads < FIRST_OWN) * lengths / self.regularization
        return variances


def flatten(gradient: list[Factors], heads: Array, size: int, output_only: bool) -> Array:
    """g/√m as one row each: the shared weights, and then those of each arm's own head."""
    if output_only:
        return gradient[-2].inputs
    *shared, own = [
        (factors.inputs[:, :, None] * factors.slopes[:, None, :]).reshape(len(heads), -1)
        for factors in gradient
    ]
    start, g = sum(part.shape[1] for part in shared), np.zeros((len(heads), size), own.dtype)
    g[:, :start] = np.hstack(shared)
    for row in np.flatnonzero(heads >= FIRST_OWN):
        offset = start + (heads[row] - FIRST_OWN) * own.shape[1]
        g[row, offset : offset + own.shape[1]] = own[row]
    return g


@dataclass(frozen=True)
class NeuralModel:
    network: Network
    design: Annotated[
        InverseLastLayer | InverseDiagonal | InverseDense, Field(discriminator="kind")
    ]
    kind: Literal["neural"] = "neural"

    def score(self, rows: Array, heads: Array) -> tuple[Array, Array]:
        """Each row's estimate f, and its spread √(gᵀZ⁻¹g/m)."""
        estimates, gradient = self.network.evaluate(rows, heads)
        return estimates, np.sqrt(self.design.variances(gradient, heads))
