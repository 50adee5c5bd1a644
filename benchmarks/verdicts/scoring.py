"""Holds verdicts against the truth."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from belated.analysis.comparison.report import Comparison

_CONFIDENT = 0.975


class World(Protocol):
    @property
    def truth(self) -> dict[str, float]: ...

    def comparisons(self, rng: np.random.Generator) -> Iterator[Comparison]: ...


class Score(NamedTuple):
    wrong: float  # the share of runs that ever made a false claim
    found: float  # and of those that ended by naming the best arm as the winner


def score(world: World, runs: int) -> Score:
    truth, wrong, found = world.truth, 0, 0
    for seed in range(runs):
        looks = list(world.comparisons(np.random.default_rng(seed)))
        wrong += any(_is_wrong(each, truth) for each in looks)
        found += looks[-1]["verdict"] == "winner" and not _is_wrong(looks[-1], truth)
    return Score(wrong / runs, found / runs)


def _is_wrong(comparison: Comparison, truth: dict[str, float]) -> bool:
    for each in comparison["arms"]:
        own, leaders = truth[each["arm"]], truth[comparison["leader"] or each["arm"]]
        is_best = all(own > rate for arm, rate in truth.items() if arm != each["arm"])
        if (
            (each["verdict"] == "worse" and own >= leaders)
            or (each["verdict"] == "better" and own <= leaders)
            or ((each["chance_of_being_best"] or 0) > _CONFIDENT and not is_best)
        ):
            return True
    return False
