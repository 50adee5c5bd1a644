import numpy as np
import pytest

from belated.domain.policies.linear import LinUcb
from belated.learning.batches import Relayout, Rows
from belated.learning.linear import LinearTrainer
from tests.helpers import training_batch

WIDTH, HEADS, PENALTY = 6, 4, 0.3


def spread_out(inputs, heads):
    """Each row as the one long vector of an ordinary ridge regression."""
    own = np.eye(HEADS)[heads][:, :, None] * inputs[:, None, :]
    return np.hstack([inputs, own.reshape(len(inputs), -1)])


def test_it_is_ridge_regression_however_the_rows_arrive():
    rng = np.random.default_rng(0)
    inputs, heads = rng.normal(size=(300, WIDTH)), rng.integers(1, HEADS, 300)
    exposures, rewards = rng.uniform(0.1, 50, 300), rng.normal(size=300)

    trainer = LinearTrainer(LinUcb(regularization=PENALTY))
    trainer.relayout(Relayout(None, None, np.full(WIDTH, -1), np.full(HEADS, -1), 1, 0))
    # Too much at first, and then the excess taken back a row at a time.
    parts = [Rows(inputs, heads, 1.5 * exposures, 3 * rewards)]
    parts += [
        Rows(inputs[[i]], heads[[i]], -0.5 * exposures[[i]], -2 * rewards[[i]]) for i in range(300)
    ]
    for delta in parts:
        trainer.learn(training_batch(delta, HEADS))
    asked = rng.normal(size=(HEADS, WIDTH))
    estimates, spreads = trainer.model().score(asked, np.arange(HEADS))

    x, query = spread_out(inputs, heads), spread_out(asked, np.arange(HEADS))
    z = PENALTY * np.eye(x.shape[1]) + x.T @ (exposures[:, None] * x)
    assert estimates == pytest.approx(query @ np.linalg.solve(z, x.T @ rewards), abs=1e-6)
    assert spreads**2 == pytest.approx(np.diag(query @ np.linalg.solve(z, query.T)), rel=1e-4)
