import itertools

import numpy as np
import pytest
from scipy import stats

from belated_sim.papers.setups import CURVES, PaperDelay, Setup


@pytest.mark.parametrize(
    ("setup", "x", "expected"),
    [
        (1, 0.025, [1, 0]),
        (2, 0.35, [1, 0, 20 * 0.35 - 6]),
        (2, 0.52, [-10 * 0.52 + 6, 10 * 0.52 - 5, 2]),
        (2, 0.68, [0, 1, -20 * 0.68 + 14]),
        (3, 0.1, [2, 0]),
        (4, 0.4, [1, 0]),
        (4, 0.501, [1, 100_000 * 0.501 - 50_000]),
        (4, 0.5045, [1, -100_000 * 0.5045 + 50_500]),
    ],
)
def test_the_reward_functions(setup, x, expected):
    assert [g(np.array(x)) for g in CURVES[setup]] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("dimensions", [1, 2])
def test_a_reward_is_the_mean_plus_noise(dimensions):
    rounds = list(itertools.islice(Setup(1, dimensions).rounds(np.random.default_rng(0)), 3000))
    x = np.array([each.context["x"] for each in rounds])
    gaps = [each.means["1"] - each.means["2"] for each in rounds]
    assert x.shape == (3000, dimensions)
    assert gaps == pytest.approx(x[:, 1] if dimensions == 2 else np.ones(3000))
    assert np.std([r.rewards["2"] - r.means["2"] for r in rounds]) == pytest.approx(0.5, abs=0.02)


def draws(number, rounds=12_000):
    rng = np.random.default_rng(0)
    return np.array([PaperDelay(number).draw(rng, now, rounds) for now in range(rounds)], float)


def test_delays_1_and_2_are_geometric_and_2_loses_every_fifth_reward():
    assert (draws(1) == 0).mean() == pytest.approx(0.3, abs=0.015)
    assert draws(1).mean() == pytest.approx(0.7 / 0.3, abs=0.1)
    assert np.flatnonzero(np.isnan(draws(2))).tolist() == list(range(4, 12_000, 5))


def test_delay_3_is_half_normal_seven_times_in_ten():
    delays = draws(3)
    assert (delays > 0).mean() == pytest.approx(0.7, abs=0.015)
    assert stats.kstest(delays[delays > 0], stats.halfnorm(scale=1500).cdf).pvalue > 0.001


def test_delay_4_reveals_ever_fewer():
    assert np.isfinite(draws(4)).reshape(4, -1).sum(axis=1).tolist() == [300, 200, 150, 120]
