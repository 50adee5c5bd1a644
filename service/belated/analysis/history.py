"""Reward and the arms' shares over time, in even steps."""

import numpy as np
from typing_extensions import TypedDict

from belated.analysis.delays import Delays
from belated.analysis.summary import Summary
from belated.analysis.timeline import DECISIONS, FIRST_ARM, REWARD_SUM, REWARDED, SLOTS
from belated.domain.arrays import Array
from belated.domain.settings import Settings

_ARMS_SHOWN = 8
_MIN_EXPOSURE, _FINAL_EXPOSURE = 0.2, 0.9


class Point(TypedDict):
    time: float
    decisions: int
    slots: int
    reward_rate: float | None
    provisional: bool
    shares: list[float]


class History(TypedDict):
    step_seconds: float
    arms: list[str]
    points: list[Point]


def report(summary: Summary, settings: Settings) -> History:
    timeline, columns = summary.timeline, summary.most_shown(_ARMS_SHOWN)
    step = timeline.widest(summary.now, timeline.starts.min(initial=summary.now))
    times, rows = np.unique(timeline.starts // step * step, return_inverse=True)
    counts = np.zeros((len(times), timeline.counts.shape[1]))
    np.add.at(counts, rows, timeline.counts)
    exposed = Delays(summary, settings).exposed.sum(axis=1)

    def point(time: float, row: Array, exposure: float) -> Point:
        return {
            "time": time,
            "decisions": int(row[DECISIONS]),
            "slots": int(row[SLOTS]),
            "reward_rate": _rate(row, exposure, settings.missing_reward),
            "provisional": bool(exposure < _FINAL_EXPOSURE * row[SLOTS]),
            "shares": (row[FIRST_ARM:][columns] / row[SLOTS]).tolist(),
        }

    return {
        "step_seconds": step,
        "arms": [summary.arms[column] for column in columns],
        "points": list(map(point, times.tolist(), counts, np.bincount(rows, exposed))),
    }


def _rate(row: Array, exposure: float, missing_reward: float | None) -> float | None:
    if missing_reward is None:
        return float(row[REWARD_SUM] / row[REWARDED]) if row[REWARDED] else None
    if exposure < _MIN_EXPOSURE * row[SLOTS]:
        return None
    gain = (row[REWARD_SUM] - missing_reward * row[REWARDED]) / max(exposure, row[REWARDED])
    return float((missing_reward + gain) * row[SLOTS] / row[DECISIONS])
