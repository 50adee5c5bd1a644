import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr, ndtri

from belated.exploration.thompson import probabilities_of_largest as thompson


def chance_of_being_largest(means, deviations):
    """Averages, over each arm's own quantiles, the chance that all the others fall below."""
    quantiles = ndtri((np.arange(20_000) + 0.5) / 20_000)
    result = []
    for arm, (mean, deviation) in enumerate(zip(means, deviations, strict=True)):
        below = ndtr((mean + deviation * quantiles[:, None] - means) / deviations)
        result.append(np.delete(below, arm, axis=1).prod(axis=1).mean())
    return result


@given(st.lists(st.tuples(st.floats(-1, 1), st.floats(-4, 1)), min_size=1, max_size=8))
def test_thompson_matches_the_integral_at_any_mix_of_scales(arms):
    means, exponents = np.array(arms).T
    expected = chance_of_being_largest(means, 10**exponents)
    assert thompson(means, 10**exponents) == pytest.approx(expected, abs=0.003)


def test_thompson_with_no_spread_is_greedy():
    assert thompson(np.array([1.0, 2.0, 2.0]), np.zeros(3)) == pytest.approx([0, 0.5, 0.5])


def test_thompson_is_even_among_5000_equal_arms():
    assert thompson(np.zeros(5000), np.ones(5000)) == pytest.approx(np.full(5000, 1 / 5000))
