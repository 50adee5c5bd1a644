"""Counts by the time of the decision, in buckets that widen with age."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from belated.domain.arrays import Array

DECISIONS, TIME_SUM, REWARDED, REWARD_SUM, SETTLED, FIRST_ARM = range(6)

_BUCKETS_IN_AN_AGE = 4
_BUCKETS_IN_ALL = 48


@dataclass
class Timeline:
    """A row for each bucket. After the totals, it has each arm's decisions."""

    starts: Array = field(default_factory=lambda: np.zeros(0))
    counts: Array = field(default_factory=lambda: np.zeros((0, FIRST_ARM + 1)))

    @property
    def by_arm(self) -> Array:
        return self.counts[:, FIRST_ARM:]

    def ages(self, now: float) -> Array:
        """Of each bucket's average decision."""
        return np.maximum(now - self.counts[:, TIME_SUM] / self.counts[:, DECISIONS], 0)

    def widest(self, now: float, earliest: float) -> float:
        return float(_power_of_two((now - earliest) / _BUCKETS_IN_ALL))

    def add_decisions(self, times: Array, arms: Array, settled: Sequence[bool], now: float) -> None:
        """`arms` are columns of `by_arm`. Buckets that have aged are merged."""
        old, moments = len(self.starts), np.concatenate([self.starts, times])
        widths = _power_of_two((now - moments) / _BUCKETS_IN_AN_AGE)
        widths = np.minimum(widths, self.widest(now, moments.min()))
        self.starts, rows = np.unique(moments // widths * widths, return_inverse=True)
        counts = np.zeros((len(self.starts), self.counts.shape[1]))
        np.add.at(counts, rows[:old], self.counts)
        np.add.at(counts[:, DECISIONS], rows[old:], 1)
        np.add.at(counts[:, TIME_SUM], rows[old:], times)
        np.add.at(counts[:, SETTLED], rows[old:], settled)
        np.add.at(counts, (rows[old:], FIRST_ARM + arms), 1)
        self.counts = counts

    def add_rewards(self, decided_at: Array, firsts: Array, changes: Array) -> None:
        if len(self.starts):
            rows = np.maximum(np.searchsorted(self.starts, decided_at, side="right") - 1, 0)
            np.add.at(self.counts[:, REWARDED], rows, firsts)
            np.add.at(self.counts[:, REWARD_SUM], rows, changes)


def _power_of_two(seconds: Array | float) -> Array:
    """Rounded down, and a second at least, so that a wide bucket is made of whole narrow ones."""
    return 2 ** np.floor(np.log2(np.maximum(seconds, 1)))
