"""The difference between two randomised groups, with an interval that may be watched at will."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from belated.analysis.comparison.difference import Difference, Estimate, sequential_quantile
from belated.domain.arrays import Array

LiftVerdict = Literal[
    "too_little_data", "unclear", "better", "worse", "no_control_group", "control_arm_not_on_offer"
]

_TIGHTEST_AT = 500  # informative outcomes, so it is cautious while they are few
_MIN_UNITS, _MIN_INFORMATIVE = 30, 10  # in the smaller group
_ROUNDING = 1e-12
_GROWTHS = np.geomspace(1.1, 100, 100)


@dataclass(frozen=True)
class Group:
    """What its units earned: each value, and how many earned it."""

    values: Array
    counts: Array

    @cached_property
    def size(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def mean(self) -> float:
        return float(self.values @ self.counts / self.size)

    @cached_property
    def variance(self) -> float:
        return float((self.values - self.mean) ** 2 @ self.counts / self.size)


@dataclass(frozen=True)
class Comparison:
    verdict: LiftVerdict
    difference: Estimate | None = None
    percent: Estimate | None = None
    more_units: int | None = None  # for a first interval, or else
    to_show: float | None = None  # a difference of this size


def compare(bandit: Group, control: Group, decisions: int, share: float) -> Comparison:
    """`decisions` were made for the two groups' units, of which `share` go to the control."""
    both = Group(np.append(bandit.values, control.values), np.append(bandit.counts, control.counts))
    smaller = min(bandit.size, control.size)
    informative = _unusual(both) * min(share, 1 - share)
    if smaller < _MIN_UNITS or informative < _MIN_INFORMATIVE:
        return Comparison("too_little_data", more_units=_until_enough(both, smaller, share))

    # A small group that has yet to meet a large reward looks both poor and steady.
    variances = [max(each.variance, both.variance) / each.size for each in (bandit, control)]
    # Totals go on moving when no new subject comes, so their decisions move the boundary too.
    progress = informative * decisions / both.size / _TIGHTEST_AT
    gain, error = bandit.mean - control.mean, math.sqrt(sum(variances))
    found = Difference(gain=gain, error=error, progress=progress)
    errors = found.quantile()
    difference: Estimate = {"estimate": gain, "interval": list(found.interval())}
    percent = _percent(bandit.mean, control.mean, *(errors**2 * each for each in variances))
    if found.verdict() != "unclear":
        return Comparison(found.verdict(), difference, percent)

    sought = max(abs(gain), errors * error / 4)  # A difference near zero would take for ever.
    margins = sequential_quantile(progress * _GROWTHS) * error / np.sqrt(_GROWTHS)
    growth = _GROWTHS[np.argmax(margins <= sought)]
    return Comparison("unclear", difference, percent, _roughly(both.size * (growth - 1)), sought)


def _unusual(group: Group) -> int:
    """The units without the commonest value. Among rare clicks, only the clicks tell anything."""
    if not group.size:
        return 0
    commonest = group.values[group.counts.argmax()]
    return int(group.counts[np.abs(group.values - commonest) > _ROUNDING * abs(commonest)].sum())


def _until_enough(both: Group, smaller: int, share: float) -> int:
    least_share = min(share, 1 - share)
    for_units = (_MIN_UNITS - smaller) / least_share
    for_informative = both.size * (_MIN_INFORMATIVE / least_share / max(_unusual(both), 1) - 1)
    return _roughly(max(for_units, for_informative))


def _percent(
    bandit: float, control: float, bandit_margin_squared: float, control_margin_squared: float
) -> Estimate | None:
    """Fieller's interval, which excludes 0 just when the difference's does."""
    room = control**2 - control_margin_squared
    if control <= 0 or room <= 0:
        return None
    spread = math.sqrt(bandit**2 * control_margin_squared + room * bandit_margin_squared)
    ends = [100 * ((bandit * control + side) / room - 1) for side in (-spread, spread)]
    return {"estimate": 100 * (bandit / control - 1), "interval": ends}


def _roughly(count: float) -> int:
    return math.ceil(float(f"{count:.2g}"))
