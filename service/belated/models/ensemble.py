"""The default policy's model: a regression, blended with a network if that predicts better."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from belated.domain.arrays import Array
from belated.models.networks import SharedNetwork
from belated.models.regression import RegressionModel


@dataclass(frozen=True)
class EnsembleModel:
    regression: RegressionModel
    network: SharedNetwork | None
    blend_weight: float  # the network's share of an estimate
    kind: Literal["ensemble"] = "ensemble"

    def estimate(self, rows: Array, heads: Array) -> Array:
        return self._blend(self.regression.estimate(rows, heads), rows, heads)

    def score(self, rows: Array, heads: Array) -> tuple[Array, Array]:
        """Each arm's estimate, and the regression's spread. `rows` is by decision, then by arm."""
        estimates, spreads = self.regression.score(rows, heads)
        rows, heads = rows.reshape(heads.size, -1), heads.ravel()
        estimates, spreads = estimates.ravel(), spreads.ravel()
        blended, link = self._blend(estimates, rows, heads), self.regression.link
        # A hardly tried arm may pay more than any reward so far, past the end of the link.
        slopes = np.maximum(link.slope(estimates), link.slope(blended))
        return blended, np.maximum(spreads, slopes * self.regression.intercept_uncertainty(heads))

    def _blend(self, estimates: Array, rows: Array, heads: Array) -> Array:
        if self.network is None:
            return estimates
        link = self.regression.link
        by_network = np.clip(self.network.estimate(rows, heads), link.low, link.low + link.span)
        return estimates + self.blend_weight * (by_network - estimates)
