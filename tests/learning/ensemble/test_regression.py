"""The regression, which never forms its design matrix, against one that does."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from belated.features.basis import Basis
from belated.features.encoder import Encoder
from belated.features.reading import FeatureReader
from belated.learning.batches import RewardRange, Rows
from belated.learning.ensemble.posterior import Likelihood
from belated.learning.ensemble.regression import Regression
from belated.learning.ensemble.relevance import Relevance
from belated.models.regression import Blocks, Link
from tests.helpers import training_batch

HEADS = 3
LINK = Link(low=0, span=1, offset=-1)


def sample(count):
    """Only the colour matters, and differently to each head."""
    rng, read = np.random.default_rng(0), FeatureReader().read
    colours, heads = rng.integers(3, size=count), rng.integers(HEADS, size=count)
    pairs = [
        (
            read({"colour": f"c{colour}", "noise": f"n{rng.integers(8)}", "x": rng.normal()}),
            read({"colour": f"c{rng.integers(2)}"}),
        )
        for colour in colours
    ]
    encoder = Encoder.fit(pairs)
    inputs = encoder.encode(pairs)
    exposures, means = rng.uniform(0.5, 1, count), np.where(colours == heads, 0.5, 0.2)
    rewards = (rng.random(count) < exposures * means).astype(float)
    return Basis.of(encoder, inputs), Rows(inputs, heads, exposures, rewards), means


def design_matrix(basis, rows):
    context, arm = basis.context_terms(rows.inputs), basis.arm_terms(rows.inputs)
    factors = np.hstack([np.ones((len(rows), 1)), arm, np.eye(HEADS)[rows.heads]])
    return np.array([np.kron(a, c) for a, c in zip(factors, context, strict=True)])


def test_the_mode_minimises_the_penalised_loss():
    basis, rows, _ = sample(300)
    x, likelihood = design_matrix(basis, rows), Likelihood(rows, basis, LINK, HEADS)
    precision = np.random.default_rng(1).uniform(1, 10, x.shape[1])

    def loss(weights):
        f = x @ weights + LINK.offset
        return rows.exposures @ np.logaddexp(0, f) - rows.rewards @ f + precision @ weights**2 / 2

    start = np.zeros(x.shape[1])
    found = likelihood.mode(start, 0, precision, likelihood.curvature(rows.exposures / 5), 100)
    best = minimize(loss, start, method="L-BFGS-B").x
    assert likelihood.shares(found) == pytest.approx(expit(x @ best + LINK.offset), abs=0.005)


@pytest.mark.parametrize("count", [15, 300], ids=["fewer rows than terms", "more"])
def test_curvature_and_gamma_are_those_of_the_hessian(count):
    basis, rows, _ = sample(count)
    x, likelihood = design_matrix(basis, rows), Likelihood(rows, basis, LINK, HEADS)
    bends, precision = rows.exposures / 5, np.random.default_rng(1).uniform(1, 10, x.shape[1])
    hessian = x.T @ (bends[:, None] * x)
    assert likelihood.curvature(bends) == pytest.approx(hessian.diagonal(), rel=1e-4)

    gamma = likelihood.determined(bends, hessian.diagonal(), precision)
    for block in np.arange(x.shape[1]).reshape(-1, len(basis.context_keys)):
        covariance = np.linalg.inv(hessian[np.ix_(block, block)] + np.diag(precision[block]))
        assert gamma[block] == pytest.approx(1 - precision[block] * covariance.diagonal(), abs=1e-4)


def test_keys_that_are_noise_are_shrunk_away():
    basis, rows, means = sample(4000)
    regression = Regression(Relevance.start(basis, before=None))
    for _ in range(3):
        regression.learn(training_batch(rows, HEADS), RewardRange(low=0, span=1, effect=0.3))
    own = Blocks.of(regression.relevance.of_weights(HEADS), basis).own[0]
    variances = dict(zip(basis.context_keys, own, strict=True))
    assert variances["category colour"] > 20 * variances["category noise"]
    assert regression.dispersion == pytest.approx(1.1, abs=0.1)
    estimates = regression.estimate(rows.inputs, rows.heads)
    assert np.abs(estimates - means).mean() < 0.05
    assert (estimates == regression.model().estimate(rows.inputs, rows.heads)).all()
