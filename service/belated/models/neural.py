"""The network f(x; θ), and the spread that its gradient g gives under the design matrix Z."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from belated.archive import Array
from belated.models.heads import InverseDesign


@dataclass(frozen=True)
class Network:
    """ReLU layers that all arms share, then the shared output weights plus the arm's own head."""

    hidden: list[Array]  # each (inputs, units)
    shared: Array  # (units + 1,), the bias last
    own: Array  # (heads, units + 1)

    def arrays(self) -> list[Array]:
        return [*self.hidden, self.shared, self.own]

    @staticmethod
    def of(arrays: list[Array]) -> "Network":
        return Network(arrays[:-2], arrays[-2], arrays[-1])

    def layer_inputs(self, rows: Array) -> list[Array]:
        """What enters each hidden layer, and then what enters the output."""
        inputs = [rows]
        for weights in self.hidden:
            inputs.append(np.maximum(inputs[-1] @ weights, 0))
        inputs[-1] = np.concatenate([inputs[-1], np.ones((len(rows), 1), rows.dtype)], axis=1)
        return inputs

    def estimates(self, inputs: list[Array], heads: Array) -> Array:
        return (inputs[-1] * (self.shared + self.own[heads])).sum(axis=1)

    def slopes(self, inputs: list[Array], heads: Array) -> list[Array]:
        """∂f by the pre-activations of each hidden layer.

        A layer's gradient is the outer product of its input and its slope, so g is never built.
        """
        slopes = [(self.shared + self.own[heads])[:, :-1] * (inputs[-1][:, :-1] > 0)]
        for layer in range(len(self.hidden) - 1, 0, -1):
            slopes.insert(0, (slopes[0] @ self.hidden[layer].T) * (inputs[layer] > 0))
        return slopes


@dataclass(frozen=True)
class InverseDiagonal:
    """For every weight, the factor on its squared gradient in gᵀZ⁻¹g/m."""

    entries: Network

    def variances(self, inputs: list[Array], slopes: list[Array], heads: Array) -> Array:
        variances = self.entries.estimates([inputs[-1] ** 2], heads)
        for entering, slope, entries in zip(inputs, slopes, self.entries.hidden, strict=False):
            variances += ((entering**2 @ entries) * slope**2).sum(axis=1)
        return variances


@dataclass(frozen=True)
class NeuralModel:
    network: Network
    design: InverseDesign | InverseDiagonal
    kind: Literal["neural"] = "neural"

    def score(self, rows: Array, heads: Array) -> tuple[Array, Array]:
        """Each row's estimate f, and its spread √(gᵀZ⁻¹g/m)."""
        inputs = self.network.layer_inputs(rows)
        if isinstance(self.design, InverseDesign):
            variances = self.design.variances(inputs[-1], heads)
        else:
            variances = self.design.variances(inputs, self.network.slopes(inputs, heads), heads)
        return self.network.estimates(inputs, heads), np.sqrt(variances)
