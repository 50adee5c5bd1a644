"""Runs simulations on all cores, and keeps each result so that an interrupted batch can resume."""

import hashlib
import json
import multiprocessing
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from belated_sim.agents import Agent, InProcessAgent
from belated_sim.problems import Json
from belated_sim.simulation import RegretCurves, Simulation

POINTS = 200  # of each curve
_VERSION = version("belated")


@dataclass(frozen=True)
class Trial:
    sim: Simulation
    policy: Json
    seed: int

    @property
    def name(self) -> str:
        sim = self.sim
        what = [sim.problem.name, str(sim.delay), sim.rounds, sim.sync_every, self.policy]
        digest = hashlib.sha256(json.dumps([_VERSION, *what], sort_keys=True).encode())
        return f"{digest.hexdigest()[:16]}-{self.seed}"

    def agent(self) -> Agent:
        return InProcessAgent(self.sim.settings(self.policy, self.seed))

    def path(self, folder: Path) -> Path:
        return folder / f"{self.name}.npy"


def run_all(trials: Sequence[Trial], folder: Path, jobs: int | None) -> Iterator[None]:
    """Yields as each trial is done. One whose result is in `folder` is not run again."""
    folder.mkdir(parents=True, exist_ok=True)
    # By seed, so that whatever an interruption leaves is spread over all the simulations.
    waiting = sorted((t for t in trials if not t.path(folder).exists()), key=lambda t: t.seed)
    yield from [None] * (len(trials) - len(waiting))
    if waiting:
        with multiprocessing.get_context("spawn").Pool(jobs, _prepare_process) as pool:
            yield from pool.imap_unordered(partial(_run, folder), waiting)


def load(trials: Sequence[Trial], folder: Path) -> RegretCurves:
    rounds, regret, best = np.stack([np.load(trial.path(folder)) for trial in trials], axis=1)
    return RegretCurves(rounds[0], regret, best)


Load = Callable[[Sequence[Trial]], RegretCurves]


def _prepare_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops its pool.
    warnings.filterwarnings("ignore", "pi and bandwidth")  # The paper's own choices earn this.
    threadpool_limits(1)


def _run(folder: Path, trial: Trial) -> None:
    curves = RegretCurves.of([list(trial.sim.run(trial.agent(), trial.seed))])
    table = np.vstack([curves.rounds, curves.regret, curves.best])
    kept = np.unique(np.linspace(0, len(curves.rounds) - 1, POINTS + 1).round().astype(int))
    draft = trial.path(folder).with_suffix(".draft.npy")
    np.save(draft, table[:, kept])
    draft.replace(trial.path(folder))
