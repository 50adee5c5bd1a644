"""How many rounds a reward takes to arrive."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

import numpy as np


class Shape(StrEnum):
    NONE = "none"
    UNIFORM = "uniform"
    EXPONENTIAL = "exponential"
    PARETO = "pareto"


class Delay(Protocol):
    def draw(self, rng: np.random.Generator, now: int, rounds: int) -> int | None:
        """For the decision at round `now` of `rounds`. None if its reward never arrives."""


@dataclass(frozen=True)
class RandomDelay:
    shape: Shape
    mean: float

    def draw(self, rng: np.random.Generator, now: int, rounds: int) -> int:
        """Rounded up, since a reward is seen at the end of the round in which it arrives."""
        if self.shape is Shape.NONE or self.mean == 0:
            return 0
        match self.shape:
            case Shape.UNIFORM:
                return math.ceil(rng.uniform(0, 2 * self.mean))
            case Shape.EXPONENTIAL:
                return math.ceil(rng.exponential(self.mean))
            case Shape.PARETO:  # As in Moghimi et al.: it starts at 1, and so its mean is one more.
                return math.ceil(1 + rng.pareto(1 + 1 / self.mean))

    def __str__(self) -> str:
        if self.shape is Shape.NONE:
            return "no delay"
        return f"{self.shape} delays of mean {self.mean:g}"
