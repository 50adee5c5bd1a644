"""Vowpal Wabbit and LinUCB, as agents of the simulator."""

import itertools
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from vowpalwabbit import Workspace

from belated_sim.problems import Json, Problem
from benchmarks.columns import Columns

Vector = NDArray[np.float64]
Learn = Callable[[float], None]

_PREVIEW_ROUNDS = 2000
_MOST_IDS = 150  # The catalogue scenario has 148.


class Baseline(ABC):
    """It learns each reward when it is reported, and takes no news from silence."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        preview = list(itertools.islice(problem.rounds(self._rng), _PREVIEW_ROUNDS))
        self._contexts = Columns(each.context for each in preview)
        self._features = Columns(_read(arm)[1] for each in preview for arm in each.arms)
        self._waiting: dict[int, Learn] = {}
        self._numbers = itertools.count()

    def decide(self, request: Json) -> Json:
        ids, features = zip(*map(_read, request["arms"]), strict=True)
        arms = np.array([self._features.encode(each) for each in features])
        number = next(self._numbers)
        chosen, self._waiting[number] = self._choose(
            self._contexts.encode(request["context"]), ids, arms
        )
        return {"decision_id": number, "arm": ids[chosen]}

    def reward(self, reports: Sequence[Json]) -> None:
        for report in reports:
            self._waiting.pop(report["decision_id"])(report["reward"])

    def sync(self) -> None:
        """There is nothing left to learn."""
        return

    @abstractmethod
    def _choose(self, context: Vector, ids: Sequence[str], arms: Vector) -> tuple[int, Learn]:
        """An arm's place in the list, and what to call with its reward."""


class VowpalWabbit(Baseline):
    """Action-dependent features, with the context crossed with each arm's id and features."""

    def __init__(self, problem: Problem, seed: int, flags: str) -> None:
        super().__init__(problem, seed)
        self._workspace = Workspace(f"--quiet --cb_explore_adf --bit_precision 20 -q XA {flags}")

    def _choose(self, context: Vector, ids: Sequence[str], arms: Vector) -> tuple[int, Learn]:
        shared = f"shared |X {_sparse(context)}"
        actions = [f"|A {name} {_sparse(arm, 1)}" for name, arm in zip(ids, arms, strict=True)]
        probabilities = np.array(self._workspace.predict([shared, *actions]))
        chosen = int(self._rng.choice(len(ids), p=probabilities / probabilities.sum()))

        def learn(reward: float) -> None:
            actions[chosen] = f"0:{-reward}:{probabilities[chosen]} {actions[chosen]}"
            self._workspace.learn([shared, *actions])

        return chosen, learn


class LinUcb(Baseline):
    """A model for each arm. Arms with features share one, over the crosses and a bias for each."""

    def __init__(self, problem: Problem, seed: int, alpha: float, ridge: float) -> None:
        super().__init__(problem, seed)
        self._alpha, self._shared = alpha, self._features.width > 1
        self._biases = np.eye(_MOST_IDS, _MOST_IDS if self._shared else 0)
        self._places: dict[str, int] = defaultdict(itertools.count().__next__)
        width = self._contexts.width * self._features.width + self._biases.shape[1]
        self._models: dict[str, _Ridge] = defaultdict(lambda: _Ridge(width, ridge))

    def _choose(self, context: Vector, ids: Sequence[str], arms: Vector) -> tuple[int, Learn]:
        biases = self._biases[[self._places[name] for name in ids]]
        rows = np.hstack([np.kron(arms, context), biases])
        models = [self._models["all" if self._shared else name] for name in ids]
        bounds = np.array([m.bound(row, self._alpha) for m, row in zip(models, rows, strict=True)])
        chosen = int(self._rng.choice(np.flatnonzero(bounds == bounds.max())))
        model, row = models[chosen], rows[chosen].copy()
        return chosen, lambda reward: model.add(row, reward)


class _Ridge:
    def __init__(self, width: int, ridge: float) -> None:
        self._covariance, self._weights = np.eye(width) / ridge, np.zeros(width)

    def bound(self, row: Vector, alpha: float) -> float:
        used = np.flatnonzero(row)
        variance = row[used] @ self._covariance[used] @ row
        return float(row @ self._weights + alpha * np.sqrt(variance))

    def add(self, row: Vector, reward: float) -> None:
        pull = self._covariance @ row
        gain = pull / (1 + row @ pull)
        self._weights += gain * (reward - row @ self._weights)
        self._covariance -= np.outer(gain, pull)


def _read(arm: str | Json) -> tuple[str, Json]:
    return (arm, {}) if isinstance(arm, str) else (arm["id"], arm["features"])


def _sparse(row: Vector, start: int = 0) -> str:
    return " ".join(f"f{i}:{row[i]:.5g}" for i in np.flatnonzero(row).tolist() if i >= start)
