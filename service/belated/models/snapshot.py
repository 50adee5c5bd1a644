"""Everything needed to score one bandit's arms, frozen at one moment."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field

from belated.domain.arrays import Array
from belated.exploration.rules import Rule
from belated.features.encoder import Encoder
from belated.models.ensemble import EnsembleModel
from belated.models.linear import LinearModel
from belated.models.neural import NeuralModel
from belated.models.nonparametric import NonparametricModel
from belated.models.reward_scale import RewardScale

Model = Annotated[
    EnsembleModel | LinearModel | NeuralModel | NonparametricModel, Field(discriminator="kind")
]


@dataclass(frozen=True)
class Scorer:
    encoder: Encoder
    heads: dict[str, int]
    model: Model
    rule: Rule
    reward_scale: RewardScale
    provisional: bool  # no reward window has closed, so the estimates may run low

    def predict(self, rows: Array, heads: Array) -> tuple[Array, Array]:
        """Means and spreads, in standard deviations of the reward: by decision, then by arm."""
        if isinstance(self.model, EnsembleModel):
            # It works out a context's terms once for all its arms. The others go row by row.
            scores = self.model.score(rows, heads)
        else:
            scores = self.model.score(rows.reshape(heads.size, -1), heads.ravel())
        means, spreads = (each.astype(float).reshape(heads.shape) for each in scores)
        return means, spreads


@dataclass(frozen=True)
class Snapshot:
    archive_kind: ClassVar[str] = "snapshot"

    version: int = 0
    scorer: Scorer | None = None  # None until something has been learned

    @property
    def feature_count(self) -> int:
        return self.scorer.encoder.feature_count if self.scorer else 0
