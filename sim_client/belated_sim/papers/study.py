"""A paper's figures and claims, as the trials that they need."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit  # scipy.stats would add a second to every command's start

from belated_sim.papers.setups import Curve
from belated_sim.simulation import RegretCurves
from belated_sim.trials import Load, Trial

Series = Sequence[Trial]  # one policy on one simulation, for each seed
Contrast = Sequence[tuple[float, Series]]  # a weighted sum of final regrets


@dataclass(frozen=True)
class Panel:
    title: str
    series: dict[str, Series] = field(default_factory=dict)
    functions: Sequence[Curve] = ()  # drawn in place of results


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    rows: list[list[Panel]]


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    CLOSE = "too close to call"


@dataclass(frozen=True)
class Claim:
    """That each of some contrasts is above zero."""

    text: str
    contrasts: list[Contrast]


@dataclass(frozen=True)
class Study:
    measure: Literal["cumulative", "per-round"]
    figures: list[Figure]
    claims: list[Claim]

    def panels(self) -> list[tuple[Figure, Panel]]:
        return [(figure, panel) for figure in self.figures for row in figure.rows for panel in row]

    def trials(self) -> list[Trial]:
        series = [each for _, panel in self.panels() for each in panel.series.values()]
        return list({trial.name: trial for each in series for trial in each}.values())

    def measured(self, curves: RegretCurves) -> NDArray[np.float64]:
        return curves.per_round_regret if self.measure == "per-round" else curves.regret

    def judge(self, claim: Claim, load: Load) -> tuple[Verdict, float, float]:
        """The verdict, with the weakest contrast's mean and margin. Seeds are paired."""
        intervals = []
        for contrast in claim.contrasts:
            terms = [weight * self.measured(load(series))[:, -1] for weight, series in contrast]
            intervals.append([float(x) for x in interval(np.sum(terms, axis=0))])
        for mean, margin in intervals:
            if mean + margin < 0:
                return Verdict.FAILS, mean, margin
        mean, margin = min(intervals, key=lambda each: each[0] - each[1])
        return Verdict.HOLDS if mean - margin > 0 else Verdict.CLOSE, mean, margin


def beats(winner: Series, loser: Series, allowance: float = 1) -> Contrast:
    """The winner's regret is below `allowance` times the loser's."""
    return [(allowance, loser), (-1, winner)]


def interval(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean over the first axis, and the half-width of its 95% confidence interval."""
    error = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    return values.mean(axis=0), stdtrit(len(values) - 1, 0.975) * error
