"""How long rewards take, allowing for decisions that are too young to have had a slow one."""

import time
from functools import cached_property

import numpy as np
from typing_extensions import TypedDict

from belated.analysis.summary import DELAY_ENDS, ROUND_DELAYS, Summary
from belated.analysis.timeline import DECISIONS, REWARDED, SETTLED
from belated.domain.arrays import Array
from belated.domain.settings import Settings

_MIN_AT_RISK = 0.25  # of all decisions, at any age, or one slow reward would jolt the curve
_SHORTER_WINDOWS = 4


class CurvePoint(TypedDict):
    seconds: float
    share: float


class ShorterWindow(TypedDict):
    seconds: float
    lost: float


class DelayReport(TypedDict):
    rewards: int
    late: int
    median_seconds: float | None
    p90_seconds: float | None
    curve: list[CurvePoint]
    window_seconds: float
    pending_decisions: int
    expected_rewards: float
    shorter_windows: list[ShorterWindow]


class Delays:
    def __init__(self, summary: Summary, settings: Settings) -> None:
        self._summary, self._window = summary, settings.reward_window_seconds
        now = summary.now if settings.replay else time.time()
        self._ages = summary.timeline.ages(
            now if summary.complete_through is None else summary.complete_through
        )
        # Settled decisions wait for nothing, and say nothing about delays.
        counts = summary.timeline.counts
        self._settled = counts[:, SETTLED] / counts[:, DECISIONS]
        self._decisions, self._rewarded = counts[:, [DECISIONS, REWARDED]].T * (1 - self._settled)

    @property
    def exposures(self) -> Array:
        """For each bucket of the timeline, the share of its reward that should have come."""
        return self._settled + (1 - self._settled) * self._due

    @cached_property
    def _due(self) -> Array:
        if not (in_window := self._within(self._window)):
            return (self._ages >= self._window).astype(float)
        return np.minimum(self._within(self._ages) / in_window, 1)

    @property
    def pending(self) -> int:
        """Decisions that are inside their window, and have had no reward."""
        waiting = np.maximum(self._decisions - self._rewarded, 0)
        return round(waiting[self._ages < self._window].sum())

    def report(self) -> DelayReport:
        summary, exposed = self._summary, self._decisions @ self._due
        rate = self._rewarded.sum() / exposed if exposed else 0
        return {
            "rewards": int(summary.delays.sum()),
            "late": summary.late,
            "median_seconds": self._quantile(0.5),
            "p90_seconds": self._quantile(0.9),
            "curve": self._curve(),
            "window_seconds": self._window,
            "pending_decisions": self.pending,
            "expected_rewards": min(float(rate * (self._decisions.sum() - exposed)), self.pending),
            "shorter_windows": self._shorter_windows(),
        }

    @cached_property
    def _shares(self) -> Array:
        """Of rewards that come within each of `DELAY_ENDS`."""
        arrived = self._summary.delays[:-1]
        if not (arrived.any() and self._decisions.any()):
            return np.zeros(len(arrived))
        starts = np.append(0, DELAY_ENDS[:-1])
        at_risk = np.clip((self._ages[:, None] - starts) / (DELAY_ENDS - starts), 0, 1)
        at_risk[:, 0] = 1
        rates = arrived / np.maximum(
            self._decisions @ at_risk, _MIN_AT_RISK * self._decisions.sum()
        )
        return rates.cumsum() / rates.sum()

    def _within(self, seconds: Array | float) -> Array:
        return np.asarray(np.interp(seconds, DELAY_ENDS, self._shares))

    def _quantile(self, share: float) -> float | None:
        if not self._shares.any():
            return None
        end = int(np.searchsorted(self._shares, share))
        around = slice(max(end - 1, 0), end + 1)
        return float(np.interp(share, self._shares[around], DELAY_ENDS[around]))

    def _curve(self) -> list[CurvePoint]:
        seen = np.flatnonzero(self._summary.delays[:-1])
        bins = range(max(seen[0] - 1, 0), seen[-1] + 1) if len(seen) else ()
        return [{"seconds": float(DELAY_ENDS[i]), "share": float(self._shares[i])} for i in bins]

    def _shorter_windows(self) -> list[ShorterWindow]:
        """The shortest that loses next to nothing, and those below it."""
        if not (in_window := self._within(self._window)):
            return []
        found: list[ShorterWindow] = []
        for seconds in ROUND_DELAYS[1:]:
            if seconds < self._window and (not found or found[-1]["lost"] > 0.001):
                found.append(
                    {"seconds": seconds, "lost": float(1 - self._within(seconds) / in_window)}
                )
        return found[-_SHORTER_WINDOWS:]
