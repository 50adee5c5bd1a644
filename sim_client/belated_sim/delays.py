"""How many rounds a reward takes to arrive, and a queue that holds it until then."""

import heapq
import itertools
import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, Protocol, TypeVar

import numpy as np

T = TypeVar("T")


class DelayQueue(Generic[T]):
    """Holds rewards until they are due. Those due together come in the order they were put."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, T]] = []
        self._order = itertools.count()

    def put(self, due: float, reward: T) -> None:
        heapq.heappush(self._heap, (due, next(self._order), reward))

    def pop_due(self, now: float) -> list[T]:
        due = []
        while self._heap and self._heap[0][0] <= now:
            due.append(heapq.heappop(self._heap)[2])
        return due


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
