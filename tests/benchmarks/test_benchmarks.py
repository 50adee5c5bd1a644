"""A comparison is worth something only if the baselines work."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from belated_sim.delays import RandomDelay, Shape
from belated_sim.presets import SCENARIOS
from belated_sim.problems import Classification
from belated_sim.simulation import Simulation
from benchmarks import growth
from benchmarks.baselines import _Ridge
from benchmarks.comparison import BELATED, LINUCB, VW, ComparisonTrial, settings_to_try
from benchmarks.regret import Comparison
from benchmarks.windows import FixedWindow

HEIGHTS = np.random.default_rng(0).normal(170, 10, 1000)
TALL = Classification(
    "tall", [str(height > 170) for height in HEIGHTS], lambda row: {"height": HEIGHTS[row]}, 0
)


@pytest.mark.parametrize("successes_only", [False, True])
@pytest.mark.parametrize("baseline", [VW, LINUCB])
def test_each_baseline_learns(baseline, successes_only):
    sim = Simulation(TALL, RandomDelay(Shape.UNIFORM, 5), 1000, successes_only=successes_only)
    steps = sim.run(ComparisonTrial(sim, settings_to_try(baseline, sim)[0], 0).agent(), 0)
    assert sum(step.regret for step in steps) < 150  # Guessing loses 500.


def test_linucb_is_ridge_regression():
    rng, ridge = np.random.default_rng(0), _Ridge(4, ridge=2)
    x, y, asked = rng.normal(size=(50, 4)), rng.normal(size=50), np.array([1, 0, -2, 0.5])
    for row, reward in zip(x, y, strict=True):
        ridge.add(row, reward)
    solved = np.linalg.solve(x.T @ x + 2 * np.eye(4), asked)
    assert ridge.bound(asked, 3) == pytest.approx(solved @ x.T @ y + 3 * np.sqrt(solved @ asked))


def test_a_window_reports_each_decision_once_and_loses_late_rewards():
    heard = []
    inner = SimpleNamespace(
        decide=lambda request: {"decision_id": request["timestamp"]}, reward=heard.extend, sync=list
    )
    window = FixedWindow(inner, length=5)
    for now in range(8):
        window.decide({"timestamp": now})
    window.reward([{"decision_id": n, "reward": 1, "timestamp": 6} for n in (0, 1, 4)])
    window.sync()
    window.sync()
    assert [(each["decision_id"], each["reward"]) for each in heard] == [(0, 0), (1, 1), (2, 0)]


def test_the_comparison_picks_each_baselines_best_setting(tmp_path):
    sim, comparison = (
        replace(SCENARIOS["catalogue"], rounds=200),
        Comparison(tmp_path, seeds=2, jobs=1),
    )
    policies = [{"name": BELATED}, *settings_to_try(VW, sim)[:1], *settings_to_try(LINUCB, sim)[:1]]
    regrets = [result.regret for result in comparison.run(sim, policies, seeds=2)]
    assert comparison.best(sim, policies).regret == min(regrets) < max(regrets)


def test_the_growth_benchmark_runs(capsys):
    growth.main(rounds=1600)
    assert "1,600" in capsys.readouterr().out
