from dataclasses import replace

import numpy as np
import pytest

from belated_sim.agents import HttpAgent, InProcessAgent
from belated_sim.delays import RandomDelay, Shape
from belated_sim.problems import Classification
from belated_sim.simulation import START, Simulation

POINTS = np.random.default_rng(0).normal(size=(300, 40))
PROBLEM = Classification(
    "points",
    [str(point[:3].argmax()) for point in POINTS],
    lambda row: {"point": POINTS[row].tolist(), "side": str(POINTS[row, 0] > 0)},
)
SIM = Simulation(PROBLEM, RandomDelay(Shape.EXPONENTIAL, 20), rounds=300)


class Recorder:
    """Passes calls on to an agent, and notes them."""

    def __init__(self, agent):
        self.agent, self.rankings, self.reports = agent, [], []

    def decide(self, request):
        answer = self.agent.decide(request)
        self.rankings.append(answer["ranking"])
        return answer

    def reward(self, reports):
        self.reports += [(len(self.rankings) - 1, report) for report in reports]
        self.agent.reward(reports)

    def sync(self):
        self.agent.sync()


def record(sim, agent):
    recorder = Recorder(agent)
    recorder.regrets = [step.regret for step in sim.run(recorder, seed=5)]
    return recorder


@pytest.mark.filterwarnings("ignore:the features have")
@pytest.mark.parametrize(
    ("policy", "successes_only", "rounds"),
    [
        ("auto", False, 300),
        ({"name": "auto", "memory_rows": 100}, True, 200),
        ("neural-ts", False, 100),
        ({"name": "neural-ucb", "design": "diagonal"}, False, 100),
        ({"name": "neural-ts", "memory_rows": 100}, True, 200),
        ("lin-ts", True, 100),
        ({"name": "neural-ts", "preset": "paper", "width": 4}, False, 80),
        ({"name": "eta1", "estimator": "histogram"}, False, 100),
        ("uniform", False, 50),
    ],
    ids=str,
)
def test_http_and_in_process_give_the_same_decisions(service, name, policy, successes_only, rounds):
    problem = replace(PROBLEM, noise_variance=0)
    sim = replace(SIM, problem=problem, rounds=rounds, successes_only=successes_only)
    settings = sim.settings(policy, seed=5)
    over_http = record(sim, HttpAgent(service.api, name, settings))
    in_process = record(sim, InProcessAgent(settings))
    assert over_http.rankings == in_process.rankings
    assert (over_http.rankings[-1][0]["estimate"] is None) == (policy == "uniform")


def test_another_seed_gives_other_decisions():
    first, second = (record(SIM, InProcessAgent(SIM.settings("lin-ts", s))) for s in (5, 6))
    assert first.regrets != second.regrets


def test_a_reward_is_reported_at_the_first_sync_after_it_arrives():
    run = record(SIM, InProcessAgent(SIM.settings("uniform", 0)))
    assert 250 < len(run.reports) < 300
    assert all(0 <= now - (report["timestamp"] - START) < 10 for now, report in run.reports)
    assert np.mean(run.regrets) == pytest.approx(2 / 3, abs=0.08)
