"""Randomized allocation over nonparametric estimates (Arya and Yang).

As in the paper, n is the number of the next decision, and τ is how many rewards have been seen.
"""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from belated.domain.policies.base import Learned, NonNegative, Scaling
from belated.exploration.rules import Allocation

MAX_USEFUL_DIMENSIONS = 5
_FORMULA = re.compile(r"(n|log)\^-(\d{1,2}(?:\.\d{1,17})?)(?:/([1-9]\d?))?(?: n)?", re.ASCII)


@dataclass(frozen=True)
class Decay:
    """The sequence n^−power · log^−log_power n, capped at 1."""

    power: float
    log_power: float

    def at(self, n: float) -> float:
        return max(n, 1) ** -self.power * math.log(max(n, math.e)) ** -self.log_power


@lru_cache(maxsize=64)
def decay(text: str) -> Decay:
    if not (match := _FORMULA.fullmatch(text)):
        raise ValueError("must be like 'n^-0.25', 'n^-1/4' or 'log^-2 n'")
    exponent = float(match[2]) / float(match[3] or 1)
    return Decay(exponent, 0) if match[1] == "n" else Decay(0, exponent)


def _check_formula(text: str) -> str:
    decay(text)
    return text


DecayFormula = Annotated[str, AfterValidator(_check_formula)]


class _Eta(Learned):
    reward_headroom = 10_000  # Rare, large rewards are the point of the paper's Setup 4.

    estimator: Literal["kernel", "histogram"] = "kernel"
    """Nadaraya-Watson with a Gaussian kernel (Eq. 15), or the histogram (Eq. 2)."""
    pi: DecayFormula = "log^-1 n"
    """π: the probability of each arm that does not look best. Like "n^-1/4" or "log^-2 n"."""
    bandwidth: DecayFormula = "log^-1 n"
    """h, as a function of the number of rewards seen."""
    forced_rounds: Annotated[int, Field(ge=0, le=10**9)] = 0
    """Decisions at the start that are uniform, even if every arm has had a reward."""

    @property
    def scaling(self) -> Scaling:
        return "unit-cube"

    @property
    def counts_rounds(self) -> bool:
        return True

    def warnings(self, columns: int) -> list[str]:
        found = [
            f"{name} does not tend to 0, so the policy is not consistent"
            for name in ("pi", "bandwidth")
            if decay(getattr(self, name)) == Decay(0, 0)
        ]
        # Theorems 2 and 3, in the best case: a fixed share of the rewards arrives.
        times, d = 2 if self.estimator == "kernel" else 1, max(columns, 1)
        if times * (d * decay(self.bandwidth).power + 2 * decay(self.pi).power) >= 1 - 1e-9:
            found.append(
                f"pi and bandwidth shrink too fast for the proof of consistency, which needs "
                f"n·h^{times * d}·π^{2 * times} / log n → ∞ with d = {d}. Slow one of them"
            )
        if columns > MAX_USEFUL_DIMENSIONS:
            found.append(
                f"the features have {columns} dimensions, and beyond {MAX_USEFUL_DIMENSIONS} few "
                "rewards lie near any context. Send fewer features, or use another policy"
            )
        return found


class Eta1(_Eta):
    """π follows the number of decisions."""

    name: Literal["eta1"] = "eta1"

    def rule(self, n: int, tau: float) -> Allocation:
        return Allocation(decay(self.pi).at(n), forced=n <= self.forced_rounds)


class Eta2(_Eta):
    """π follows the number of rewards seen."""

    name: Literal["eta2"] = "eta2"

    def rule(self, n: int, tau: float) -> Allocation:
        return Allocation(decay(self.pi).at(tau), forced=n <= self.forced_rounds)


class EtaAdaptive(_Eta):
    """Each arm is explored as far as the rewards seen near this context allow that it is best."""

    name: Literal["eta-adaptive"] = "eta-adaptive"
    nu: NonNegative = 1.0
    """The factor on the standard error of a local estimate."""

    def rule(self, n: int, tau: float) -> Allocation:
        return Allocation(decay(self.pi).at(n) ** 2, forced=n <= self.forced_rounds, nu=self.nu)


Eta = Eta1 | Eta2 | EtaAdaptive
