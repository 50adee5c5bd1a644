"""A bandit's log as counts. Its size is bounded, however long the log and however many the arms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any, ClassVar

import numpy as np

from belated.analysis.timeline import FIRST_ARM, Timeline
from belated.domain.arrays import Array

ROUND_DELAYS = [0.1, 1, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400, 365 * 86_400]
DELAY_ENDS = np.unique([np.geomspace(*pair, 11) for pair in pairwise(ROUND_DELAYS)])

ARMS_KEPT = 200
_ROOM_FOR_ARMS = 400
OTHERS = 0  # the column of every arm that has none of its own
_SINCE, REWARDED, REWARD_SUM, REWARD_SQUARES = range(4)


@dataclass
class Summary:
    archive_kind: ClassVar[str] = "summary"

    position: int = 0
    now: float = 0  # the time of the last row
    complete_through: float | None = None
    timeline: Timeline = field(default_factory=Timeline)
    arms: list[str] = field(default_factory=lambda: [""])
    by_arm: Array = field(default_factory=lambda: np.zeros((4, 1)))
    lowest: float | None = None  # of any decision's total
    highest: float | None = None
    explored: int = 0
    late: int = 0
    delays: Array = field(default_factory=lambda: np.zeros(len(DELAY_ENDS) + 1))
    delay_sum: float = 0

    def add(
        self,
        decision_rows: Sequence[Sequence[Any]],
        reward_rows: Sequence[Sequence[Any]],
        replay: bool,
    ) -> None:
        """The rows of one stretch of the log, as `store.reports.summaries` gives them."""
        times = [row[2] for row in decision_rows] + [row[4] for row in reward_rows]
        # Only live rows can show that the clock has stepped back.
        is_live = bool(times) and not (
            replay or any(row[-1] for row in chain(decision_rows, reward_rows))
        )
        self.now = max(times if is_live else [*times, self.now])
        if decision_rows:
            *columns, _ = zip(*decision_rows, strict=True)
            self._add_decisions(*columns)
        if reward_rows:
            arms, *figures, _ = zip(*reward_rows, strict=True)
            self._add_rewards(arms, *np.array(figures, float))

    def most_shown(self, count: int) -> list[int]:
        """Their columns."""
        shown = self.timeline.by_arm.sum(axis=0)
        return sorted(range(1, len(self.arms)), key=lambda c: (-shown[c], self.arms[c]))[:count]

    def _add_decisions(
        self,
        arms: Sequence[str],
        numbers: Sequence[int],
        times: Sequence[float],
        explored: Sequence[bool],
        settled: Sequence[bool],
    ) -> None:
        self._admit(arms, since=min(numbers))
        self.timeline.add_decisions(np.array(times, float), self._columns(arms), settled, self.now)
        self.explored += sum(explored)

    def _add_rewards(self, arms: Sequence[str], *figures: Array) -> None:
        numbers, decided_at, occurred_at, _, late, totals, before, settled = figures
        counted = ~np.isnan(totals)
        firsts = counted & np.isnan(before)
        after, before = np.nan_to_num(totals), np.nan_to_num(before)
        self.timeline.add_rewards(decided_at, firsts, after - before)

        columns = self._columns(arms)
        columns[numbers < self.by_arm[_SINCE, columns]] = OTHERS
        for row, amounts in enumerate([firsts, after - before, after**2 - before**2], REWARDED):
            np.add.at(self.by_arm[row], columns, amounts)
        seen = [
            *totals[counted].tolist(),
            *(x for x in (self.lowest, self.highest) if x is not None),
        ]
        self.lowest, self.highest = min(seen, default=None), max(seen, default=None)

        delays = np.maximum(occurred_at - decided_at, 0)[(firsts | (late > 0)) & (settled == 0)]
        np.add.at(self.delays, np.searchsorted(DELAY_ENDS, delays), 1)
        self.delay_sum += float(delays.sum())
        self.late += int(late.sum())

    def _columns(self, arms: Sequence[str]) -> Array:
        columns = {arm: column for column, arm in enumerate(self.arms)}
        return np.array([columns.get(arm, OTHERS) for arm in arms])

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
