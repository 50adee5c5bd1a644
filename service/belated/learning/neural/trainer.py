"""Lines 11 and 12 of Algorithm 1: the updates of Z and θ."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from belated.domain.arrays import Array
from belated.domain.policies.neural import Neural, Progress
from belated.exploration.rules import Rule
from belated.learning.batches import Relayout, Rows, TrainingBatch
from belated.learning.heads import max_heads
from belated.learning.neural.designs import DenseDesign, Design, empty_design, wants_full
from belated.learning.neural.training import MAX_EXPLICIT_WORK, Training
from belated.learning.trainer import Trainer
from belated.models.neural import NeuralModel

_ROWS_AT_ONCE = 4096


@dataclass
class NeuralTrainer(Trainer):
    training: Training
    design: Design
    revealed: float = 0  # |I_t|
    kind: Literal["neural"] = "neural"

    @classmethod
    def start(cls, policy: Neural, seed: int) -> Self:
        training = Training.start(policy, seed)
        return cls(training, empty_design(policy, training.weights.initial))

    @property
    def policy(self) -> Neural:
        return self.training.policy

    def max_heads(self, width: int) -> int:
        units = self.policy.width
        return max_heads(units * width if self.policy.network == "paper" else (units + 1) ** 2)

    def relayout(self, change: Relayout) -> None:
        self.training.relayout(change)
        self.design = empty_design(self.policy, self.training.weights.initial)

    def learn(self, batch: TrainingBatch) -> None:
        self.training.grow(batch)
        delta, gains, initial = batch.delta, batch.gains, self.training.weights.initial
        full = isinstance(self.design, DenseDesign) and not self.design.output_only
        if full and not wants_full(self.policy, initial):
            self.design = empty_design(self.policy, initial)
            delta, gains = batch.memory, batch.memory.exposures
        self.design.grow(initial)
        self._update_design(delta, gains)
        self.training.train(batch)
        self.revealed = float(batch.memory.exposures.sum())

    def model(self) -> NeuralModel:
        return NeuralModel(self.training.served(), self.design.inverse())

    def rule(self) -> Rule:
        steps = self.training.latest_steps
        return self.policy.rule(Progress(self.revealed, steps, self.design.log_growth))

    def _update_design(self, rows: Rows, gains: Array) -> None:
        """Z += e·ggᵀ/m, by the gradient at the weights of this moment, not of the decision."""
        size = self.policy.parameters(rows.inputs.shape[1], arms=1)
        work = self.design.matrix.size if isinstance(self.design, DenseDesign) else size
        gained = np.flatnonzero(gains)
        # After a relayout every row is new. If that is too much work, a sample stands for them.
        stride = max(math.ceil(len(gained) * work / MAX_EXPLICIT_WORK), 1)
        network, gained = self.training.served(), gained[::stride]
        for start in range(0, len(gained), _ROWS_AT_ONCE):
            some = gained[start : start + _ROWS_AT_ONCE]
            _, gradient = network.evaluate(rows.inputs[some], rows.heads[some])
            self.design.add(gradient, rows.heads[some], stride * gains[some])
