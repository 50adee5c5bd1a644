"""Everything needed to score one bandit's arms, frozen at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
import orjson
from pydantic import Field

from belated.domain.arms import offered
from belated.domain.arrays import Array
from belated.exploration.rules import Rule
from belated.features.encoder import Encoder
from belated.features.reading import FeatureReader
from belated.features.values import Features
from belated.models.committee import CommitteeModel
from belated.models.heads import NEW
from belated.models.linear import LinearModel
from belated.models.neural import NeuralModel
from belated.models.nonparametric import NonparametricModel
from belated.models.reward_scale import RewardScale

Model = Annotated[
    CommitteeModel | LinearModel | NeuralModel | NonparametricModel, Field(discriminator="kind")
]


class Situation(NamedTuple):
    context: Features
    arms: Sequence[str]
    features: Sequence[Features]  # of each arm

    @classmethod
    def read(cls, context: str, arms: str) -> Self:
        """From the JSON that a decision keeps."""
        read, by_id = FeatureReader().read, offered(arms)
        return cls(read(orjson.loads(context)), list(by_id), list(map(read, by_id.values())))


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
        probabilities, estimates = self.score_all([Situation(context, arms, features)])
        return probabilities[0], estimates[0]

    def score_all(self, situations: Sequence[Situation]) -> tuple[Array, Array]:
        """Likewise, with a row for each situation. They must all have as many arms."""
        rows = self.encoder.encode_all([(each.context, each.features) for each in situations])
        head = self.heads.get
        heads = np.array([[head(arm, NEW) for arm in each.arms] for each in situations])
        if isinstance(self.model, CommitteeModel):
            # It works out a context's terms once for all its arms. The others go row by row.
            scores = self.model.score(rows, heads)
        else:
            scores = self.model.score(rows.reshape(heads.size, -1), heads.ravel())
        estimates, spreads = (each.astype(float).reshape(heads.shape) for each in scores)
        return self.rule.probabilities(estimates, spreads), self.reward_scale.restore(estimates)


@dataclass(frozen=True)
class Snapshot:
    version: int = 0
    scorer: Scorer | None = None  # None until something has been learned

    @property
    def feature_count(self) -> int:
        return self.scorer.encoder.feature_count if self.scorer else 0
