"""Learns the ridge regression of the linear policies."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from belated.domain.arrays import Array
from belated.domain.policies.linear import Linear
from belated.exploration.rules import Rule
from belated.features.folding import fold
from belated.learning.batches import Relayout, TrainingBatch
from belated.learning.heads import HeadDesign, max_heads, with_heads
from belated.learning.trainer import Trainer
from belated.models.linear import MAX_COLUMNS, LinearModel


@dataclass
class LinearTrainer(Trainer):
    policy: Annotated[Linear, Field(discriminator="name")]
    design: HeadDesign = field(default_factory=lambda: HeadDesign.empty(1, 0))
    moments: Array = field(default_factory=lambda: np.zeros((0, 0)))  # Σ y·x for each head
    kind: Literal["linear"] = "linear"

    def max_heads(self, width: int) -> int:
        return max_heads(min(width, MAX_COLUMNS) ** 2)

    def relayout(self, change: Relayout) -> None:
        size = min(len(change.columns), MAX_COLUMNS)
        self.design = HeadDesign.empty(self.policy.regularization, size)
        self.moments = np.zeros((0, size))

    def learn(self, batch: TrainingBatch) -> None:
        delta, inputs = batch.delta, fold(batch.delta.inputs, MAX_COLUMNS)
        self.design.grow(batch.head_count)
        self.design.add(inputs, delta.heads, delta.exposures)
        self.moments = with_heads(self.moments, batch.head_count)
        for head in np.unique(delta.heads):
            rows = delta.heads == head
            self.moments[head] += delta.rewards[rows] @ inputs[rows]

    def model(self) -> LinearModel:
        own, penalty = self.design.own, self.policy.regularization
        alone = (own @ self.moments[:, :, None])[:, :, 0]
        shared = self.design.shared @ (penalty * alone.sum(axis=0))
        weights = alone + penalty * (own @ shared)
        return LinearModel(weights.astype(np.float32), self.design.inverse())

    def rule(self) -> Rule:
        return self.policy.rule()
