from math import log, sqrt

import numpy as np
import pytest

from belated import BelatedError
from belated_sim.delays import RandomDelay, Shape
from belated_sim.papers import theory

CONTEXTS = np.random.default_rng(0).normal(size=(3, 4))


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_the_ntk_is_definition_1_with_its_expectations_sampled(depth):
    rng = np.random.default_rng(1)
    sigma = tangent = inner = theory.disjoint_inner_products(CONTEXTS, arms=2)
    for _ in range(depth - 1):
        u = rng.multivariate_normal(np.zeros(6), sigma, 400_000)
        active, values = (u > 0).astype(float), np.maximum(u, 0)
        sigma = 2 * values.T @ values / len(u)
        tangent = 2 * tangent * (active.T @ active) / len(u) + sigma
    assert theory.ntk(inner, depth) == pytest.approx((tangent + sigma) / 2, abs=0.03)


def test_the_disjoint_encoding():
    unit = CONTEXTS / np.linalg.norm(CONTEXTS, axis=1, keepdims=True)
    x = np.array([np.kron(arm, context) for context in unit for arm in np.eye(2)])
    assert theory.disjoint_inner_products(CONTEXTS, arms=2) == pytest.approx(x @ x.T)


def test_equations_6_to_8_as_printed():
    means, nu, delta, t, k = np.array([[1.0, 0], [0, 1], [1, 0]]), 0.5, 0.1, 3, 2
    found = theory.guarantee(CONTEXTS, means, RandomDelay(Shape.EXPONENTIAL, 30), 2, nu, delta)

    ntk, h = theory.ntk(theory.disjoint_inner_products(CONTEXTS, k), 2), means.ravel()
    s = sqrt(2 * h @ np.linalg.inv(ntk) @ h)
    lam = 1.5  # (L + 1) / 2, the squared length of a gradient
    d = log(np.linalg.det(np.eye(t * k) + ntk / lam)) / log(1 + t * k / lam)
    tail = log(3 * t / (2 * delta))
    d_plus = 1 + 60 + min(sqrt(2 * 60**2 * tail), 120 * tail) + 4 / 3 * tail + 2 * sqrt(60 * tail)
    a = d * log(1 + t * k / lam)
    bound = (sqrt(t * (2 * a + 2)) + d_plus / 2 * (2 * a + 2)) * (
        2 * (nu * sqrt(a + 2 - 2 * log(delta)) + 2 * sqrt(lam) * s) + 2 * sqrt(lam) * s
    ) + 1
    assert (found.regularization, found.norm) == pytest.approx((lam, s))
    assert (found.effective_dimension, found.delay_term) == pytest.approx((d, d_plus))
    assert found.regret_bound == pytest.approx(bound)


def test_uniform_delays_have_a_sub_gaussian_tail():
    assert theory.delay_term(RandomDelay(Shape.UNIFORM, 30), 200, 0.05) == pytest.approx(
        1 + 60 + sqrt(2 * 300 * log(6000)) + 4 / 3 * log(6000) + 2 * sqrt(60 * log(6000))
    )


def test_where_the_assumptions_fail_there_is_no_bound():
    with pytest.raises(BelatedError, match="not sub-exponential"):
        theory.delay_term(RandomDelay(Shape.PARETO, 30), 100, 0.05)
    with pytest.raises(BelatedError, match="Assumption 3"):
        theory.guarantee(np.ones((2, 3)), np.eye(2), RandomDelay(Shape.NONE, 0), 2, 1, 0.05)
