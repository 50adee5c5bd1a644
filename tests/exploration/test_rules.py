import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr, ndtri

from belated.exploration.draws import pick
from belated.exploration.rules import Allocation, Thompson, Ucb
from belated.exploration.thompson import chances_of_being_largest as thompson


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


def test_thompson_between_two_arms_has_a_closed_form():
    rule = Thompson(nu=0.5, regularization=4)  # so each deviation ν·√λ·spread is the spread
    first, _ = rule.chances(np.array([1.0, 0.0]), np.array([3.0, 4.0]))
    assert first == pytest.approx(ndtr(1 / 5), abs=0.001)


def test_thompson_with_no_spread_is_greedy():
    assert thompson(np.array([1.0, 2.0, 2.0]), np.zeros(3)) == pytest.approx([0, 0.5, 0.5])


def test_thompson_is_even_among_5000_equal_arms():
    assert thompson(np.zeros(5000), np.ones(5000)) == pytest.approx(np.full(5000, 1 / 5000))


def test_ucb_shares_the_chance_among_ties():
    result = Ucb(gamma=2).chances(np.array([3.0, 1.0, 2.5]), np.array([0.0, 1.0, 0.1]))
    assert result.tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("rule", "estimates", "spreads", "expected"),
    [
        (Allocation(0.1), [1, 3, 2], [1, 1, 1], [0.1, 0.8, 0.1]),
        (Allocation(0.1), [3, 3, 2], [1, 1, 1], [0.45, 0.45, 0.1]),
        (Allocation(0.9), [1, 3], [1, 1], [0.5, 0.5]),
        (Allocation(0.1), [0, 3, 0], [np.inf, 1, np.inf], [0.5, 0, 0.5]),
        (Allocation(0.1, forced=True), [1, 3], [1, 1], [0.5, 0.5]),
        (Allocation(0.01, nu=1), [0, 5], [3, 4], [ndtr(-1), ndtr(1)]),
        (Allocation(0.01, nu=1), [0, 5], [0.3, 0.4], [0.01, 0.99]),
    ],
    ids=["step 4", "tie", "cap", "unheard", "forced", "in doubt", "sure"],
)
def test_randomized_allocation(rule, estimates, spreads, expected):
    assert rule.chances(np.array(estimates), np.array(spreads)) == pytest.approx(expected)


@pytest.mark.parametrize(("draw", "index"), [(0, 1), (0.25, 3), (1 - 2**-53, 3)])
def test_a_draw_never_lands_on_an_arm_with_no_chance(draw, index):
    assert pick(np.array([0, 0.25, 0, 0.75, 0]), draw) == index
