"""Notices that what pays has changed: the latest rows fit the model unlike those before them.

Rows are split into cells, by arm and by whether much or little was expected. How each cell's mean
residual has moved is then explained in four ways:

    steady    by noise, and a small misfit
    level     by all rewards rising or falling together, as with the time of day
    shifted   by that, and a shift in each cell
    lead lost by that, and every cell having lost most of its lead over the others

Only the last two make old rows misleading about which arm to choose.
"""

from typing import NamedTuple, Protocol

import numpy as np

from belated.domain.arrays import Array
from belated.learning.batches import RewardRange, Rows
from belated.learning.exposure import tally

# Standard deviations, in typical effects.
_MISFIT = 0.1
_SHIFT = 0.4
_SHIFT_IF_LEAD_LOST = 0.15

_LEAD_LOST = 0.7

# Log Bayes factors that a change needs. With one arm in use, a fall in the level looks the same as
# a winner that has stopped paying, and missing the second costs more.
_AGAINST_STEADY = 6
_AGAINST_A_RISE = 3
_AGAINST_A_FALL = -1

_MIN_ROWS = 32
_ROWS_BETWEEN_TESTS = 128
_LOOKBACK = 16  # times the gap between tests of that length
_MIN_OLD = 0.5  # of the rows looked at, so that there is a past to differ from


class Predictor(Protocol):
    def estimate(self, rows: Array, heads: Array) -> Array: ...


def rows_to_examine(before: int, now: int) -> int:
    """How far to look back when the count of decisions has grown. Long tests are the rarer."""
    # The highest bit that has flipped is the largest power of two whose multiple was passed.
    crossed = (before // _ROWS_BETWEEN_TESTS) ^ (now // _ROWS_BETWEEN_TESTS)
    return _LOOKBACK * _ROWS_BETWEEN_TESTS * 2 ** crossed.bit_length() // 2 if crossed else 0


def rows_since_change(rows: Rows, model: Predictor, reward_range: RewardRange) -> int:
    """Of `rows`, which are the latest first. Zero if there has been no change."""
    longest = (1 - _MIN_OLD) * len(rows)
    if longest <= _MIN_ROWS:
        return 0
    ends = (_MIN_ROWS * 2 ** np.arange(0, np.log2(longest / _MIN_ROWS), 0.5)).astype(int)
    cells = _Cells.of(rows, model.estimate(rows.inputs, rows.heads), reward_range, ends)

    steady, level = cells.evidence(_MISFIT, together=0), cells.evidence(_MISFIT, _SHIFT)
    change = cells.evidence_of_change()
    bar = np.where(cells.moves.sum(axis=1) < 0, _AGAINST_A_FALL, _AGAINST_A_RISE)
    found = (change - steady > _AGAINST_STEADY) & (change - level > bar)
    return int(ends[np.where(found, change - steady, 0).argmax()]) if found.any() else 0


def was_false_alarm(rows: Rows, since: int, model: Predictor, reward_range: RewardRange) -> bool:
    """Whether the latest `since` of `rows` now look more like the rest than not."""
    if not _MIN_ROWS <= since <= len(rows) - _MIN_ROWS:
        return False
    estimates = model.estimate(rows.inputs, rows.heads)
    cells = _Cells.of(rows, estimates, reward_range, ends=np.array([since]))
    return bool(cells.evidence(_MISFIT, together=0) > cells.evidence_of_change())


class _Cells(NamedTuple):
    """Sums over the latest rows, in typical effects, for each window length and each cell."""

    moves: Array  # residuals, less what the cell's older rows would predict for them
    noise: Array  # the variance of that
    exposures: Array
    levels: Array  # how far a common rise would move the cell
    leads: Array  # how far the cell was expected to stand out

    @classmethod
    def of(cls, rows: Rows, estimates: Array, reward_range: RewardRange, ends: Array) -> "_Cells":
        high = estimates > np.median(estimates)
        _, cells = np.unique(2 * rows.heads + high, return_inverse=True)
        shape = len(ends) + 1, cells.max() + 1
        windows = np.searchsorted(ends, np.arange(len(rows)), side="right")

        def totals(amounts: Array) -> Array:
            """Of the latest rows, and of the older ones."""
            running = tally(windows, cells, amounts, shape).cumsum(axis=0)
            return np.array([running[:-1], running[-1] - running[:-1]])

        low, span, effect = reward_range
        shares = np.clip((estimates - low) / span, 1e-6, 1 - 1e-6)
        residuals = (rows.rewards - rows.exposures * estimates) / effect
        # A run of silence has tiny residuals, and an outlier has a small modelled variance.
        modelled = rows.exposures * shares * (1 - shares)
        modelled *= (residuals @ residuals) / modelled.sum()
        own, old = np.maximum(totals(modelled), totals(residuals**2)) + modelled.mean() + 1e-12

        (sums, old_sums), (exposures, old_exposures) = totals(residuals), totals(rows.exposures)
        ratios = exposures / (old_exposures + rows.exposures.mean())
        usual = np.average(shares, weights=rows.exposures)
        levels = totals(rows.exposures * shares)[0] / usual
        leads = (levels - exposures) * usual * span / effect
        return cls(sums - ratios * old_sums, own + ratios**2 * old, exposures, levels, leads)

    def evidence_of_change(self) -> Array:
        shifted = self.evidence(_SHIFT, _SHIFT)
        lead_lost = self.evidence(_SHIFT_IF_LEAD_LOST, _SHIFT, _LEAD_LOST)
        return np.logaddexp(shifted, lead_lost) - np.log(2)

    def evidence(self, alone: float, together: float, lead_lost: float = 0) -> Array:
        """The log likelihood of the moves, if cells shift with these standard deviations."""
        moves = self.moves + lead_lost * self.leads
        variances = self.noise + (alone * self.exposures) ** 2
        apart = -(moves**2 / variances + np.log(variances)).sum(axis=1) / 2
        projection = together * (self.levels * moves / variances).sum(axis=1)
        precision = 1 + together**2 * (self.levels**2 / variances).sum(axis=1)
        return apart + (projection**2 / precision - np.log(precision)) / 2
