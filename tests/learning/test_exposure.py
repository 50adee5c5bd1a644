import numpy as np
import pytest

from belated import Bandit
from belated.learning.exposure import LEAST_EXPOSURE, exposures
from tests.helpers import estimates, play


def observe(rates, delays, rng):
    """One decision a second, seen at the end: ages, weights, rewards so far and their delays."""
    ages = np.arange(len(rates), 0, -1.0)
    arrived = (rng.random(len(rates)) < rates) & (delays <= ages)
    return ages, np.ones(len(rates)), arrived.astype(float), delays * arrived


@pytest.mark.parametrize(
    "rates", [np.full(40_000, 0.3), np.linspace(0.1, 0.5, 40_000)], ids=["steady", "improving"]
)
def test_it_recovers_the_delay_distribution(rates):
    rng = np.random.default_rng(0)
    ages, *rest = observe(rates, rng.exponential(5000, len(rates)), rng)
    truth = 1 - np.exp(-ages / 5000)
    found = exposures(ages, *rest, window=1e9)
    admitted = truth > 2 * LEAST_EXPOSURE
    assert found[admitted] == pytest.approx(truth[admitted], abs=0.03)
    assert not found[truth < LEAST_EXPOSURE / 2].any()


def test_instant_rewards_give_full_exposure_at_once():
    zeros = np.zeros(4)
    assert exposures(zeros, np.ones(4), np.array([1.0, 0, 0, 0]), zeros, 60).tolist() == [1] * 4


@pytest.mark.parametrize(
    "policy",
    ["neural-ts", "neural-ucb", "lin-ucb", {"name": "lin-ts", "memory_rows": 4000}],
    ids=str,
)
def test_a_rate_reported_only_by_its_successes_is_estimated_under_long_delays(policy):
    """A quarter of the successes are still on their way, so counting silence as 0 gives 0.23."""
    rng = np.random.default_rng(0)
    bandit = Bandit(policy=policy, arms=["only"], seed=0, replay=True)
    play(
        bandit,
        8000,
        request=dict,
        reward=lambda *_: 1 if rng.random() < 0.3 else None,
        delay=lambda: rng.exponential(2000),
        sync_every=200,
    )
    assert estimates(bandit.decide(timestamp=8000))["only"] == pytest.approx(0.30, abs=0.03)
