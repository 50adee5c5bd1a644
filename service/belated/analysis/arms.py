"""What each arm has earned on the traffic that it was given."""

from typing import NamedTuple

import numpy as np
from typing_extensions import TypedDict

from belated.analysis.delays import Delays
from belated.analysis.summary import ARMS_KEPT, REWARDED, Summary
from belated.domain.arrays import Array
from belated.domain.settings import Settings
from belated.exploration.thompson import probabilities_of_largest

_Z = 1.96
_PRIOR_DECISIONS = 2


class ArmRecord(TypedDict):
    arm: str
    decisions: int
    rewarded: int
    share: float
    reward_rate: float | None
    interval: list[float] | None
    chance_of_being_best: float | None


class ArmReport(TypedDict):
    arms: list[ArmRecord]
    other_decisions: int


class _Outcomes(NamedTuple):
    """For each arm: how many decisions' outcomes are known, and their sum and sum of squares."""

    size: Array
    sum: Array
    squares: Array

    def adding(self, count: Array | float, mean: float, mean_square: float) -> "_Outcomes":
        return _Outcomes(
            self.size + count, self.sum + count * mean, self.squares + count * mean_square
        )

    @property
    def mean(self) -> Array:
        return self.sum / self.size

    @property
    def variance(self) -> Array:
        return np.maximum(self.squares / self.size - self.mean**2, 0)


def report(summary: Summary, settings: Settings) -> ArmReport:
    shown, columns = summary.timeline.by_arm.sum(axis=0), summary.most_shown(ARMS_KEPT)
    records: dict[int, ArmRecord] = {
        column: {
            "arm": summary.arms[column],
            "decisions": int(shown[column]),
            "rewarded": int(summary.by_arm[REWARDED, column]),
            "share": float(shown[column] / shown.sum()),
            "reward_rate": None,
            "interval": None,
            "chance_of_being_best": None,
        }
        for column in columns
    }
    everything = _outcomes(summary, settings)
    if known := [column for column in columns if everything.size[column] >= 1]:
        seen = [
            x for x in (summary.lowest, summary.highest, settings.missing_reward) if x is not None
        ]
        outcomes = _Outcomes(*(part[known] for part in everything))
        rates = outcomes.mean.clip(min(seen), max(seen))
        lows, highs = _intervals(outcomes, min(seen)).clip(min(seen), max(seen))
        for column, rate, low, high, probability in zip(
            known, rates, lows, highs, _probabilities_of_being_best(outcomes), strict=True
        ):
            records[column]["reward_rate"] = float(rate)
            records[column]["interval"] = [float(min(low, rate)), float(max(high, rate))]
            records[column]["chance_of_being_best"] = float(probability) if len(known) > 1 else None
    return {
        "arms": list(records.values()),
        "other_decisions": int(shown.sum() - shown[columns].sum()),
    }


def _outcomes(summary: Summary, settings: Settings) -> _Outcomes:
    reported = _Outcomes(*summary.by_arm[REWARDED:])
    if (missing_reward := settings.missing_reward) is None or summary.lowest is None:
        return reported
    exposed = Delays(summary, settings).exposures @ summary.timeline.by_arm
    return reported.adding(
        np.maximum(exposed - reported.size, 0), missing_reward, missing_reward**2
    )


def _intervals(outcomes: _Outcomes, lowest: float) -> Array:
    """Agresti and Coull's two failures and two successes, with a success of the usual size."""
    count, total, squares = (part.sum() for part in outcomes)
    above = total - lowest * count
    success = lowest + ((squares - lowest * total) / above - lowest if above > 0 else 0)
    padded = outcomes.adding(2, lowest, lowest**2).adding(2, success, success**2)
    return padded.mean + np.outer([-_Z, _Z], np.sqrt(padded.variance / padded.size))


def _probabilities_of_being_best(outcomes: _Outcomes) -> Array:
    """An arm that has hardly been tried is taken to be like the rest."""
    pool = _Outcomes(*(part.sum() for part in outcomes))
    padded = outcomes.adding(_PRIOR_DECISIONS, float(pool.mean), float(pool.squares / pool.size))
    unit = np.sqrt(pool.variance) or 1
    standard_errors = np.sqrt(np.maximum(padded.variance, pool.variance / 2) / padded.size)
    return probabilities_of_largest((padded.mean - pool.mean) / unit, standard_errors / unit)
