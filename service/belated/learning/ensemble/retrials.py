"""How often to try an arm that was dropped, in case it has become the best since.

Each head has Shiryaev's odds that its arm has changed. They grow while the arm is not shown, and
each showing multiplies them by a likelihood ratio: it now pays more than the bandit's recent mean,
against what the model expects. The arm is shown in proportion to its odds. So one that is far
behind is cleared by a few showings, and one that has improved takes more and more of them.
"""

from dataclasses import dataclass, field

import numpy as np

from belated.domain.arrays import Array
from belated.learning.batches import TrainingBatch
from belated.learning.ensemble.regression import Regression
from belated.learning.heads import with_heads
from belated.models.heads import FIRST_OWN

_CHANGES = 0.1  # expected among all arms, each time the bandit's age grows by a factor of e
_YOUNG = 20_000  # Before this many decisions, ordinary exploration still tries every arm.
_RECENT_ROWS = 2000
_DROPPED = 0.1  # of an even share of the recent rows
_MARGIN = 0.2  # in typical effects: by how much an arm that has changed beats the mean
_MAX_WITHOUT_EVIDENCE = 0.02  # which is also the most of the traffic that such arms get together
_MAX_ODDS = 100
_MAX_LOG_RATIO = 2  # of one row. A single surprise is likelier a rare context than a change.


@dataclass
class Retrials:
    """A decision divides each head's odds by its number of arms, among which changes are shared."""

    odds: Array = field(default_factory=lambda: np.zeros(0))

    def move(self, heads: Array) -> None:
        """`heads` says where each was before, or -1."""
        self.odds = np.append(self.odds, 0)[np.where(heads < len(self.odds), heads, -1)]

    def grow(self, head_count: int) -> None:
        self.odds = with_heads(self.odds, head_count)

    def update(self, batch: TrainingBatch, estimates: Array, regression: Regression) -> None:
        """`estimates` are for the rows of the delta, from before they were learned."""
        delta, exposed = batch.delta, np.flatnonzero(batch.memory.exposures)[-_RECENT_ROWS:]
        exposures, heads = batch.memory.exposures[exposed], batch.memory.heads[exposed]
        mean = batch.memory.rewards[exposed].sum() / exposures.sum()
        link = regression.link
        expected = link.logit(estimates)
        improved = np.maximum(expected, link.logit(mean) + _MARGIN * regression.effect)
        ratios = link.successes(delta.rewards, delta.exposures) * (improved - expected)
        ratios -= delta.exposures * (np.logaddexp(0, improved) - np.logaddexp(0, expected))
        ratios = np.minimum(ratios / regression.dispersion, _MAX_LOG_RATIO)
        evidence = np.bincount(delta.heads, ratios, len(self.odds))
        odds = np.minimum(self.odds * np.exp(evidence.clip(-50, 50)), _MAX_ODDS)

        shown = np.bincount(heads, minlength=len(odds))
        dropped = shown < _DROPPED * len(heads) / np.count_nonzero(shown)
        dropped[:FIRST_OWN] = False
        age = batch.decisions
        hazard = _CHANGES * batch.revealed * age / (age + _YOUNG) ** 2
        self.odds = np.maximum(odds, np.minimum(odds + hazard * dropped, _MAX_WITHOUT_EVIDENCE))
