"""Exploration rules. Each turns estimates and spreads into a probability for every arm.

They take one decision's arms, or a matrix with a row for each of several. Both are in standard
deviations of the reward. A rule is stored in a snapshot, where `kind` says which it is.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from belated.exploration.thompson import TIE, Floats, probabilities_of_largest


@dataclass(frozen=True)
class Ucb:
    gamma: float
    kind: Literal["ucb"] = "ucb"

    def probabilities(self, estimates: Floats, spreads: Floats) -> Floats:
        return _share_among_best(estimates + self.gamma * spreads)


@dataclass(frozen=True)
class Thompson:
    """Eq. 17 of Moghimi et al.: each arm draws from N(f, ν²·λ·spread²)."""

    nu: float
    regularization: float
    kind: Literal["thompson"] = "thompson"

    def probabilities(self, estimates: Floats, spreads: Floats) -> Floats:
        return probabilities_of_largest(estimates, self.nu * self.regularization**0.5 * spreads)


@dataclass(frozen=True)
class Allocation:
    """Steps 1, 3 and 4 of Arya and Yang. An infinite spread marks an arm with no reward yet."""

    pi: float
    forced: bool = False
    nu: float = 0  # Above 0, an arm also gets the probability that it truly beats the leader.
    kind: Literal["allocation"] = "allocation"

    def probabilities(self, estimates: Floats, spreads: Floats) -> Floats:
        if estimates.ndim > 1:
            return np.array(list(map(self.probabilities, estimates, spreads)))
        unobserved = np.isinf(spreads) | self.forced
        if unobserved.any():
            return unobserved / unobserved.sum()
        even = 1 / len(estimates)
        explored = np.full(len(estimates), min(self.pi, even))
        if self.nu:
            leader = estimates.argmax()
            beats_leader = ndtr(
                (estimates - estimates[leader]) / self.nu / np.hypot(spreads, spreads[leader])
            )
            explored = np.maximum(explored, 2 * even * beats_leader)
        return explored + (1 - explored.sum()) * _share_among_best(estimates)


@dataclass(frozen=True)
class Boltzmann:
    """A softmax of optimistic estimates, which cools as the leader's spread shrinks.

    It is far quicker than Thompson's probabilities, which each slot of a slate needs anew.
    """

    optimism: float
    temperature: float  # in spreads of the leader
    # Spread evenly. Without it, an item that has failed in every context so far is never tried in
    # a new one, as a softmax's tail is so thin.
    floor: float
    kind: Literal["boltzmann"] = "boltzmann"

    def probabilities(self, estimates: Floats, spreads: Floats) -> Floats:
        scores = estimates + self.optimism * spreads
        gaps = scores - scores.max(axis=-1, keepdims=True)
        of_leader = spreads.max(axis=-1, keepdims=True, where=gaps == 0, initial=TIE)
        odds = np.exp(gaps / (self.temperature * of_leader))
        softmax = odds / odds.sum(axis=-1, keepdims=True)
        return softmax + self.floor * (1 / odds.shape[-1] - softmax)


Rule = Annotated[Ucb | Thompson | Allocation | Boltzmann, Field(discriminator="kind")]


def _share_among_best(scores: Floats) -> Floats:
    best = scores >= scores.max(axis=-1, keepdims=True) - TIE
    return best / best.sum(axis=-1, keepdims=True)
