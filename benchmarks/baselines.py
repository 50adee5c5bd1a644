"""Vowpal Wabbit and LinUCB, as agents of the simulator."""

import itertools
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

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
        paid = [abs(reward) for each in preview for reward in each.rewards.values() if reward]
        self._unit = max(1.0, float(np.mean(paid or 1)))  # The settings tried suit rewards up to 1.
        self._offered: Sequence[str | Json] = []
        self._waiting: dict[int, Learn] = {}
        self._numbers = itertools.count()

    def decide(self, request: Json) -> Json:
        if request["arms"] != self._offered:
            self._offered = request["arms"]
            self._ids, features = zip(*map(_read, self._offered), strict=True)
            self._offer(self._ids, np.array([self._features.encode(each) for each in features]))
        number = next(self._numbers)
        chosen, self._waiting[number] = self._choose(self._contexts.encode(request["context"]))
        return {"decision_id": number, "arm": self._ids[chosen]}

    def reward(self, reports: Sequence[Json]) -> None:
        for report in reports:
            self._waiting.pop(report["decision_id"])(report["reward"] / self._unit)

    def sync(self) -> None:
        """There is nothing left to learn."""
        return

    @abstractmethod
    def _offer(self, ids: Sequence[str], arms: Vector) -> None:
        """Called whenever the arms are not those of the last round."""

    @abstractmethod
    def _choose(self, context: Vector) -> tuple[int, Learn]:
        """An arm's place in the list, and what to call with its reward."""


class VowpalWabbit(Baseline):
    """Action-dependent features, with the context crossed with each arm's id and features."""

    def __init__(self, problem: Problem, seed: int, flags: str) -> None:
        super().__init__(problem, seed)
        self._workspace = Workspace(f"--quiet --cb_explore_adf --bit_precision 20 -q XA {flags}")

    def _offer(self, ids: Sequence[str], arms: Vector) -> None:
        self._actions = [f"|A {name} {_sparse(x, 1)}" for name, x in zip(ids, arms, strict=True)]

    def _choose(self, context: Vector) -> tuple[int, Learn]:
        shared, actions = f"shared |X {_sparse(context)}", self._actions.copy()
        probabilities = np.array(self._workspace.predict([shared, *actions]))
        chosen = int(self._rng.choice(len(actions), p=probabilities / probabilities.sum()))

        def learn(reward: float) -> None:
            actions[chosen] = f"0:{-reward}:{probabilities[chosen]} {actions[chosen]}"
            self._workspace.learn([shared, *actions])

        return chosen, learn


class LinUcb(Baseline):
    """A model for each arm. Arms with features share one, over the crosses and a bias for each."""

    def __init__(self, problem: Problem, seed: int, alpha: float, ridge: float) -> None:
        super().__init__(problem, seed)
        self._alpha, self._shared = alpha, self._features.width > 1
        self._places: dict[str, int] = defaultdict(itertools.count().__next__)
        width = self._contexts.width * self._features.width + self._shared * _MOST_IDS
        self._ridges = _Ridges(width, ridge)

    def _offer(self, ids: Sequence[str], arms: Vector) -> None:
        places = np.array([self._places[name] for name in ids])
        self._models = np.zeros(1, int) if self._shared else places
        self._ridges.make_room(self._models.max() + 1)
        if self._shared:
            self._arms, self._biases = arms, np.eye(_MOST_IDS)[places]

    def _choose(self, context: Vector) -> tuple[int, Learn]:
        rows = context[None]
        if self._shared:
            rows = np.hstack([np.kron(self._arms, context), self._biases])
        bounds = self._ridges.bounds(self._models, rows, self._alpha)
        best = np.argwhere(bounds == bounds.max())
        model, row = best[self._rng.integers(len(best))]
        learn = partial(self._ridges.add, self._models[model], rows[row].copy())
        return int(row if self._shared else model), learn


class _Ridges:
    """Ridge regressions, stacked so that all are scored at once."""

    def __init__(self, width: int, ridge: float) -> None:
        self._prior = np.eye(width) / ridge
        self._covariances, self._weights = np.zeros((0, width, width)), np.zeros((0, width))

    def make_room(self, count: int) -> None:
        if (more := count - len(self._weights)) > 0:
            self._covariances = np.concatenate([self._covariances, [self._prior] * more])
            self._weights = np.pad(self._weights, [(0, more), (0, 0)])

    def bounds(self, models: NDArray[np.int64], rows: Vector, alpha: float) -> Vector:
        """For each model, the upper confidence bound of each row."""
        used = np.flatnonzero(rows.any(axis=0))
        pulls = rows[:, used] @ self._covariances[models[:, None], used]
        means = (self._weights[models, None] * rows).sum(axis=2)
        bounds: Vector = means + alpha * np.sqrt((pulls * rows).sum(axis=2))
        return bounds

    def add(self, model: int, row: Vector, reward: float) -> None:
        pull = self._covariances[model] @ row
        gain = pull / (1 + row @ pull)
        self._weights[model] += gain * (reward - row @ self._weights[model])
        self._covariances[model] -= np.outer(gain, pull)


def _read(arm: str | Json) -> tuple[str, Json]:
    return (arm, {}) if isinstance(arm, str) else (arm["id"], arm["features"])


def _sparse(row: Vector, start: int = 0) -> str:
    return " ".join(f"f{i}:{row[i]:.5g}" for i in np.flatnonzero(row).tolist() if i >= start)
