"""A bandit's log as counts. Its size is bounded, however long the log and however many the arms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from belated.analysis import timeline as totals
from belated.analysis.timeline import FIRST_ARM, Timeline
from belated.domain.arrays import Array
from belated.store.reports.summaries import RewardRow, ShownRow

ROUND_DELAYS = [0.1, 1, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400, 365 * 86_400]
DELAY_ENDS = np.unique([np.geomspace(*pair, 11) for pair in pairwise(ROUND_DELAYS)])

ARMS_KEPT = 200
_ROOM_FOR_ARMS = 400
OTHERS = 0  # the column of every arm that has none of its own
# The rows of `by_arm`. From the last on, there is one for each range of delays.
_SINCE, REWARDED, REWARD_SUM, REWARD_SQUARES, EVER_SHOWN, FIRST_DELAY = range(6)


@dataclass
class Summary:
    archive_kind: ClassVar[str] = "summary"

    position: int = 0
    recounted: int = 0  # It allows for the recounts of rewards up to this position.
    now: float = 0  # the time of the last row
    complete_through: float | None = None
    left_out: list[list[float]] = field(default_factory=list)  # the times of decisions not counted
    timeline: Timeline = field(default_factory=Timeline)
    arms: list[str] = field(default_factory=lambda: [""])
    by_arm: Array = field(default_factory=lambda: np.zeros((FIRST_DELAY + len(DELAY_ENDS) + 1, 1)))
    lowest: float | None = None  # of any decision's total
    highest: float | None = None
    # These and EVER_SHOWN are counters of the metrics, so they keep what is left out.
    explored: int = 0
    late: int = 0
    delays: Array = field(default_factory=lambda: np.zeros(len(DELAY_ENDS) + 1))
    delay_sum: float = 0

    def add(self, shown: Sequence[ShownRow], rewards: Sequence[RewardRow], replay: bool) -> None:
        """The rows of one stretch of the log."""
        times = [row.decided_at for row in shown] + [row.received_at for row in rewards]
        # Only live rows can show that the clock has stepped back.
        has_imports = any(x.imported for x in shown) or any(x.imported for x in rewards)
        is_live = bool(times) and not (replay or has_imports)
        self.now = max(times if is_live else [*times, self.now])
        if shown:
            self._admit([row.arm for row in shown], since=min(row.number for row in shown))
            np.add.at(self.by_arm[EVER_SHOWN], self._columns(shown), 1)
            self.explored += sum(row.explored for row in shown)
        delays = [row.delay for row in rewards if row.tells_delay]
        np.add.at(self.delays, np.searchsorted(DELAY_ENDS, delays), 1)
        self.delay_sum += sum(delays)
        self.late += sum(row.late for row in rewards)
        if self.left_out:
            shown = [row for row in shown if self._is_counted(row.decided_at)]
            rewards = [row for row in rewards if self._is_counted(row.decided_at)]
        self.count(shown, rewards, 1)

    def recount(self, before: Sequence[RewardRow], after: Sequence[RewardRow]) -> None:
        """Rewards were judged again. Those that it has yet to read need no correction."""
        for rows, sign in ((before, -1), (after, 1)):
            read = [row for row in rows if row.position <= self.position]
            self.count([], [row for row in read if self._is_counted(row.decided_at)], sign)

    def count(self, shown: Sequence[ShownRow], rewards: Sequence[RewardRow], sign: int) -> None:
        """Puts rows into the reports' counts, or with -1 takes them out."""
        if shown:
            self._count_shown(shown, sign)
        if rewards:
            self._count_rewards(rewards, sign)

    def most_shown(self, count: int) -> list[int]:
        """Their columns."""
        shown = self.timeline.by_arm.sum(axis=0)
        return sorted(range(1, len(self.arms)), key=lambda c: (-shown[c], self.arms[c]))[:count]

    def _is_counted(self, time: float) -> bool:
        return not any(start <= time < end for start, end in self.left_out)

    def _count_shown(self, rows: Sequence[ShownRow], sign: int) -> None:
        times, timeline = _field(rows, "decided_at"), self.timeline
        buckets = timeline.make_room(times, self.now) if sign > 0 else timeline.buckets_of(times)
        timeline.add(buckets, totals.SLOTS, sign)
        timeline.add(buckets, totals.DECISIONS, sign * (_field(rows, "slot") == 0))
        timeline.add(buckets, totals.TIME_SUM, sign * times)
        timeline.add(buckets, totals.SETTLED, sign * _field(rows, "settled"))
        timeline.add(buckets, FIRST_ARM + self._columns(rows), sign)

    def _count_rewards(self, rows: Sequence[RewardRow], sign: int) -> None:
        after, before = _field(rows, "total"), _field(rows, "previous_total")
        counted = ~np.isnan(after)
        seen = [
            *after[counted].tolist(),
            *(x for x in (self.lowest, self.highest) if x is not None),
        ]
        self.lowest, self.highest = min(seen, default=None), max(seen, default=None)

        firsts, after, before = counted & np.isnan(before), *np.nan_to_num([after, before])
        buckets = self.timeline.buckets_of(_field(rows, "decided_at"))
        self.timeline.add(buckets, totals.REWARDED, sign * firsts)
        self.timeline.add(buckets, totals.REWARD_SUM, sign * (after - before))
        self.timeline.add(buckets, totals.REWARDED_DECISIONS, sign * _field(rows, "is_first"))

        columns = self._columns(rows)
        for row, amounts in enumerate([firsts, after - before, after**2 - before**2], REWARDED):
            np.add.at(self.by_arm[row], columns, sign * amounts)
        ranges = FIRST_DELAY + np.searchsorted(DELAY_ENDS, _field(rows, "delay"))
        np.add.at(self.by_arm, (ranges, columns), sign * _field(rows, "tells_delay"))

    def _columns(self, rows: Sequence[ShownRow] | Sequence[RewardRow]) -> Array:
        known = {arm: column for column, arm in enumerate(self.arms)}
        columns = np.array([known.get(row.arm, OTHERS) for row in rows])
        columns[_field(rows, "number") < self.by_arm[_SINCE, columns]] = OTHERS
        return columns

    def _admit(self, arms: Sequence[str], since: int) -> None:
        known = set(self.arms)
        new = [arm for arm, _ in Counter(arms).most_common() if arm not in known]
        if len(self.arms) + len(new) > _ROOM_FOR_ARMS:
            self._evict()
        new = new[: _ROOM_FOR_ARMS - len(self.arms)]
        self.arms += new
        self.timeline.counts = np.pad(self.timeline.counts, ((0, 0), (0, len(new))))
        self.by_arm = np.pad(self.by_arm, ((0, 0), (0, len(new))))
        self.by_arm[_SINCE, len(self.arms) - len(new) :] = since

    def _evict(self) -> None:
        """Keeps the arms shown most, and most lately, so that a late winner gets in."""
        timeline = self.timeline
        worth = (timeline.ages(self.now) + 1) ** -0.5 @ timeline.by_arm
        worth[OTHERS] = np.inf
        kept, evicted = np.split(np.argsort(-worth, kind="stable"), [ARMS_KEPT + 1])
        timeline.by_arm[:, OTHERS] += timeline.by_arm[:, evicted].sum(axis=1)
        self.by_arm[REWARDED:, OTHERS] += self.by_arm[REWARDED:, evicted].sum(axis=1)
        timeline.counts = np.delete(timeline.counts, FIRST_ARM + evicted, axis=1)
        self.by_arm = np.delete(self.by_arm, evicted, axis=1)
        self.arms = [self.arms[column] for column in sorted(kept)]


def _field(rows: Sequence[Any], name: str) -> Array:
    return np.array([getattr(row, name) for row in rows], float)
