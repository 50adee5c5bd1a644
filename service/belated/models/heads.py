"""A model's last layer is weights that all arms share, plus a head of weights for each arm."""

from dataclasses import dataclass

import numpy as np

from belated.domain.arrays import Array

NEW = 0  # The head of an arm that has not been tried. No row has it.
POOLED = 1  # The head that arms share when there is no room for one each.
FIRST_OWN = 2


@dataclass(frozen=True)
class InverseDesign:
    """Z⁻¹ for shared weights plus heads, without the whole matrix.

    A row touches the shared weights and one head, so Z is arrow-shaped, and its inverse follows
    from the inverse of each head's block and the inverse of their Schur complement.
    """

    regularization: float
    own: Array  # (heads, n, n)
    shared: Array  # (n, n)

    def variances(self, inputs: Array, heads: Array) -> Array:
        """gᵀZ⁻¹g for each row of inputs to the last layer."""
        solved = np.array([self.own[head] @ row for head, row in zip(heads, inputs, strict=True)])
        unexplained = self.regularization * solved
        variances = (solved * inputs + (unexplained @ self.shared) * unexplained).sum(axis=1)
        return np.maximum(variances, 0)
