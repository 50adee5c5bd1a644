"""The network's blend weight, by how both members predicted rewards that they had not seen."""

from dataclasses import dataclass

import numpy as np

from belated.domain.arrays import Array
from belated.learning.batches import Rows

_FADING = 3  # A prediction made when half as much was known counts an eighth.
_MIN_BLEND_WEIGHT = 0.1
_STANDARD_ERRORS = 1.5


@dataclass
class Stacking:
    """Least squares for w in: reward = regression + w·(network − regression)."""

    agreement: float = 0  # Σ residual × difference
    difference: float = 0  # Σ e × difference²
    noise: float = 0  # the variance of `agreement`

    def update(self, delta: Rows, regression: Array, network: Array, remembered: float) -> None:
        """Both members' estimates are from before `delta`. `remembered` includes it."""
        kept = max(1 - max(delta.exposures.sum(), 0) / remembered, 0) ** _FADING
        differences = network - regression
        products = (delta.rewards - delta.exposures * regression) * differences
        self.agreement = float(kept * self.agreement + products.sum())
        self.difference = float(kept * self.difference + delta.exposures @ differences**2)
        # Exposure falls only when a delay curve is revised, which moves many rows as one.
        revised = products[delta.exposures < 0].sum()
        self.noise = float(kept**2 * self.noise + products @ products + revised**2)

    @property
    def blend_weight(self) -> float:
        """Zero unless the network clearly helps."""
        least = max(_MIN_BLEND_WEIGHT * self.difference, _STANDARD_ERRORS * np.sqrt(self.noise))
        if self.difference <= 0 or self.agreement <= least:
            return 0
        return min(self.agreement / self.difference, 1)
