"""The learners that are compared, and every setting that the baselines may choose from."""

import itertools
from dataclasses import dataclass

from belated_sim.agents import Agent, InProcessAgent
from belated_sim.delays import RandomDelay
from belated_sim.problems import Json
from belated_sim.simulation import Simulation
from belated_sim.trials import Trial
from benchmarks.baselines import LinUcb, VowpalWabbit
from benchmarks.batched import BatchAgent, BatchedSimulation
from benchmarks.windows import FixedWindow

BELATED, VW, LINUCB = "belated", "Vowpal Wabbit", "LinUCB"

_BASELINES: dict[str, list[Json]] = {
    VW: [
        {"flags": flags}
        for flags in [
            "--epsilon 0.05",
            "--bag 5",
            "--squarecb",
            "--squarecb --gamma_scale 100",
            "--squarecb --gamma_scale 1000",
            "--squarecb --gamma_scale 100 -l 0.1",
            "--squarecb --gamma_scale 100 -l 0.02",
            "--squarecb --gamma_scale 30 -l 0.003 --power_t 0",
        ]
    ],
    LINUCB: [
        {"alpha": alpha, "ridge": ridge}
        for alpha, ridge in [
            *itertools.product([0.1, 0.3, 1], [1, 30, 300, 3000]),
            *[(0.03, 1), (0.1, 0.01), (0.1, 0.1), (0.3, 0.1)],  # for rewards with little noise
        ]
    ],
}
_WINDOWS = [0.25, 1, 4]  # in mean delays
_LONG_DELAY = 100  # rounds. Below it, waiting is so cheap that only the longest window is tried.


@dataclass(frozen=True)
class ComparisonTrial(Trial):
    """Its policy has a learner's name, that one's settings, and perhaps a fixed window."""

    def agent(self) -> Agent:
        settings = dict(self.policy)
        name, window = settings.pop("name"), settings.pop("window", None)
        agent: Agent
        if name == BELATED:
            joined = {"missing_reward": None} if window else {}
            kind = BatchAgent if isinstance(self.sim, BatchedSimulation) else InProcessAgent
            agent = kind(self.sim.settings("auto", self.seed) | joined)
        else:
            baseline = VowpalWabbit if name == VW else LinUcb
            agent = baseline(self.sim.problem, self.seed, **settings)
        return FixedWindow(agent, window) if window else agent


def windows(sim: Simulation) -> list[int]:
    assert isinstance(sim.delay, RandomDelay)
    multiples = _WINDOWS if sim.delay.mean > _LONG_DELAY else _WINDOWS[-1:]
    return [round(multiple * sim.delay.mean) for multiple in multiples]


def settings_to_try(baseline: str, sim: Simulation) -> list[Json]:
    joins = [{"window": length} for length in windows(sim)] if sim.successes_only else [{}]
    return [
        {"name": baseline, **settings, **join}
        for settings in _BASELINES[baseline]
        for join in joins
    ]
