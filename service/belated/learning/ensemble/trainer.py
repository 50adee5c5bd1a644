"""Trains both members on the same batches, and validates them on each before they learn it."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from belated.domain.policies import Auto
from belated.domain.policies.neural import NeuralTs
from belated.exploration.rules import Rule
from belated.features.basis import Basis
from belated.learning.batches import Relayout, RewardRange, TrainingBatch
from belated.learning.ensemble.regression import Regression
from belated.learning.ensemble.relevance import Relevance
from belated.learning.ensemble.stacking import Stacking
from belated.learning.neural.training import Training
from belated.learning.trainer import Trainer
from belated.models.ensemble import EnsembleModel
from belated.models.networks import SharedNetwork

_MAX_HEADS = 2048
_MAX_OWN_WEIGHTS = 2**19
_HOLDOUT_SHARE = 0.2  # of memory at most, to validate the members on after a relayout
_MAX_REGULARIZATION = 1e4
_EARLY_ROWS = 1000  # for which the network trains at full pace, whatever its blend weight
_PACE_WHEN_UNUSED = 0.2


@dataclass
class EnsembleTrainer(Trainer):
    network: Training
    regression: Regression | None = None  # until the first relayout
    stacking: Stacking = field(default_factory=Stacking)
    kind: Literal["ensemble"] = "ensemble"

    @classmethod
    def start(cls, seed: int) -> Self:
        return cls(Training.start(NeuralTs(), seed))

    def max_heads(self, width: int) -> int:
        return min(_MAX_OWN_WEIGHTS // width, _MAX_HEADS)

    def row_bytes(self) -> int:
        """What a remembered row costs a fit: its terms, and its crosses' time counted as room."""
        basis = self._regression.relevance.basis
        return 4 * (len(basis.context_keys) + len(basis.arm_keys)) + math.prod(basis.crossed_shape)

    def relayout(self, change: Relayout) -> None:
        self.network.relayout(change)
        before = self.regression.relevance if self.regression else None
        self.regression = Regression(Relevance.start(Basis.of(change.encoder), before))

    def learn(self, batch: TrainingBatch) -> None:
        reward_range = RewardRange.of(batch)
        self.network.grow(batch)
        if not self._regression.is_fitted:
            # After a relayout every row is in the delta, but the network has seen the older ones.
            known, newest = batch.split(min(batch.unseen, int(_HOLDOUT_SHARE * len(batch.memory))))
            if not (known.memory.exposures.any() and len(newest.delta)):
                self._train(batch, reward_range)
                return
            self._train(known, reward_range)
            batch = newest
        self._validate(batch, reward_range)
        self._train(batch, reward_range)

    def model(self) -> EnsembleModel:
        blend_weight = self.stacking.blend_weight
        return EnsembleModel(
            self._regression.model(), self._served() if blend_weight else None, blend_weight
        )

    def rule(self) -> Rule:
        return Auto().rule()

    def predictor(self) -> EnsembleModel:
        return self.model()

    @property
    def _regression(self) -> Regression:
        assert self.regression is not None
        return self.regression

    def _validate(self, batch: TrainingBatch, reward_range: RewardRange) -> None:
        self._regression.grow(batch.head_count)
        delta, (low, span, _) = batch.delta, reward_range
        by_regression = self._regression.estimate(delta.inputs, delta.heads)
        by_network = self._served().estimate(delta.inputs, delta.heads).clip(low, low + span)
        remembered = min(batch.memory.exposures.sum(), len(batch.memory))
        self.stacking.update(delta, by_regression, by_network, remembered)

    def _train(self, batch: TrainingBatch, reward_range: RewardRange) -> None:
        self._regression.learn(batch, reward_range)
        if not self.stacking.blend_weight and batch.memory.exposures.sum() > _EARLY_ROWS:
            batch = replace(batch, revealed=_PACE_WHEN_UNUSED * batch.revealed)
        # Weak signals need regularization many times stronger than suits strong ones.
        penalty = {"regularization": min(reward_range.effect**-2, _MAX_REGULARIZATION)}
        self.network.policy = self.network.policy.model_copy(update=penalty)
        self.network.train(batch)

    def _served(self) -> SharedNetwork:
        return SharedNetwork(self.network.weights.served)
