import numpy as np
import pytest
from estimators.bandits import ips, snips

from belated.analysis.offpolicy.estimators import judge, largest_weight, term

RUNS = 200
KINDS = ["self_normalised", "doubly_robust", "difference"]


def draw(rng, logged, means, noise=None):
    """The arms shown and their rewards, from a row of chances and of means for each decision."""
    shown = (rng.random((len(logged), 1)) > logged.cumsum(axis=1)[:, :-1]).sum(axis=1)
    expected = means[np.arange(len(shown)), shown]
    if noise:
        return shown, expected + noise * rng.normal(size=len(shown))
    return shown, (rng.random(len(shown)) < expected) * 1.0


def judged(logged, wanted, predictions, shown, rewards):
    cap = largest_weight(len(logged))
    rows = zip(logged, wanted, predictions, shown, rewards, strict=True)
    return judge([term(*row, cap) for row in rows], np.arange(len(shown)))


def rows(count, *values):
    return np.tile(np.array(values, float), (count, 1))


def covers(estimate, truth):
    return estimate["interval"][0] <= truth <= estimate["interval"][1]


@pytest.mark.parametrize(
    ("scale", "noise"), [(1, None), (0.1, None), (50, 20)], ids=["clicks", "rare clicks", "money"]
)
def test_intervals_cover_the_truth_at_about_their_rate(scale, noise):
    rng, count, hits = np.random.default_rng(0), 600, []
    for _ in range(RUNS):
        kind = rng.integers(2, size=count)
        means = scale * np.array([[0.3, 0.4, 0.5], [0.5, 0.4, 0.3]])[kind]
        # The logging policy settles on one arm, and the reward model is wrong.
        logged = np.linspace([1 / 3] * 3, [0.8, 0.1, 0.1], count)
        wanted = np.array([[0, 0.1, 0.9], [0.9, 0.1, 0]])[kind]
        predictions = scale * rows(count, 0.2, 0.5, 0.3)
        result = judged(logged, wanted, predictions, *draw(rng, logged, means, noise))
        value, earned = ((each * means).sum(axis=1).mean() for each in (wanted, logged))
        truths = zip(KINDS, [value, value, value - earned], strict=True)
        hits.append([covers(result[name], truth) for name, truth in truths])
    rates = np.mean(hits, axis=0)
    # 200 runs measure 95% to within 1.5 points.
    assert rates.min() >= 0.9
    assert rates.mean() <= 0.99


def test_estimates_agree_with_vw_estimators():
    rng, count = np.random.default_rng(0), 2000
    logged, wanted = rng.dirichlet([9, 9, 9], count), rng.dirichlet([1, 1, 1], count)
    shown, rewards = draw(rng, logged, rows(count, 0.2, 0.5, 0.7))
    normalised, plain = snips.Estimator(), ips.Estimator()
    for row, arm in enumerate(shown):
        for estimator in (normalised, plain):
            estimator.add_example(logged[row, arm], rewards[row], wanted[row, arm])

    # With a reward model that says 0, doubly robust is plain inverse propensity scoring.
    result = judged(logged, wanted, np.zeros((count, 3)), shown, rewards)
    assert result["self_normalised"]["value"] == pytest.approx(normalised.get())
    assert result["doubly_robust"]["value"] == pytest.approx(plain.get())


def test_the_effective_sample_size_of_an_arm_is_how_often_it_was_shown():
    logged, shown, rewards = rows(400, 0.75, 0.25), [0, 0, 0, 1] * 100, [0, 1] * 200
    result = judged(logged, rows(400, 0, 1), rows(400, 0, 0), shown, rewards)
    assert result["effective_sample_size"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("count", "chance", "claimed", "pays", "verdict"),
    [
        (2000, 0, 0, 0.5, "no_support"),
        (2000, 0.001, 0.001, 0.5, "no_support"),
        (60, 0.5, 0.5, 0.5, "too_few_decisions"),
        (2000, 0.5, 0.5, 0.001, "too_few_rewards"),
        (2000, 0.3, 0.5, 0.5, "probabilities_misfit"),
    ],
)
def test_it_declines_to_conclude(count, chance, claimed, pays, verdict):
    rng = np.random.default_rng(0)
    outcomes = draw(rng, rows(count, 1 - chance, chance), rows(count, pays, pays))
    logged = rows(count, 1 - claimed, claimed)
    result = judged(logged, rows(count, 0, 1), rows(count, 0, 0), *outcomes)
    assert result["verdict"] == verdict
    assert [result[kind] for kind in KINDS] == [None] * 3


def test_the_interval_allows_for_a_little_that_is_unsupported():
    rng, count = np.random.default_rng(0), 5000
    logged, wanted, means = rows(count, 1, 0), rows(count, 0.96, 0.04), rows(count, 0.02, 0.9)
    result = judged(logged, wanted, np.zeros((count, 2)), *draw(rng, logged, means))
    assert result["unsupported_share"] == pytest.approx(0.04)
    assert covers(result["doubly_robust"], wanted[0] @ means[0])


def test_an_arm_that_happened_to_earn_nothing_is_not_certain_to():
    logged, shown = rows(1000, 0.9, 0.1), [0] * 900 + [1] * 100
    result = judged(logged, rows(1000, 0, 1), rows(1000, 0, 0), shown, [1] * 12 + [0] * 988)
    assert result["verdict"] == "unclear"
    assert covers(result["self_normalised"], 0.012)


def test_a_subjects_repeated_decisions_do_not_narrow_the_interval():
    rng, logged = np.random.default_rng(0), rows(400, 0.5, 0.5)
    parts = logged, rows(400, 0, 1), rows(400, 0, 0), *draw(rng, logged, rows(400, 0.3, 0.4))
    terms = [term(*row, 10) for row in zip(*parts, strict=True)]
    once, often = (judge(terms * n, np.tile(np.arange(400), n))["difference"] for n in (1, 5))
    assert often["interval"] == pytest.approx(once["interval"], abs=0.005)
