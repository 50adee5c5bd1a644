"""Keeps the estimates of η1, η2 and eta-adaptive: Steps 2 and 5 of Arya and Yang."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from belated.domain.arrays import Array
from belated.domain.policies.eta import MAX_USEFUL_DIMENSIONS, Eta, decay
from belated.exploration.rules import Rule
from belated.learning.batches import Relayout, TrainingBatch
from belated.learning.trainer import Trainer
from belated.models.nonparametric import NonparametricModel, cells

MAX_POINTS = 8192
_MAX_COORDINATES = 2**21
_MAX_HEADS = 512
_MIN_BANDWIDTH = 1e-4
_CELLS_PER_BANDWIDTH = (8, 4, 2, 1)


@dataclass
class NonparametricTrainer(Trainer):
    policy: Annotated[Eta, Field(discriminator="name")]
    fitted: NonparametricModel | None = None
    decisions: int = 0  # n − 1
    rewards_seen: float = 0  # τ
    kind: Literal["nonparametric"] = "nonparametric"

    def max_heads(self, width: int) -> int:
        return _MAX_HEADS

    def relayout(self, change: Relayout) -> None:
        self.fitted = None

    def learn(self, batch: TrainingBatch) -> None:
        self.decisions = batch.decisions
        if self.fitted is None or len(batch.delta) or len(self.fitted.observed) < batch.head_count:
            self.rewards_seen = float(batch.memory.exposures.sum())
            self.fitted = self._fit(batch)

    def model(self) -> NonparametricModel:
        assert self.fitted is not None
        return self.fitted

    def rule(self) -> Rule:
        return self.policy.rule(n=self.decisions + 1, tau=self.rewards_seen)

    def _fit(self, batch: TrainingBatch) -> NonparametricModel:
        rows = batch.memory
        bandwidth = max(decay(self.policy.bandwidth).at(self.rewards_seen), _MIN_BANDWIDTH)
        kept = np.flatnonzero(rows.exposures)
        kept = kept[np.argsort(rows.heads[kept].astype(np.int16), kind="stable")]
        points, heads = rows.inputs.take(kept, axis=0), rows.heads[kept]
        amounts = np.array([rows.exposures[kept], rows.rewards[kept]])

        most = max(min(MAX_POINTS, _MAX_COORDINATES // max(points.shape[1], 1)), 2 * _MAX_HEADS)
        if points.shape[1] <= MAX_USEFUL_DIMENSIONS:
            for split in _CELLS_PER_BANDWIDTH:
                if len(points) > most:
                    bins = split * math.ceil(1 / bandwidth)
                    points, heads, amounts = _merge_by_cell(points, heads, amounts, bins)
        if len(points) > most:
            points, heads, amounts = _sample(points, heads, amounts, most - batch.head_count)

        return NonparametricModel(
            self.policy.estimator,
            bandwidth,
            np.ascontiguousarray(points.T, np.float32),
            amounts.astype(np.float32),
            np.searchsorted(heads, np.arange(batch.head_count + 1)).tolist(),
            (np.bincount(heads, amounts[0], batch.head_count) > 1 - 1e-9).tolist(),
        )


def _merge_by_cell(
    points: Array, heads: Array, amounts: Array, bins: int
) -> tuple[Array, Array, Array]:
    """Replaces an arm's points in each cell of a grid by one, at their centre of exposure."""
    keys = np.column_stack([heads, cells(points, bins)])
    order = np.lexsort(keys.T[::-1])
    firsts = np.flatnonzero(np.diff(keys[order], axis=0, prepend=-1).any(axis=1))
    merged = np.add.reduceat(amounts[:, order], firsts, axis=1)
    moments = np.add.reduceat((points * amounts[0, :, None])[order], firsts)
    return moments / merged[0, :, None], heads[order][firsts], merged


def _sample(points: Array, heads: Array, amounts: Array, count: int) -> tuple[Array, Array, Array]:
    """About `count` points, evenly spaced by exposure and weighted up, and one of every arm."""
    step = amounts[0].sum() / count
    exposures = step * np.diff(amounts[0].cumsum() // step, prepend=0)
    firsts = np.flatnonzero(np.diff(heads, prepend=-1))
    missed = np.add.reduceat(exposures, firsts) == 0
    exposures[firsts[missed]] = np.add.reduceat(amounts[0], firsts)[missed]
    kept = exposures > 0
    return points[kept], heads[kept], (amounts * exposures / amounts[0])[:, kept]
