import numpy as np
import pytest
from scipy import stats

from belated_sim.delays import RandomDelay, Shape


@pytest.mark.parametrize(
    ("shape", "reference"),
    [
        (Shape.UNIFORM, stats.uniform(0, 60)),
        (Shape.EXPONENTIAL, stats.expon(scale=30)),
        (Shape.PARETO, stats.pareto(31 / 30)),
    ],
)
def test_delays_follow_a_distribution_with_the_chosen_mean(shape, reference):
    rng = np.random.default_rng(0)
    draws = np.array([RandomDelay(shape, 30).draw(rng, 0, 1) for _ in range(20_000)])
    assert reference.mean() == pytest.approx(30, abs=1.001)
    for rounds in (1, 2, 5, 30, 59, 200):
        assert (draws <= rounds).mean() == pytest.approx(reference.cdf(rounds), abs=0.01)


@pytest.mark.parametrize("delay", [RandomDelay(Shape.NONE, 30), RandomDelay(Shape.PARETO, 0)])
def test_no_delay(delay):
    assert delay.draw(np.random.default_rng(0), 0, 1) == 0
