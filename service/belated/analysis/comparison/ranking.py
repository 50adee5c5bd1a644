"""Compares every arm with the leading one."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri

from belated.analysis.comparison.difference import ALPHA
from belated.analysis.comparison.estimator import Contrast, Refusal, between
from belated.analysis.comparison.sample import Sample
from belated.exploration.thompson import probabilities_of_largest

ArmVerdict = Literal["best", "leading", "better", "worse", "unclear"] | Refusal

_ROUNDS = 3


@dataclass(frozen=True)
class Ranking:
    leader: int
    contrasts: dict[int, Contrast | Refusal]  # each other arm, less the leader

    @cached_property
    def compared(self) -> dict[int, Contrast]:
        return {arm: each for arm, each in self.contrasts.items() if isinstance(each, Contrast)}

    @cached_property
    def has_winner(self) -> bool:
        """To beat every other arm is one claim, so it needs no allowance for their number."""
        beaten = [
            each.verdict() == "worse" and not each.may_be_overtaken
            for each in self.compared.values()
        ]
        return sum(beaten) == len(self.contrasts) > 0

    @property
    def alpha(self) -> float:
        """Short of a winner, any pair might have been the one that looked furthest apart."""
        return ALPHA if self.has_winner else ALPHA / max(math.comb(len(self.compared) + 1, 2), 1)

    def verdict(self, arm: int) -> ArmVerdict:
        if arm == self.leader:
            return "best" if self.has_winner else "leading"
        if not isinstance(found := self.contrasts[arm], Contrast):
            return found
        return "rewards_pending" if found.may_be_overtaken else found.verdict(self.alpha)

    def chances(self) -> dict[int, float]:
        """Of being the best. None has one unless all can be compared."""
        others = self.compared.values()
        if len(others) < max(len(self.contrasts), 1) or any(x.may_be_overtaken for x in others):
            return {}
        # From the intervals, so that it allows for all that they do.
        lows, highs = np.array([each.interval() for each in others]).T
        errors = (highs - lows) / 2 / ndtri(1 - ALPHA / 2)
        shares = np.array(
            [each.first.size / (each.first.size + each.second.size) for each in others]
        )
        leaders = (errors * np.sqrt(shares)).min()
        means, errors = np.append(0, (lows + highs) / 2), np.sqrt(errors**2 - leaders**2)
        unit = errors.max() or 1
        found = probabilities_of_largest(means / unit, np.append(leaders, errors) / unit)
        return dict(zip([self.leader, *self.compared], found.tolist(), strict=True))


def rank(sample: Sample) -> Ranking:
    """The leader is the arm whose reward has the highest lower bound, so no lucky small one."""
    tried: dict[int, Ranking] = {}
    leader = int(sample.decisions.argmax())
    while leader not in tried and len(tried) < _ROUNDS:
        others = (arm for arm in range(len(sample.arms)) if arm != leader)
        ranking = Ranking(leader, {arm: between(sample, arm, leader) for arm in others})
        tried[leader] = ranking
        leads = {arm: _lead(each) for arm, each in ranking.compared.items()}
        if leads:
            leader = max({leader: 0.0, **leads}.items(), key=lambda each: each[1])[0]
        else:  # The most shown arm may have run alone.
            untried = (int(arm) for arm in np.argsort(-sample.decisions) if arm not in tried)
            leader = next(untried, next(iter(tried)))
    return tried.get(leader, ranking) if ranking.compared else next(iter(tried.values()))


def _lead(contrast: Contrast) -> float:
    if contrast.verdict() == "better":
        return contrast.interval()[0]
    first, second = (each.size**-0.5 for each in (contrast.first, contrast.second))
    return min(contrast.gain, contrast.gain - contrast.error * (first - second) / (first + second))
