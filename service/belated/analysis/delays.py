"""How long rewards take, allowing for decisions that are too young to have had a slow one."""

import time
from functools import cached_property

import numpy as np
from typing_extensions import TypedDict

from belated.analysis.summary import DELAY_ENDS, FIRST_DELAY, ROUND_DELAYS, Summary
from belated.analysis.timeline import DECISIONS, REWARDED, REWARDED_DECISIONS, SETTLED, SLOTS
from belated.domain.arrays import Array
from belated.domain.settings import Settings

_MIN_AT_RISK = 0.25  # of all decisions, at any age, or one slow reward would jolt the curve
_MIN_OF_AN_ARM_AT_RISK = 0.1  # lower, since a slow arm's rate depends on its slowest rewards
_UNLIKE = 1.63  # Kolmogorov and Smirnov's statistic, at 1%
_SHORTER_WINDOWS = 4
_STARTS = np.append(0, DELAY_ENDS[:-1])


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
    pending_slots: int
    expected_rewards: float
    shorter_windows: list[ShorterWindow]


def known_through(summary: Summary, settings: Settings) -> float:
    """The time up to which rewards have been reported."""
    if summary.complete_through is not None:
        return summary.complete_through
    return summary.now if settings.replay else time.time()


class Delays:
    def __init__(self, summary: Summary, settings: Settings) -> None:
        self._summary, self._window = summary, settings.reward_window_seconds
        self._ages = summary.timeline.ages(known_through(summary, settings))
        self._by_arm = summary.by_arm[FIRST_DELAY:]
        self._arrived = self._by_arm[:-1].sum(axis=1)
        # Settled decisions wait for nothing, and say nothing about delays.
        counts = summary.timeline.counts
        self._unsettled = 1 - counts[:, SETTLED] / counts[:, SLOTS]
        self._counts = counts * self._unsettled[:, None]

    @property
    def exposed(self) -> Array:
        """By bucket and arm: its decisions, each counted by the share of its reward that is due.

        An arm has the curve of all arms, which reaches furthest, unless its own delays differ.
        """
        shown, arrived = self._summary.timeline.by_arm, self._by_arm[:-1]
        waiting = shown * self._unsettled[:, None]
        at_risk, due = (
            self._at_risk.T @ waiting,
            np.tile(self._due(self._shares), (shown.shape[1], 1)),
        )
        expected = at_risk * np.diff(self._shares, prepend=0)[:, None]
        for arm in np.flatnonzero(arrived.any(axis=0) & expected.any(axis=0)):
            gap = np.abs(_cumulative(arrived[:, arm]) - _cumulative(expected[:, arm])).max()
            if gap * np.sqrt(arrived[:, arm].sum()) > _UNLIKE:
                least = _MIN_OF_AN_ARM_AT_RISK * waiting[:, arm].sum()
                due[arm] = self._due(_cumulative(arrived[:, arm] / at_risk[:, arm].clip(least)))
        return np.asarray(shown - waiting * (1 - due.T))

    @property
    def pending(self) -> int:
        """Decisions that are inside their window, and have had no reward."""
        return self._waiting(DECISIONS, REWARDED_DECISIONS)

    def report(self) -> DelayReport:
        summary, slots = self._summary, self._waiting(SLOTS, REWARDED)
        exposed = self._counts[:, SLOTS] @ self._due(self._shares)
        rate = self._counts[:, REWARDED].sum() / exposed if exposed else 0
        return {
            "rewards": int(self._by_arm.sum()),
            "late": summary.late,
            "median_seconds": self._quantile(0.5),
            "p90_seconds": self._quantile(0.9),
            "curve": self._curve(),
            "window_seconds": self._window,
            "pending_decisions": self.pending,
            "pending_slots": slots,
            "expected_rewards": min(float(rate * (self._counts[:, SLOTS].sum() - exposed)), slots),
            "shorter_windows": self._shorter_windows(),
        }

    def _waiting(self, made: int, rewarded: int) -> int:
        waiting = np.maximum(self._counts[:, made] - self._counts[:, rewarded], 0)
        return round(waiting[self._ages < self._window].sum())

    def _due(self, shares: Array) -> Array:
        """For each bucket, the share of its reward that should have come."""
        if not (in_window := np.interp(self._window, DELAY_ENDS, shares)):
            return (self._ages >= self._window).astype(float)
        return np.minimum(np.interp(self._ages, DELAY_ENDS, shares) / in_window, 1)

    @cached_property
    def _at_risk(self) -> Array:
        """How much of each range of delays each bucket has lived through."""
        at_risk = np.clip((self._ages[:, None] - _STARTS) / (DELAY_ENDS - _STARTS), 0, 1)
        at_risk[:, 0] = 1
        return np.asarray(at_risk)

    @cached_property
    def _shares(self) -> Array:
        """Of rewards that come within each of `DELAY_ENDS`."""
        slots = self._counts[:, SLOTS]
        if not (self._arrived.any() and slots.any()):
            return np.zeros(len(DELAY_ENDS))
        return _cumulative(self._arrived / (slots @ self._at_risk).clip(_MIN_AT_RISK * slots.sum()))

    def _within(self, seconds: Array | float) -> Array:
        return np.asarray(np.interp(seconds, DELAY_ENDS, self._shares))

    def _quantile(self, share: float) -> float | None:
        if not self._shares.any():
            return None
        end = int(np.searchsorted(self._shares, share))
        around = slice(max(end - 1, 0), end + 1)
        return float(np.interp(share, self._shares[around], DELAY_ENDS[around]))

    def _curve(self) -> list[CurvePoint]:
        seen = np.flatnonzero(self._arrived)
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


def _cumulative(amounts: Array) -> Array:
    return np.asarray(amounts.cumsum() / amounts.sum())
