"""η1, η2 and eta-adaptive, against the formulas of Arya and Yang."""

from math import ceil, log

import numpy as np
import pytest

from belated import Bandit
from belated.domain.policies.eta import Eta1
from belated.learning.batches import Rows
from belated.learning.nonparametric import MAX_POINTS, NonparametricTrainer
from belated.snapshots.archive import pack
from tests.helpers import estimates, probabilities, training_batch

ARMS = ["a", "b", "c"]


def new(missing_reward=None, **policy):
    return Bandit(policy=policy, arms=ARMS, missing_reward=missing_reward, replay=True, seed=0)


def ask(bandit, x, **request):
    return bandit.decide(context={"x": list(map(float, x))}, timestamp=0, **request)


def local_mean(estimator, points, rewards, x, h):
    """Eq. 15 or Eq. 2, with the arm's overall mean for an empty cell."""
    if estimator == "kernel":
        weights = np.exp(-(((points - x) / h) ** 2).sum(axis=1) / 2)
    else:
        weights = (points // (1 / ceil(1 / h)) == x // (1 / ceil(1 / h))).all(axis=1)
    return np.average(rewards, weights=weights if weights.any() else None)


@pytest.mark.filterwarnings("ignore:pi and bandwidth")
@pytest.mark.parametrize("name", ["eta1", "eta2"])
@pytest.mark.parametrize("estimator", ["kernel", "histogram"])
@pytest.mark.parametrize(
    ("sequences", "pi", "h"),
    [
        ({}, lambda n: 1 / log(n), lambda n: 1 / log(n)),
        ({"pi": "log^-2 n", "bandwidth": "n^-1/4"}, lambda n: log(n) ** -2, lambda n: n**-0.25),
    ],
    ids=["figure 1", "others"],
)
def test_estimates_and_probabilities_follow_the_paper(name, estimator, sequences, pi, h):
    bandit, rng = new(name=name, estimator=estimator, **sequences), np.random.default_rng(0)
    seen = {arm: [] for arm in ARMS}
    for n in range(1, 301):
        x, tau = rng.random(2), sum(map(len, seen.values()))
        answer = ask(bandit, x)
        unheard = [arm for arm in ARMS if not seen[arm]]
        if unheard:
            assert probabilities(answer) == {arm: (arm in unheard) / len(unheard) for arm in ARMS}
        else:
            tables = {arm: np.array(rows) for arm, rows in seen.items()}
            f = {a: local_mean(estimator, t[:, :2], t[:, 2], x, h(tau)) for a, t in tables.items()}
            other = min(pi(n if name == "eta1" else tau), 1 / 3)
            expected = {arm: 1 - 2 * other if arm == max(f, key=f.get) else other for arm in ARMS}
            assert estimates(answer) == pytest.approx(f, abs=1e-4)
            assert probabilities(answer) == pytest.approx(expected)
        if rng.random() < 0.4:
            reward = np.sin(5 * x[0] + ARMS.index(answer["arm"])) + rng.normal(0, 0.5)
            seen[answer["arm"]].append([*x, reward])
            bandit.reward(answer["decision_id"], reward, timestamp=0)
        bandit.sync()
    assert tau > 100


def teach(bandit, points, pays):
    for x in points:
        for arm in ARMS:
            bandit.reward(ask(bandit, x, arms=[arm])["decision_id"], pays(x, arm), timestamp=0)
    bandit.sync()


def test_forced_rounds_are_uniform():
    bandit = new(name="eta1", pi="log^-3 n", forced_rounds=4)
    teach(bandit, [[0.5]], lambda _, arm: float(arm == "a"))
    assert probabilities(ask(bandit, [0.5]))["a"] == 1 / 3
    bandit.sync()
    assert probabilities(ask(bandit, [0.5]))["a"] == pytest.approx(1 - 2 * log(5) ** -3)


def test_an_arm_that_never_converts_counts_as_observed_once_its_window_closes():
    bandit = new(name="eta2", missing_reward=0)
    for _ in range(100):
        if (answer := ask(bandit, [0.5]))["arm"] == "a":
            bandit.reward(answer["decision_id"], 1, timestamp=0)
        bandit.sync()
    assert probabilities(ask(bandit, [0.5]))["b"] == pytest.approx(1 / log(100))


@pytest.mark.filterwarnings("ignore:pi and bandwidth")
def test_far_from_every_reward_the_nearest_decides():
    bandit = new(name="eta1", bandwidth="n^-3")
    teach(bandit, [[0.1], [0.2]], lambda x, _: 10 * x[0])
    assert estimates(ask(bandit, [0.1]))["a"] == pytest.approx(1)
    assert estimates(ask(bandit, [0.9]))["a"] == pytest.approx(2)


def test_features_outside_the_unit_cube_are_mapped_into_it():
    bandit = new(name="eta1")
    teach(bandit, np.linspace(1000, 5000, 50)[:, None], lambda x, _: float(x[0] > 3000))
    found = [estimates(ask(bandit, [x]))["a"] for x in (-1e9, 3000, 4900)]
    assert found == pytest.approx([0, 0.5, 1], abs=0.03)


def test_eta_adaptive_explores_where_few_rewards_lie_nearby():
    bandit = new(name="eta-adaptive")
    teach(bandit, [[0.0]] * 100 + [[1.0]], lambda _, arm: float(arm == "a"))
    assert probabilities(ask(bandit, [0.0]))["b"] == pytest.approx(log(304) ** -2)
    assert probabilities(ask(bandit, [1.0]))["b"] > 0.04


def fit(estimator, points, heads, rewards):
    trainer = NonparametricTrainer(Eta1(estimator=estimator))
    trainer.learn(
        training_batch(Rows(points, heads, np.ones(len(heads)), rewards), int(heads.max()) + 1)
    )
    assert trainer.model().points.shape[1] <= MAX_POINTS
    return trainer.model()


@pytest.mark.parametrize(("estimator", "tolerance"), [("kernel", 0.005), ("histogram", 1e-4)])
def test_many_rewards_are_merged_into_a_bounded_model_with_a_small_error(estimator, tolerance):
    rng, count = np.random.default_rng(0), 50_000
    points, heads = rng.random((count, 2)).astype(np.float32), rng.integers(2, 5, count)
    rewards = np.sin(9 * points[:, 0] + heads) * points[:, 1] + rng.normal(0, 1, count)
    model = fit(estimator, points, heads, rewards)
    assert len(pack(model)) < 150_000

    asked, mine = rng.random((100, 2)).astype(np.float32), heads == 2
    exact = [local_mean(estimator, points[mine], rewards[mine], x, 1 / log(count)) for x in asked]
    assert model.score(asked, np.full(100, 2))[0] == pytest.approx(exact, abs=tolerance)


@pytest.mark.parametrize(("estimator", "d", "arms"), [("histogram", 3, 8), ("kernel", 16, 2)])
def test_where_merging_is_not_enough_a_sample_keeps_the_shape_and_every_arm(estimator, d, arms):
    rng, count = np.random.default_rng(0), 40_000
    points, heads = rng.random((count, d)).astype(np.float32), rng.integers(2, 2 + arms, count)
    heads[0] = rare = 2 + arms
    model = fit(estimator, points, heads, (points[:, 0] > 0.5).astype(float))
    asked = rng.random((300, d)).astype(np.float32)
    assert np.abs(model.score(asked, np.full(300, 2))[0] - (asked[:, 0] > 0.5)).mean() < 0.27
    assert model.observed[rare]
