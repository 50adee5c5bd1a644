"""The difference in reward between two arms, or between an arm and the log as it was.

Each row is weighted by the inverse of its probability, so that both arms stand for the same
visitors. Each period is weighted by the precision that its probabilities promise for both arms, so
that they stand for the same times, and a time when some visitors could not get one counts for
nothing. Errors are summed by cluster.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from belated.analysis.comparison.difference import Difference, error_and_outlier
from belated.analysis.comparison.means import Mean, horizon, mean, still_to_come
from belated.analysis.comparison.sample import Part, Sample
from belated.domain.arrays import Array

Refusal = Literal[
    "never_together",
    "no_support",
    "too_few_decisions",
    "too_few_rewards",
    "probabilities_misfit",
    "rewards_pending",
]

FEWEST = 10  # effective decisions and subjects of an arm, and unusual outcomes of both
MOST_UNSUPPORTED = 0.05
MISFIT_ERRORS = 4
_MANY = 100  # decisions on offer, of which too few are usable only if the chances were lopsided
_TIGHTEST_AT = 100
_FEWEST_DELAYS, _STILL_ARRIVING = 3, 0.15


class _Side(NamedTuple):
    part: Part
    weights: Array
    expected_weight: float  # what they should add up to
    expected_size: float  # the effective sample that the probabilities promise


@dataclass(frozen=True)
class Contrast(Difference):
    """The first, less the second."""

    first: Mean
    second: Mean
    decisions: int  # in which both were on offer
    size: float  # the smaller effective sample
    horizon: float  # Rewards count if they came within this time.
    pending: tuple[bool, bool]  # for each: whether there is no telling how much more will come

    @property
    def may_be_overtaken(self) -> bool:
        return self.pending[self.gain > 0]


def between(sample: Sample, first: int, second: int) -> Contrast | Refusal:
    inverses = np.array([sample.inverse_probabilities(arm) for arm in (first, second)])
    both = inverses.all(axis=0)
    inverses[:, ~both] = 0
    sizes, period = sample.group_sizes * both, sample.assignment.period
    if not sizes.any():
        return "never_together"
    variances = np.bincount(period, sizes * inverses.sum(axis=0))
    factors = (np.bincount(period, sizes) / np.where(variances > 0, variances, np.inf))[period]
    factors *= both
    inverses[:, factors == 0] = 0
    sides = [
        _arm_side(sample, arm, factors, inverse)
        for arm, inverse in zip((first, second), inverses, strict=True)
    ]
    if min(side.expected_size for side in sides) < FEWEST and sizes.sum() >= _MANY * FEWEST:
        return "no_support"
    return _contrast(sample, sides, int(sizes.sum()))


def against_log(sample: Sample, arm: int, cap: float) -> Contrast | Refusal:
    """Showing the arm wherever it was on offer, with no weight above `cap`."""
    inverse = sample.inverse_probabilities(arm)
    offered = inverse > 0
    if not offered.any():
        return "too_few_decisions"
    if inverse.max() <= 1:
        return "never_together"
    if (unsupported := unsupported_share(sample, arm, cap)) > MOST_UNSUPPORTED:
        return "no_support"
    second_moments = np.minimum(inverse, cap) ** 2 / np.maximum(inverse, 1)
    shown = _arm_side(sample, arm, offered, second_moments, cap)
    shown = shown._replace(expected_weight=shown.expected_weight * (1 - unsupported))
    size, weights = float(sample.group_sizes @ offered), offered[sample.assignment.group]
    logged = _Side(sample.whole, weights[sample.whole.rows].astype(float), size, size)
    return _contrast(sample, [shown, logged], int(size), unsupported)


def unsupported_share(sample: Sample, arm: int, cap: float) -> float:
    inverse, sizes = sample.inverse_probabilities(arm), sample.group_sizes
    return float(sizes @ (1 - cap / np.maximum(inverse, cap)) / (sizes @ (inverse > 0) or 1))


def _arm_side(
    sample: Sample, arm: int, factors: Array, inverse: Array, cap: float = math.inf
) -> _Side:
    part, sizes = sample.by_arm[arm], sample.group_sizes
    probability, group = sample.assignment.probability, sample.assignment.group
    weights = factors[group[part.rows]] * np.minimum(1 / probability[part.rows], cap)
    expected = float(sizes @ factors)
    size = expected and expected**2 / float((factors**2 * sizes) @ inverse)
    return _Side(part, weights, expected, size)


def _contrast(
    sample: Sample, sides: list[_Side], decisions: int, unsupported: float | None = None
) -> Contrast | Refusal:
    """`unsupported` is given if the second side is the whole log."""
    if not all(side.expected_size >= FEWEST and side.weights.any() for side in sides):
        return "too_few_decisions"
    within = min(horizon(sample, side.part, side.weights) for side in sides)
    one, other = (mean(sample, side.part, side.weights, within) for side in sides)
    if not (one and other):
        return "too_few_rewards"
    first, second, influence = one[0], other[0], one[1] - other[1]
    means = first, second
    # A sample that missed its rare large weights looks larger than it is.
    sizes = np.minimum([side.expected_size for side in sides], [each.size for each in means])
    gain, shares = first.value - second.value, sizes / sizes.sum()
    evidence = _evidence(means, sizes)
    if refusal := _refusal(sample, sides, means, evidence):
        return refusal

    # And a small arm that has yet to meet a large reward looks both poor and steady.
    if unsupported is None:
        pooled = shares @ [first.variance, second.variance] + shares.prod() * gain**2
        floor = pooled * (1 / sizes).sum()
    else:  # The log holds the arm's own rows.
        floor = second.variance * (1 / sizes[0] - 1 / sizes[1])
    error, outlier = error_and_outlier(influence, floor)
    freedom = max(min(each.clusters for each in means) - 1.0, 1)
    if sample.has_totals and error:
        # Their decisions' variance is known. Only what the clusters add to it is estimated.
        outlier, excess = 0, 1 - floor / error**2
        freedom = freedom / excess**2 if excess > 0 else math.inf

    pending, to_come = _unseen(sample, means, within)
    moves = np.array([to_come[0], -to_come[1]])
    unknown = (unsupported or 0) * (np.array([second.lowest, second.highest]) - first.value)
    return Contrast(
        first,
        second,
        decisions,
        size=float(sizes.min()),
        horizon=within,
        pending=pending,
        gain=gain,
        error=error,
        outlier=outlier,
        unknown=(
            float(moves.clip(max=0).sum() + min(unknown[0], 0)),
            float(moves.clip(min=0).sum() + max(unknown[1], 0)),
        ),
        freedom=freedom,
        progress=evidence / _TIGHTEST_AT if sample.watched else None,
    )


def _evidence(means: tuple[Mean, Mean], sizes: Array) -> float:
    """The smaller side's informative outcomes. Among rare clicks, only the clicks tell anything."""
    unusual = sizes @ [each.unusual for each in means] / sizes.sum()
    spread = max(each.highest for each in means) - min(each.lowest for each in means)
    # Arms that always and never pay have no unusual outcome, yet each decision tells them apart.
    apart = spread and abs(means[0].value - means[1].value) / spread
    return float(sizes.min() * max(unusual, apart / 2))


def _refusal(
    sample: Sample, sides: list[_Side], means: tuple[Mean, Mean], evidence: float
) -> Refusal | None:
    for side, found in zip(sides, means, strict=True):
        misfit = abs(found.total_weight / side.expected_weight - 1)
        if misfit > max(MISFIT_ERRORS / math.sqrt(side.expected_size), MOST_UNSUPPORTED):
            return "probabilities_misfit"
    if not sample.has_totals and min(each.clusters for each in means) < FEWEST:
        return "too_few_decisions"
    # Repeated rows of a few buyers are no more evidence than those buyers.
    are_few = sum(each.unusual_clusters for each in means) < FEWEST and not sample.has_totals
    if evidence < FEWEST / 2 or (are_few and means[0].usual == means[1].usual):
        return "too_few_rewards"
    return None


def _unseen(
    sample: Sample, means: tuple[Mean, Mean], within: float
) -> tuple[tuple[bool, bool], list[float]]:
    """For each side: whether its rewards show no sign of drying up, and what more may come."""
    first, second = means
    if within >= sample.window or (not sample.watched and _have_like_delays(first, second)):
        return (False, False), [0, 0]

    def is_pending(found: Mean) -> bool:
        is_arriving = found.late_share > _STILL_ARRIVING and 2 * within < sample.window
        return is_arriving or found.rewards < _FEWEST_DELAYS

    to_come = [still_to_come(each, within, sample.window) for each in means]
    return (is_pending(first), is_pending(second)), to_come


def _have_like_delays(first: Mean, second: Mean) -> bool:
    if min(first.rewards, second.rewards) < FEWEST:
        return False
    share = (first.late_share + second.late_share) / 2
    error = math.sqrt(share * (1 - share) * (1 / first.rewards + 1 / second.rewards))
    return abs(first.late_share - second.late_share) <= 2 * error
