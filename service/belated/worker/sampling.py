"""A learner that cannot keep up learns from a sample of the decisions, each with all its rewards.

The choice looks only at a decision's number. So the estimates stay right, as with less traffic.
"""

from bisect import bisect_right
from dataclasses import dataclass, field

_MAX_HALVINGS = 10
_MAX_INTERVALS = 100_000
_GOLDEN = 0x9E3779B97F4A7C15  # Its multiples spread evenly, whatever the rhythm of the traffic.
_REVIEWS_PER_LAG = 10


@dataclass
class Sample:
    """From the decision `starts[i]` on, one in 2 ** `halvings[i]` is in it."""

    starts: list[int] = field(default_factory=lambda: [0])
    halvings: list[int] = field(default_factory=lambda: [0])
    newest: int = 0

    def takes(self, number: int) -> bool:
        self.newest = max(self.newest, number)
        interval = max(bisect_right(self.starts, number) - 1, 0)
        return number * _GOLDEN % 2**64 < 2 ** (64 - self.halvings[interval])

    def continue_with(self, halvings: int) -> None:
        if halvings != self.halvings[-1]:
            self.starts = [*self.starts[-_MAX_INTERVALS:], self.newest + 1]
            self.halvings = [*self.halvings[-_MAX_INTERVALS:], halvings]


class SamplingControl:
    """Halves the sample while catching up would take too long, and doubles it when it can."""

    def __init__(self, max_lag: float) -> None:
        self._max_lag = max_lag
        self._interval: tuple[float, int] | None = None  # its first time and position

    def halvings(self, present: int, now: float, position: int, head: int) -> int:
        """Ask after each turn."""
        if position >= head:
            self._interval = None
            return 0
        began, start = self._interval = self._interval or (now, position)
        if now - began < self._max_lag / _REVIEWS_PER_LAG:
            return present
        self._interval = now, position
        lag = (head - position) * (now - began) / max(position - start, 1)
        if lag > self._max_lag:
            return min(present + 1, _MAX_HALVINGS)
        return max(present - 1, 0) if lag < self._max_lag / 3 else present
