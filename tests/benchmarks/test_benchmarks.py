"""A comparison is worth something only if the baselines work."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from belated_sim import trials
from belated_sim.delays import RandomDelay, Shape
from belated_sim.presets import SCENARIOS
from belated_sim.problems import Classification
from belated_sim.simulation import RegretCurves, Simulation, Step
from benchmarks import comeback, growth, long_run, regret
from benchmarks.baselines import LinUcb, _Ridges
from benchmarks.batched import BatchedSimulation
from benchmarks.comparison import BELATED, LINUCB, VW, ComparisonTrial, settings_to_try
from benchmarks.regret import Comparison
from benchmarks.synthetic import TUNING, Synthetic, long
from benchmarks.windows import FixedWindow

HEIGHTS = np.random.default_rng(0).normal(170, 10, 1000).tolist()
TALL = Classification(
    "tall", [str(height > 170) for height in HEIGHTS], lambda row: {"height": HEIGHTS[row]}, 0
)


def run_here(entries, folder, _jobs):
    """A pool's process would take seconds to start."""
    folder.mkdir(exist_ok=True)
    return (trials._run(folder, entry) for entry in entries)


@pytest.mark.parametrize("successes_only", [False, True])
@pytest.mark.parametrize("baseline", [VW, LINUCB])
def test_each_baseline_learns(baseline, successes_only):
    sim = Simulation(TALL, RandomDelay(Shape.UNIFORM, 5), 1000, successes_only=successes_only)
    steps = sim.run(ComparisonTrial(sim, settings_to_try(baseline, sim)[0], 0).agent(), 0)
    assert sum(step.regret for step in steps) < 150  # Guessing loses 500.


def test_linucb_is_ridge_regression():
    rng, ridges = np.random.default_rng(0), _Ridges(4, ridge=2)
    ridges.make_room(2)
    x, y, asked = rng.normal(size=(50, 4)), rng.normal(size=50), np.array([1, 0, -2, 0.5])
    for row, reward in zip(x, y, strict=True):
        ridges.add(1, row, reward)
    ridges.make_room(3)
    [untaught], [taught] = ridges.bounds(np.array([2, 1]), asked[None], 3)
    solved = np.linalg.solve(x.T @ x + 2 * np.eye(4), asked)
    assert untaught == pytest.approx(3 * np.sqrt(asked @ asked / 2))
    assert taught == pytest.approx(solved @ x.T @ y + 3 * np.sqrt(solved @ asked))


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


def test_the_comparison_picks_each_baselines_best_setting(tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "run_all", run_here)
    sim, comparison = (
        replace(SCENARIOS["catalogue"], rounds=200),
        Comparison(tmp_path, seeds=2, jobs=1),
    )
    policies = [*settings_to_try(VW, sim)[:1], *settings_to_try(LINUCB, sim)[:2]]
    regrets = [result.regret for result in comparison.run(sim, policies, seeds=2)]
    assert comparison.best(sim, policies).regret == min(regrets) < max(regrets)


def test_only_the_baselines_results_are_kept(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(trials, "run_all", run_here)
    monkeypatch.setattr(regret, "settings_to_try", lambda *given: settings_to_try(*given)[:1])
    monkeypatch.setitem(regret._GROUPS, "tuning", ["letters"])
    monkeypatch.setitem(regret._SYNTHETIC, "letters", replace(TUNING["letters"], rounds=20))
    regret.main(["tuning"], seeds=1, cache=tmp_path / "cache", output=tmp_path)
    assert "Letters" in capsys.readouterr().out
    assert len(list((tmp_path / "cache").iterdir())) == 2


def test_a_baselines_unit_of_reward_does_not_matter():
    def choices(unit):
        def generate(rng):
            for each in TALL.rounds(rng):
                yield replace(each, rewards={arm: unit * r for arm, r in each.rewards.items()})

        sim = Simulation(Synthetic("tall", generate), RandomDelay(Shape.UNIFORM, 5), 200)
        return list(sim.run(LinUcb(sim.problem, 0, alpha=1, ridge=1), 0))

    assert choices(1) == choices(1024)


def test_batches_change_nothing_that_an_agent_sees():
    fields = Synthetic("Homepage", long.homepage), RandomDelay(Shape.UNIFORM, 50), 1050, 100
    one_by_one, batched = (
        list(kind(*fields).run(LinUcb(fields[0], 0, alpha=0.1, ridge=30), 0))
        for kind in (Simulation, BatchedSimulation)
    )
    assert batched == one_by_one


def test_belated_learns_in_batches():
    sim = BatchedSimulation(TALL, RandomDelay(Shape.UNIFORM, 5), 1000, 100, successes_only=True)
    steps = sim.run(ComparisonTrial(sim, {"name": BELATED}, 0).agent(), 0)
    assert sum(step.regret for step in steps) < 250  # Guessing loses 500.


def test_the_long_run_runs(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(trials, "run_all", run_here)
    long_run.main(rounds=1000, cache=tmp_path, output=tmp_path)
    assert "900 to 1,000" in capsys.readouterr().out
    assert (tmp_path / "long-run.png").exists()


def test_each_stretch_has_its_own_regret():
    curves = RegretCurves.of([[Step(3, 3)] * 10 + [Step(1, 3)] * 10])
    stretches = long_run.by_stretch(regret.Result({}, curves), np.array([0, 10, 20]))
    assert stretches.tolist() == [[30, 10]]


@pytest.mark.parametrize(("switch", "found"), [(0, 100), (530, 300), (570, 400), (1000, None)])
def test_a_comeback_is_found_in_the_first_stretch_that_the_arm_wins(switch, found):
    """The agent shows the runner-up until `switch`, which is the closest that it can come."""
    losses = []
    for now, each in zip(range(1000), long.comeback(np.random.default_rng(0), 300), strict=False):
        dropped, *others = each.means.values()
        losses.append(max(dropped, *others) - (dropped if now >= switch else max(others)))
    rounds, so_far = np.arange(100, 1001, 100), np.cumsum(losses)[99::100]
    assert comeback.found_after(rounds, so_far, 300) == found


def test_the_comeback_benchmark_runs(capsys, monkeypatch):
    monkeypatch.setattr(trials, "run_all", run_here)
    comeback.main(rounds=1000, seeds=1)
    assert "costs 21 or more" in capsys.readouterr().out


def test_the_growth_benchmark_runs(capsys):
    growth.main(rounds=1600)
    assert "1,600" in capsys.readouterr().out
