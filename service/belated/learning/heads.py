"""The design matrix Z = λI + Σ e·xxᵀ over shared weights plus a head for each arm."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from belated.domain.arrays import Array
from belated.models.heads import InverseDesign

ROWS_AT_ONCE = 64
_MAX_ENTRIES = 2**23


def max_heads(entries: int) -> int:
    """How many heads are affordable, if each has a matrix with that many entries."""
    return min(max(_MAX_ENTRIES // max(entries, 1), 24), 2048)


def with_heads(array: Array, count: int, new: Array | float = 0) -> Array:
    """`array`, lengthened to `count` heads."""
    if len(array) == count:
        return array
    added = np.broadcast_to(new, (count - len(array), *array.shape[1:]))
    return np.concatenate([array, added], dtype=array.dtype)


@dataclass
class HeadDesign:
    """Z⁻¹ over the shared weights and the heads, kept exact by rank-1 updates."""

    regularization: float
    own: Array
    shared: Array
    log_growth: float = 0  # log det Z − log det λI

    @classmethod
    def empty(cls, regularization: float, size: int) -> Self:
        return cls(regularization, np.zeros((0, size, size)), np.eye(size) / regularization)

    def grow(self, head_count: int) -> None:
        if len(self.own) < head_count:
            prior = np.eye(len(self.shared)) / self.regularization
            self.own = with_heads(self.own, head_count, prior)

    def add(self, inputs: Array, heads: Array, exposures: Array) -> None:
        """Z += Σ e·xxᵀ. A negative exposure takes back what was added before."""
        for head in np.unique(heads):
            rows = np.flatnonzero(heads == head)
            for start in range(0, len(rows), ROWS_AT_ONCE):
                some = rows[start : start + ROWS_AT_ONCE]
                weight = np.diag(exposures[some])
                own = woodbury(self.own[head], inputs[some].astype(float), weight)
                # What the arm's own head cannot absorb is evidence about the shared weights.
                shared = woodbury(self.shared, self.regularization * own.solved, own.damped)
                self.log_growth += own.growth + shared.growth

    def inverse(self) -> InverseDesign:
        own, shared = self.own.astype(np.float32), self.shared.astype(np.float32)
        return InverseDesign(self.regularization, own, shared)


class Update(NamedTuple):
    solved: Array  # XA⁻¹
    damped: Array  # (W⁻¹ + XA⁻¹Xᵀ)⁻¹
    growth: float  # of log det A


def woodbury(inverse: Array, rows: Array, weight: Array) -> Update:
    """Turns A⁻¹ into (A + XᵀWX)⁻¹ in place: a rank-1 update for each row, all at once."""
    solved = rows @ inverse
    gain = np.eye(len(rows)) + weight @ (solved @ rows.T)
    damped = np.linalg.solve(gain, weight)
    inverse -= np.dot(solved.T, damped @ solved)
    return Update(solved, damped, float(np.linalg.slogdet(gain).logabsdet))
