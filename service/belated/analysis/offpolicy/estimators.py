"""Self-normalised and doubly robust estimates of one policy's reward, with 95% intervals."""

import math
from typing import NamedTuple

import numpy as np

from belated.analysis.comparison.difference import ALPHA, Difference, error_and_outlier
from belated.analysis.comparison.estimator import FEWEST, MISFIT_ERRORS, MOST_UNSUPPORTED
from belated.analysis.offpolicy.results import Estimate, Judgement, Refusal
from belated.domain.arrays import Array

FEWEST_DECISIONS = 50  # effective ones


class Term(NamedTuple):
    """What one decision says about one candidate."""

    reward: float
    surprise: float  # the reward, less its prediction
    weight: float
    predicted: float  # for the candidate's supported choices
    support: float  # the mean of the weight, over the arms that might have been drawn
    square: float  # and the mean of its square


def largest_weight(decisions: int) -> float:
    """No decision may outweigh one of the fewest that are needed. The excess is unsupported."""
    return max(decisions / FEWEST_DECISIONS, FEWEST_DECISIONS**0.5)


def term(
    logged: Array, wanted: Array, predictions: Array, shown: int, reward: float, cap: float
) -> Term:
    """`logged` and `wanted` are each arm's probability in the log and under the candidate."""
    supported = np.minimum(wanted, cap * logged)
    weights = np.divide(supported, logged, out=np.zeros(len(logged)), where=logged > 0)
    return Term(
        reward,
        reward - predictions[shown],
        weights[shown],
        float(supported @ predictions),
        supported.sum(),
        float(supported @ weights),
    )


def judge(terms: list[Term], clusters: Array) -> Judgement:
    """Terms with the same number in `clusters`, such as a subject's, are not independent."""
    rewards, surprises, weights, predicted, supports, squares = np.array(terms).T
    count, support, square = len(terms), supports.mean(), squares.mean()
    unsupported, logged = float(max(1 - support, 0)), float(rewards.mean())
    effective = float(count * support**2 / max(square, np.mean(weights**2)) if support else 0)
    if refusal := _refusal(rewards, weights, supports, squares, effective):
        return declined(refusal, count, logged, effective, unsupported)

    normalised = weights @ rewards / weights.sum()
    robust = (predicted + weights * surprises) / support
    # Unsupported choices might have earned anything that a decision has.
    below, above = unsupported * (np.array([rewards.min(), rewards.max()]) - robust.mean())
    unknown, freedom = (min(float(below), 0), max(float(above), 0)), len(np.unique(clusters)) - 1
    if freedom + 1 < FEWEST:
        return declined("too_few_decisions", count, logged, effective, unsupported)

    def difference(value: float, seen: Array, expected_variance: float) -> Difference:
        # A sample that missed the rare large weights understates the variance.
        influence = np.bincount(clusters, seen - seen.mean()) / count
        error, outlier = error_and_outlier(influence, expected_variance / count)
        return Difference(
            gain=float(value), error=error, outlier=outlier, unknown=unknown, freedom=freedom
        )

    inflation, noise = square / support**2, np.mean(surprises**2)
    residuals, gains = weights * (rewards - normalised) / weights.mean(), robust - rewards
    gain = difference(gains.mean(), gains, (inflation - 1) * noise)
    return {
        "verdict": gain.verdict(),
        "decisions": count,
        "logged_reward": logged,
        "effective_sample_size": effective,
        "unsupported_share": unsupported,
        "self_normalised": estimate(difference(normalised, residuals, inflation * rewards.var())),
        "doubly_robust": estimate(difference(robust.mean(), robust, inflation * noise)),
        "difference": estimate(gain),
    }


def declined(
    refusal: Refusal,
    decisions: int = 0,
    logged: float | None = None,
    effective: float = 0,
    unsupported: float = 0,
) -> Judgement:
    return {
        "verdict": refusal,
        "decisions": decisions,
        "logged_reward": logged,
        "effective_sample_size": effective,
        "unsupported_share": unsupported,
        "self_normalised": None,
        "doubly_robust": None,
        "difference": None,
    }


def estimate(found: Difference, alpha: float = ALPHA) -> Estimate:
    return {"value": found.gain, "interval": found.interval(alpha)}


def _refusal(
    rewards: Array, weights: Array, supports: Array, squares: Array, effective: float
) -> Refusal | None:
    if 1 - supports.mean() > MOST_UNSUPPORTED:
        return "no_support"
    if effective < FEWEST_DECISIONS:
        return "too_few_decisions"
    if len(rewards) - np.unique(rewards, return_counts=True)[1].max() < FEWEST:
        return "too_few_rewards"
    # The weights add up to what is expected, unless the arm affects which decisions are here.
    error = math.sqrt(max((squares - supports**2).sum(), 1))
    if abs((weights - supports).sum()) > MISFIT_ERRORS * error:
        return "probabilities_misfit"
    return None
