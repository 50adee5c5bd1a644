import numpy as np
import pytest

from belated.learning.batches import Rows
from belated.learning.ensemble.stacking import Stacking


def blend_weight(share, count, seed=0):
    """The truth lies `share` of the way from the regression's estimates to the network's."""
    rng, stacking = np.random.default_rng(seed), Stacking()
    regression, network = rng.normal(0, 0.3, (2, count))
    exposures = rng.uniform(0.2, 1, count)
    rewards = rng.normal(exposures * (regression + share * (network - regression)), exposures**0.5)
    stacking.update(Rows(None, np.zeros(count), exposures, rewards), regression, network, count)
    return stacking.blend_weight


@pytest.mark.parametrize(("share", "expected"), [(-1, 0), (0, 0), (0.6, 0.6), (2, 1)])
def test_the_blend_weight_is_the_best_blend(share, expected):
    assert blend_weight(share, 50_000) == pytest.approx(expected, abs=0.04)


def test_luck_seldom_gives_the_network_any_weight():
    assert sum(blend_weight(0, 100, seed) > 0 for seed in range(200)) < 25
