import numpy as np
import pytest
from scipy.special import ndtr

from belated.exploration.rules import Allocation, Thompson, Ucb


def test_thompson_between_two_arms_has_a_closed_form():
    rule = Thompson(nu=0.5, regularization=4)  # so each deviation ν·√λ·spread is the spread
    first, _ = rule.probabilities(np.array([1.0, 0.0]), np.array([3.0, 4.0]))
    assert first == pytest.approx(ndtr(1 / 5), abs=0.001)


def test_ucb_shares_the_chance_among_ties():
    result = Ucb(gamma=2).probabilities(np.array([3.0, 1.0, 2.5]), np.array([0.0, 1.0, 0.1]))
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
    assert rule.probabilities(np.array(estimates), np.array(spreads)) == pytest.approx(expected)
