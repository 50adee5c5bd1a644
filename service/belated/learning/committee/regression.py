"""Learns the regression: a fit to all of memory now and then, and small steps in between."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit

from belated.domain.arrays import Array
from belated.learning.committee.posterior import Likelihood
from belated.learning.committee.relevance import Relevance
from belated.learning.lessons import Lesson, Rows
from belated.learning.reward_range import RewardRange
from belated.models.regression import Blocks, Link, RegressionModel

_GROWTH_BETWEEN_FITS = 0.15
_ROUNDS_OF_A_FIT = 2
_STEPS_OF_A_FIT = 15
_STEPS_FOR_NEWS = 3
_LARGEST_EFFECT = 4  # in f
_ROWS_OF_BELIEF_IN_NOISE = 20

# An arm that starts unluckily is never tried again unless its level is doubted more than the rest.
_DOUBT_OF_LEVELS = 5


@dataclass
class Regression:
    """The posterior is normal, with a diagonal covariance."""

    relevance: Relevance
    link: Link = field(default_factory=lambda: Link(0, 1, 0))
    effect: float = 1  # a typical one, in f
    dispersion: float = 1  # the noise, as a multiple of a coin's with the same mean
    weights: Array = field(default_factory=lambda: np.zeros(0))
    curvature: Array = field(default_factory=lambda: np.zeros(0))
    head_count: int = 0
    until_next_fit: float = 0  # rewards' worth of evidence

    @property
    def is_fitted(self) -> bool:
        return self.head_count > 0

    def learn(self, lesson: Lesson, reward_range: RewardRange) -> None:
        first = not self.is_fitted
        self.grow(lesson.head_count)
        self.until_next_fit -= max(lesson.revealed, float(np.abs(lesson.news.exposures).sum()))
        if self.until_next_fit <= 0 and (first or not lesson.hurried):
            self._choose_link(lesson.memory, reward_range)
            self._fit(lesson, first)
        elif len(lesson.news):
            self._step(lesson)

    def grow(self, head_count: int) -> None:
        if head_count > self.head_count:
            added = len(self.relevance.of_weights(head_count)) - len(self.weights)
            self.weights = np.pad(self.weights, (0, added))
            self.curvature = np.pad(self.curvature, (0, added))
            self.head_count = head_count

    def estimate(self, rows: Array, heads: Array) -> Array:
        """What `model` would estimate, without the cost of its variances."""
        basis = self.relevance.basis
        weights = Blocks.of(self.weights.astype(np.float32), basis)
        f = weights.apply(basis.context_terms(rows), basis.arm_terms(rows), heads)
        return self.link.reward(f)

    def model(self) -> RegressionModel:
        basis = self.relevance.basis
        variances = (self.dispersion / (self._precision() + self.curvature)).astype(np.float32)
        Blocks.of(variances, basis).own[:, 0] *= _DOUBT_OF_LEVELS
        return RegressionModel(basis, self.link, self.weights.astype(np.float32), variances)

    def _precision(self) -> Array:
        """Of the prior, beside a likelihood that is not divided by the dispersion."""
        return self.dispersion / self.effect**2 / self.relevance.of_weights(self.head_count)

    def _step(self, lesson: Lesson) -> None:
        """Takes in the news, with the posterior so far as the prior."""
        news = Likelihood(lesson.news, self.relevance.basis, self.link, self.head_count)
        shares = news.shares(self.weights)
        gained = news.curvature(lesson.gains * shares * (1 - shares))
        precision = self._precision() + self.curvature
        self.weights = news.mode(self.weights, self.weights, precision, gained, _STEPS_FOR_NEWS)
        self.curvature = self.curvature + gained

    def _fit(self, lesson: Lesson, first: bool) -> None:
        """Finds the weights, the keys' relevance and the noise, each in turn given the others."""
        memory = Likelihood(lesson.memory, self.relevance.basis, self.link, self.head_count)
        shares = memory.shares(self.weights)
        unexplained = _dispersion(
            memory, self.link.share(np.zeros(len(shares))), lesson.weights, belief=1, believed=1
        )
        if first:
            self.dispersion = unexplained
        for _ in range(_ROUNDS_OF_A_FIT + first):
            precision, bends = self._precision(), memory.exposures * shares * (1 - shares)
            self.curvature = memory.curvature(bends)
            self.weights = memory.mode(self.weights, 0, precision, self.curvature, _STEPS_OF_A_FIT)
            shares = memory.shares(self.weights)
            determined = memory.determined(bends, self.curvature, precision)
            self.relevance.update(self.weights / self.effect, determined, self.head_count)
            # Residuals understate the noise by about one row for each weight that they settled.
            belief = _ROWS_OF_BELIEF_IN_NOISE + determined.sum()
            self.dispersion = _dispersion(memory, shares, lesson.weights, belief, unexplained)
        self.until_next_fit = _GROWTH_BETWEEN_FITS * min(float(memory.exposures.sum()), len(shares))

    def _choose_link(self, rows: Rows, reward_range: RewardRange) -> None:
        low, span, effect = reward_range
        mean = np.clip((rows.rewards.sum() / rows.exposures.sum() - low) / span, 1e-6, 1 - 1e-6)
        self.link = Link(low, span, float(logit(mean)))
        self.effect = float(min(effect / span / (mean * (1 - mean)), _LARGEST_EFFECT))


def _dispersion(
    rows: Likelihood, shares: Array, weights: Array, belief: float, believed: float
) -> float:
    """With `belief` rows' worth of a prior. Thinning adds to the noise; fading takes none away."""
    squares = (rows.successes - rows.exposures * shares) ** 2 / np.minimum(weights, 1)
    mean = np.average(shares, weights=rows.exposures)
    prior = belief * mean * (1 - mean)
    return float(
        (squares.sum() + prior * believed) / (rows.exposures @ (shares * (1 - shares)) + prior)
    )
