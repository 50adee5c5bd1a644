"""The two shapes of f(x; θ), and their gradients, without autograd.

Each is a list of weight matrices. The last entry has a matrix for every head, and the others are
shared by all arms. A matrix's gradient is the outer product of what enters it and the slope of f
by what leaves it, so only those two factors are ever built.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from belated.domain.arrays import Array


@dataclass(frozen=True)
class Factors:
    """For each row, g/√m by one weight matrix is the outer product of these two."""

    inputs: Array
    slopes: Array


@dataclass(frozen=True)
class SharedNetwork:
    """Hidden layers, shared output weights, and each arm's own output weights. Both have a bias.

    The output weights stand for the paper's √m·W_L.
    """

    weights: list[Array]
    kind: Literal["shared"] = "shared"

    def evaluate(self, rows: Array, heads: Array) -> tuple[Array, list[Factors]]:
        """f for each row, and its gradient by each entry of `weights`."""
        *hidden, shared, own = self.weights
        output = (shared + own[heads])[:, :, 0]
        inputs = _activations(rows, hidden)
        ones = np.ones((len(rows), 1), rows.dtype)
        last = Factors(np.concatenate([inputs[-1], ones], axis=1), ones)
        slopes = _slopes(output[:, :-1] * inputs[-1].shape[1] ** -0.5, inputs[1:], hidden[1:])
        return (last.inputs * output).sum(axis=1), [*map(Factors, inputs, slopes), last, last]


@dataclass(frozen=True)
class PaperNetwork:
    """Eq. 3 on the disjoint encoding: W₂ to W_L, and then each arm's block of W₁.

    The paper's input is (x, x)/√2. Both halves of W₁ get the same gradient, so a block here is
    their sum over √2, which gives the same f, the same steps and the same gᵀZ⁻¹g at half the size.
    """

    weights: list[Array]
    kind: Literal["paper"] = "paper"

    def evaluate(self, rows: Array, heads: Array) -> tuple[Array, list[Factors]]:
        """f for each row, and its gradient by each entry of `weights`."""
        *hidden, output, first = self.weights
        inputs = _activations(np.maximum(by_head(rows, heads, first), 0), hidden)
        first_slopes, *slopes = _slopes(output[:, 0], inputs, hidden)
        factors = map(Factors, inputs, [*slopes, np.ones((len(rows), 1), rows.dtype)])
        estimates = len(output) ** 0.5 * (inputs[-1] @ output[:, 0])
        return estimates, [*factors, Factors(rows, first_slopes)]


Network = Annotated[SharedNetwork | PaperNetwork, Field(discriminator="kind")]


def by_head(rows: Array, heads: Array, matrices: Array) -> Array:
    """Each row times its head's matrix, with no copy of a matrix."""
    result = np.empty((len(rows), matrices.shape[2]), np.result_type(rows, matrices))
    for index, head in enumerate(heads.tolist()):
        np.matmul(rows[index], matrices[head], out=result[index])
    return result


def _activations(first: Array, layers: Sequence[Array]) -> list[Array]:
    values = [first]
    for weights in layers:
        values.append(np.maximum(values[-1] @ weights, 0))
    return values


def _slopes(last: Array, activations: Sequence[Array], between: Sequence[Array]) -> list[Array]:
    """Backpropagates the slope by the last activations to what enters each ReLU."""
    slopes = [last * (activations[-1] > 0)]
    for weights, values in zip(between[::-1], activations[-2::-1], strict=True):
        slopes.insert(0, (slopes[0] @ weights.T) * (values > 0))
    return slopes
