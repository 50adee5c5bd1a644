"""Self-normalised and doubly robust estimates of one candidate's reward, with 95% intervals."""

import math
from typing import NamedTuple

import numpy as np

from belated.analysis.offpolicy.results import Estimate, Judgement, Refusal
from belated.domain.arrays import Array

FEWEST_DECISIONS = 50  # effective ones
FEWEST_REWARDS = 10  # that differ from the commonest
_MOST_UNSUPPORTED = 0.05
_MISFIT_ERRORS = 4
_Z = 1.959964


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


def mean(rewards: Array) -> Estimate:
    return _estimate(rewards.mean(), rewards.var(), len(rewards))


def judge(terms: list[Term]) -> Judgement:
    rewards, surprises, weights, predicted, supports, squares = np.array(terms).T
    count, support, square = len(terms), supports.mean(), squares.mean()
    unsupported = max(1 - support, 0)
    effective = count * support**2 / max(square, np.mean(weights**2)) if support else 0
    judgement: Judgement = {
        "verdict": "unclear",
        "decisions": count,
        "logged_reward": float(rewards.mean()),
        "effective_sample_size": float(effective),
        "unsupported_share": float(unsupported),
        "self_normalised": None,
        "doubly_robust": None,
        "difference": None,
    }
    if refusal := _refusal(rewards, weights, supports, squares, effective):
        judgement["verdict"] = refusal
        return judgement

    normalised = weights @ rewards / weights.sum()
    robust = (predicted + weights * surprises) / support
    # Unsupported choices might have earned anything that a decision has.
    unknown = unsupported * (np.array([rewards.min(), rewards.max()]) - robust.mean())

    def estimate(value: float, seen: Array, expected_variance: float) -> Estimate:
        # A sample that missed the rare large weights understates the variance.
        return _estimate(value, max(seen.var(), expected_variance), count, *unknown)

    inflation, noise = square / support**2, np.mean(surprises**2)
    judgement["self_normalised"] = estimate(
        normalised, weights * (rewards - normalised) / weights.mean(), inflation * rewards.var()
    )
    judgement["doubly_robust"] = estimate(robust.mean(), robust, inflation * noise)
    gains = robust - rewards
    judgement["difference"] = difference = estimate(gains.mean(), gains, (inflation - 1) * noise)
    low, high = difference["interval"]
    judgement["verdict"] = "better" if low > 0 else "worse" if high < 0 else "unclear"
    return judgement


def _refusal(
    rewards: Array, weights: Array, supports: Array, squares: Array, effective: float
) -> Refusal | None:
    if 1 - supports.mean() > _MOST_UNSUPPORTED:
        return "no_support"
    if effective < FEWEST_DECISIONS:
        return "too_few_decisions"
    if len(rewards) - np.unique(rewards, return_counts=True)[1].max() < FEWEST_REWARDS:
        return "too_few_rewards"
    # The weights add up to what is expected, unless the arm affects which decisions are here.
    error = math.sqrt(max((squares - supports**2).sum(), 1))
    if abs((weights - supports).sum()) > _MISFIT_ERRORS * error:
        return "probabilities_misfit"
    return None


def _estimate(
    value: float, variance: float, count: int, below: float = 0, above: float = 0
) -> Estimate:
    reach = _Z * math.sqrt(variance / max(count - 1, 1))
    low, high = value - reach + min(below, 0), value + reach + max(above, 0)
    return {"value": float(value), "interval": (float(low), float(high))}
