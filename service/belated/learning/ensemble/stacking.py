"""How well the members predicted rewards that they had not seen, and so their blend weights."""

from dataclasses import dataclass

import numpy as np

from belated.domain.arrays import Array
from belated.learning.batches import Rows

_FADING = 3  # A prediction made when half as much was known counts an eighth.
_MIN_BLEND_WEIGHT = 0.1
_STANDARD_ERRORS = 1.5


@dataclass
class Stacking:
    """Least squares for w in: reward = blend + w·(network − blend), of the members before it."""

    agreement: float = 0  # Σ residual × difference
    difference: float = 0  # Σ e × difference²
    noise: float = 0  # the variance of `agreement`

    def update(self, delta: Rows, blend: Array, network: Array, remembered: float) -> None:
        """Both estimates are from before `delta`. `remembered` includes it."""
        kept = _kept(delta, remembered)
        differences = network - blend
        products = (delta.rewards - delta.exposures * blend) * differences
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


@dataclass
class Accuracy:
    """Sums of squared errors: the whole ensemble's, and those of guessing the mean reward."""

    ensemble: float = 1
    mean: float = 1

    def update(self, delta: Rows, estimates: Array, mean: float, remembered: float) -> None:
        kept = _kept(delta, remembered)
        errors = [delta.rewards - delta.exposures * each for each in (estimates, mean)]
        self.ensemble = float(kept * self.ensemble + errors[0] @ errors[0])
        self.mean = float(kept * self.mean + errors[1] @ errors[1])

    @property
    def explained(self) -> float:
        """The share of the rewards' variance, R²."""
        return 1 - self.ensemble / self.mean if self.ensemble < self.mean else 0


def _kept(delta: Rows, remembered: float) -> float:
    return float(max(1 - max(delta.exposures.sum(), 0) / remembered, 0) ** _FADING)
