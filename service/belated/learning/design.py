"""The design matrix Z = λI + Σ e·ggᵀ, which says how much is known about each direction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from belated.archive import Array
from belated.models.heads import InverseDesign
from belated.models.neural import InverseDiagonal, Network

_ROWS_AT_ONCE = 64
_MOST_ENTRIES = 2**23


def most_heads(size: int) -> int:
    """How many heads of this size are affordable, since each has a matrix."""
    return min(max(_MOST_ENTRIES // size**2, 24), 2048)


def with_heads(array: Array, count: int, new: Array | float = 0) -> Array:
    """`array`, lengthened to `count` heads."""
    if len(array) == count:
        return array
    added = np.broadcast_to(new, (count - len(array), *array.shape[1:]))
    return np.concatenate([array, added], dtype=array.dtype)


@dataclass
class LastLayerDesign:
    """Z⁻¹ over the shared weights and the heads, kept exact by rank-1 updates."""

    regularization: float
    own: Array
    shared: Array

    @classmethod
    def empty(cls, regularization: float, size: int) -> Self:
        return cls(regularization, np.zeros((0, size, size)), np.eye(size) / regularization)

    def grow(self, head_count: int) -> None:
        if len(self.own) < head_count:
            prior = np.eye(len(self.shared)) / self.regularization
            self.own = with_heads(self.own, head_count, prior)

    def add(self, inputs: Array, heads: Array, exposures: Array) -> None:
        """Z += Σ e·ggᵀ. A negative exposure takes back what was added before."""
        for head in np.unique(heads):
            rows = np.flatnonzero(heads == head)
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                some = rows[start : start + _ROWS_AT_ONCE]
                weight = np.diag(exposures[some])
                solved, weight = _woodbury(self.own[head], inputs[some].astype(float), weight)
                # What the arm's own head cannot absorb is evidence about the shared weights.
                _woodbury(self.shared, self.regularization * solved, weight)

    def inverse(self) -> InverseDesign:
        own, shared = self.own.astype(np.float32), self.shared.astype(np.float32)
        return InverseDesign(self.regularization, own, shared)


def _woodbury(inverse: Array, rows: Array, weight: Array) -> tuple[Array, Array]:
    """Turns A⁻¹ into (A + XᵀWX)⁻¹ in place. Returns XA⁻¹ and (W⁻¹ + XA⁻¹Xᵀ)⁻¹."""
    solved = rows @ inverse
    damped = np.linalg.solve(np.eye(len(rows)) + weight @ (solved @ rows.T), weight)
    inverse -= np.dot(solved.T, damped @ solved)
    return solved, damped


@dataclass
class DiagonalDesign:
    """The diagonal of Z, for every weight of the network."""

    regularization: float
    sums: Network  # Σ e·g², laid out like the weights

    @classmethod
    def empty(cls, regularization: float, network: Network) -> Self:
        return cls(regularization, Network.of([np.zeros(a.shape) for a in network.arrays()]))

    def grow(self, head_count: int) -> None:
        sums = self.sums
        self.sums = Network(sums.hidden, sums.shared, with_heads(sums.own, head_count))

    def add(self, inputs: list[Array], slopes: list[Array], heads: Array, exposures: Array) -> None:
        for sums, entering, slope in zip(self.sums.hidden, inputs, slopes, strict=False):
            sums += np.dot(entering.T**2, exposures[:, None] * slope**2)
        last = exposures[:, None] * inputs[-1] ** 2
        self.sums.shared[:] += last.sum(axis=0)
        np.add.at(self.sums.own, heads, last)

    def inverse(self) -> InverseDiagonal:
        # The paper's Z sums ggᵀ/m. Our output weights are its √m·W_L, so their 1/m has cancelled.
        *hidden, shared, own = self.sums.arrays()
        entries = [1 / (self.regularization * sums.shape[1] + sums) for sums in hidden]
        entries += [1 / (self.regularization + sums) for sums in (shared, own)]
        return InverseDiagonal(Network.of([array.astype(np.float32) for array in entries]))
