"""The weighted mean reward of some rows, allowing for the rewards that are still to come.

A reward that took a day could only have been seen on a row that is a day old, so it is divided by
the share of such rows (inverse probability of censoring weighting). That follows each arm's own
delays, and assumes no shape for them.
"""

import math
from dataclasses import dataclass

import numpy as np

from belated.analysis.comparison.sample import Part, Sample
from belated.domain.arrays import Array

_MIN_OLD_ENOUGH = 0.1  # of the rows. A delay that fewer could have shown is beyond the horizon.
_LATE = 2 / 3  # of the horizon. What comes after this tells whether rewards are drying up.
_AT_ONCE = 1e-4  # of the window


@dataclass(frozen=True)
class Mean:
    value: float
    variance: float  # of one decision's reward
    error: float
    total_weight: float
    size: float  # the effective number of decisions
    clusters: int
    usual: float  # the commoner of the lowest outcome and the highest
    unusual: float  # the share of other outcomes
    unusual_clusters: int
    lowest: float
    highest: float
    rewards: int
    late_share: float  # of those rewards
    late_value: float  # what they added to the value


def horizon(sample: Sample, part: Part, weights: Array) -> float:
    """The longest delay that enough of the rows are old enough to have shown."""
    younger = (weights * sample.count[part.rows]).cumsum()
    place = np.searchsorted(younger, (1 - _MIN_OLD_ENOUGH) * younger[-1])
    return min(float(sample.age[part.rows[place]]), sample.window)


def mean(sample: Sample, part: Part, weights: Array, within: float) -> tuple[Mean, Array] | None:
    """Of the rewards that come `within` that time, and each cluster's part in its error.

    None if no row with weight has an outcome.
    """
    count, cluster = sample.count[part.rows], sample.cluster[part.rows]
    mass, (row, amount, delay, is_first) = weights * count, part.rewards
    older = np.append(mass[::-1].cumsum()[::-1], 0) / mass.sum()
    seen = older[np.searchsorted(sample.age[part.rows], delay)]
    scale = np.where(delay <= within, 1 / np.maximum(seen, _MIN_OLD_ENOUGH), 0)

    def by_row(values: Array) -> Array:
        return np.bincount(row, values, len(mass))

    # Where silence means nothing, the outcomes that were reported stand for those still to come.
    outcomes = by_row(is_first * scale) if sample.missing_reward is None else np.ones(len(mass))
    if not (total := float(mass @ outcomes)):
        return None
    earned = by_row(amount * scale)
    value = float(mass @ earned) / total
    residuals = earned - value * outcomes

    used = mass * outcomes > 0
    plain = by_row(amount * (scale > 0))
    lowest, highest = float(plain[used].min()), float(plain[used].max())
    usual = max(lowest, highest, key=lambda each: (mass * outcomes) @ (plain == each))
    is_usual = plain == usual

    arrived = mass[row] * scale
    at_once = _AT_ONCE * sample.window if math.isfinite(sample.window) else 0
    late = arrived * (delay > max(_LATE * within, at_once))
    offset = sample.missing_reward or 0
    influence = np.bincount(cluster, mass * residuals / total, sample.clusters)
    found = Mean(
        value=value + offset,
        variance=float(mass @ residuals**2) / total,
        error=math.sqrt(influence @ influence),
        total_weight=float(mass.sum()),
        size=total**2 / float(count @ (weights * outcomes) ** 2),
        clusters=_distinct(cluster[used]),
        usual=usual + offset,
        unusual=float((mass * outcomes) @ ~is_usual) / total,
        unusual_clusters=_distinct(cluster[used & ~is_usual]),
        lowest=lowest + offset,
        highest=highest + offset,
        rewards=int(np.count_nonzero(arrived)),
        late_share=float(late.sum() / (arrived.sum() or 1)),
        late_value=float(late @ amount) / total,
    )
    return found, influence


def _distinct(numbers: Array) -> int:
    return int(np.count_nonzero(np.bincount(numbers)))


def still_to_come(found: Mean, within: float, window: float) -> float:
    """A generous guess at what comes after the horizon: its latest pace, kept up for as long."""
    if within >= window or not found.late_value:
        return 0
    return found.late_value * min(window / within - 1, 1) / (1 - _LATE)


def plain_mean(sample: Sample, part: Part) -> Mean | None:
    """What the rows earned, whoever they were shown to."""
    found = mean(sample, part, np.ones(len(part.rows)), sample.window) if len(part.rows) else None
    return found[0] if found else None


def design_effect(sample: Sample, arm: int) -> float:
    """By how much repeated subjects raise the variance of what an arm earned."""
    found = plain_mean(sample, sample.by_arm[arm])
    return max(found.error**2 * found.size / found.variance, 1) if found and found.variance else 1
