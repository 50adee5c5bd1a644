"""Everything needed to score one bandit's arms, frozen at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from belated.archive import Array
from belated.exploration.rules import Rule
from belated.features.encoder import Encoder
from belated.features.reading import Features
from belated.models.committee import CommitteeModel
from belated.models.heads import NEW
from belated.models.linear import LinearModel
from belated.models.neural import NeuralModel
from belated.models.nonparametric import NonparametricModel
from belated.models.reward_scale import RewardScale

Model = Annotated[
    CommitteeModel | LinearModel | NeuralModel | NonparametricModel, Field(discriminator="kind")
]


@dataclass(frozen=True)
class Scorer:
    encoder: Encoder
    heads: dict[str, int]
    model: Model
    rule: Rule
    reward_scale: RewardScale
    provisional: bool  # no reward window has closed, so the estimates may run low

    def score(
        self, context: Features, arms: Sequence[str], features: Sequence[Features]
    ) -> tuple[Array, Array]:
        """Each arm's chance of being chosen, and its estimate in the reward's own unit."""
        heads = np.array([self.heads.get(arm, NEW) for arm in arms])
        estimates, spreads = self.model.score(self.encoder.encode(context, features), heads)
        estimates, spreads = estimates.astype(float), spreads.astype(float)
        return self.rule.chances(estimates, spreads), self.reward_scale.restore(estimates)


@dataclass(frozen=True)
class Snapshot:
    version: int = 0
    scorer: Scorer | None = None  # None until something has been learned

    @property
    def feature_count(self) -> int:
        return self.scorer.encoder.feature_count if self.scorer else 0
