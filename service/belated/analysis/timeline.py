"""Counts by the time of the decision, in buckets that widen with age."""

from dataclasses import dataclass, field

import numpy as np

from belated.domain.arrays import Array

# The first five count arms shown, of which a slate has one in each slot.
SLOTS, TIME_SUM, REWARDED, REWARD_SUM, SETTLED, DECISIONS, REWARDED_DECISIONS, FIRST_ARM = range(8)

_BUCKETS_IN_AN_AGE = 4
_BUCKETS_IN_ALL = 48


@dataclass
class Timeline:
    """A row for each bucket. After the totals, it has how often each arm was shown."""

    starts: Array = field(default_factory=lambda: np.zeros(0))
    counts: Array = field(default_factory=lambda: np.zeros((0, FIRST_ARM + 1)))

    @property
    def by_arm(self) -> Array:
        return self.counts[:, FIRST_ARM:]

    def ages(self, now: float) -> Array:
        """Of each bucket's average decision."""
        return np.maximum(now - self.counts[:, TIME_SUM] / self.counts[:, SLOTS], 0)

    def widest(self, now: float, earliest: float) -> float:
        return float(_power_of_two((now - earliest) / _BUCKETS_IN_ALL))

    def make_room(self, times: Array, now: float) -> Array:
        """Returns a bucket for each time. Buckets that have aged are merged."""
        old, moments = len(self.starts), np.concatenate([self.starts, times])
        widths = _power_of_two((now - moments) / _BUCKETS_IN_AN_AGE)
        widths = np.minimum(widths, self.widest(now, moments.min()))
        self.starts, rows = np.unique(moments // widths * widths, return_inverse=True)
        counts = np.zeros((len(self.starts), self.counts.shape[1]))
        np.add.at(counts, rows[:old], self.counts)
        self.counts = counts
        return rows[old:]

    def buckets_of(self, times: Array) -> Array:
        return np.maximum(np.searchsorted(self.starts, times, side="right") - 1, 0)

    def add(self, buckets: Array, column: Array | int, amounts: Array | float) -> None:
        if len(self.starts):
            np.add.at(self.counts, (buckets, column), amounts)  # type: ignore[arg-type]

    def drop_empty(self) -> None:
        """After decisions were taken out. One at a bucket's edge may be in the bucket before."""
        for row in reversed(range(len(self.starts))):
            is_overdrawn = self.by_arm[row].min() < 0 or self.counts[row, DECISIONS] < 1
            if is_overdrawn and row:
                self.counts[row - 1] += self.counts[row]
                self.counts[row] = 0
        is_kept = self.counts[:, DECISIONS] > 0
        self.starts, self.counts = self.starts[is_kept], self.counts[is_kept]


def _power_of_two(seconds: Array | float) -> Array:
    """Rounded down, and a second at least, so that a wide bucket is made of whole narrow ones."""
    return 2 ** np.floor(np.log2(np.maximum(seconds, 1)))
