"""Compares arms within groups of decisions, by the randomness of the policy's own draws.

A draw's surprise is 1 for the chosen arm, less each arm's probability. Whatever the policy knew,
it is unrelated to the reward unless the arms differ. Its sum with the centred reward, U, has the
mean Iθ, where θ is the arms' effects and I is the covariance of the draws. This is the estimator
of Krishnamurthy, Wu and Syrgkanis in "Semiparametric Contextual Bandits" (ICML 2018).
It divides by no probability.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import sparray
from scipy.special import logsumexp

from belated.domain.arrays import Array

# The prior's standard deviations for an arm's effect, in those of the reward.
_SIZES = np.array([0.05, 0.15, 0.5])[:, None, None]
_PRIOR_WEIGHT = 2  # that a group's rewards vary as everyone's do
_DRAWS = 4000


@dataclass(frozen=True)
class Likelihood:
    """A normal one, of the arms' effects in each group. The last axes are (groups, arms)."""

    precision: Array
    score: Array

    def evidence_of_difference(self) -> Array:
        """The log Bayes factor that each group's effects depart from effects that all share."""
        precision, score = self.precision[..., None, :, :], self.score[..., None, :]
        own, covariance = _evidence(precision, score, _SIZES)
        # What each group still says of the shared effects, once its own are integrated out.
        kept = np.eye(score.shape[-1]) - precision @ covariance
        shared, _ = _evidence((kept @ precision).sum(-4), _times(kept, score).sum(-3), _SIZES[-1])
        pooled, _ = _evidence(self.precision.sum(-3), self.score.sum(-2), _SIZES[-1])
        return logsumexp(own.sum(-2) + shared, axis=-1) - np.log(len(_SIZES)) - pooled

    @cached_property
    def _covariance(self) -> Array:
        return _evidence(self.precision, self.score, _SIZES[-1])[1]

    @cached_property
    def effects(self) -> Array:
        return _times(self._covariance, self.score)

    def chances_of_being_best(self) -> Array:
        draws = self.effects + _draws(self._covariance)
        return (draws.argmax(-1)[..., None] == np.arange(draws.shape[-1])).mean(0)

    def p_of_one_best_arm(self) -> float:
        """Small if every arm is beaten in some groups. It is Gail and Simon's test, for many arms.

        Each arm's squared deficits are added up, and compared with those of arms that all tie.
        """
        arms = self.score.shape[-1]
        noise = self._covariance @ self.precision @ self._covariance + 1e-9 * np.eye(arms)
        variances = np.einsum("gaa->ga", noise)
        effects, p_values = np.vstack([self.effects[None], _draws(noise)]), []
        for arm in range(arms):
            errors = np.sqrt(np.abs(variances + variances[:, [arm]] - 2 * noise[:, arm]) + 1e-12)
            deficits = (((effects - effects[..., [arm]]) / errors).max(-1) ** 2).sum(-1)
            p_values.append(np.mean(deficits >= deficits[0]))
        return float(max(p_values))


class Moments:
    """What each decision adds to the sums that a likelihood needs, so that groups are cheap."""

    def __init__(self, chosen: Array, probabilities: Array, rewards: Array) -> None:
        """`rewards` must have a variance of about 1."""
        self._arms = probabilities.shape[1]
        eye = np.eye(self._arms)
        surprises = eye[chosen] - probabilities
        information = probabilities[:, None] * (eye - probabilities[..., None])
        randomness = np.einsum("naa->n", information)[:, None]
        powers = rewards[:, None] ** np.arange(3)
        by_power = np.hstack([randomness, surprises, surprises**2])[:, None] * powers[..., None]
        self.rows = np.hstack([part.reshape(len(chosen), -1) for part in (by_power, information)])

    def sums(self, members: sparray) -> Array:
        """`members` has a row for each group, and a column for each decision."""
        return members @ self.rows

    def likelihood(self, sums: Array) -> Likelihood:
        arms, shape = self._arms, sums.shape[:-1]
        information = sums[..., -(arms**2) :].reshape(*shape, arms, arms)
        ones, firsts, seconds = np.moveaxis(sums[..., : -(arms**2)].reshape(*shape, 3, -1), -2, 0)
        mean = firsts[..., :1] / np.maximum(ones[..., :1], 1e-9)
        centred, squares = firsts - mean * ones, seconds - 2 * mean * firsts + mean**2 * ones
        variance = (squares[..., :1] + _PRIOR_WEIGHT) / (ones[..., :1] + _PRIOR_WEIGHT)

        # One large reward for an arm that was hardly tried is far from normal. So an arm's
        # variance is the larger of that expected and that seen.
        expected = variance * np.einsum("...aa->...a", information)
        excess = np.maximum(squares[..., 1 + arms :] - expected, 0) + 1e-6
        noise = variance[..., None] * information + excess[..., None] * np.eye(arms)
        weights = np.linalg.solve(noise, information).mT
        return Likelihood(weights @ information, _times(weights, centred[..., 1 : 1 + arms]))


def _evidence(precision: Array, score: Array, size: Array) -> tuple[Array, Array]:
    """For effects with a normal prior: the log Bayes factor against none, and their covariance."""
    relative = np.eye(score.shape[-1]) + size**2 * precision
    covariance = size**2 * np.linalg.inv(relative)
    fit = np.vecdot(score, _times(covariance, score))
    return (fit - np.linalg.slogdet(relative)[1]) / 2, covariance


def _draws(covariances: Array) -> Array:
    """Normal ones, with the axes (draws, groups, arms). The same log gives the same answer."""
    standard = np.random.default_rng(0).standard_normal((*covariances.shape[:-1], _DRAWS))
    return np.moveaxis(np.linalg.cholesky(covariances) @ standard, -1, 0)


def _times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[..., None])[..., 0]
