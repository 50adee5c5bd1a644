"""The hand-written slopes, against autograd."""

import numpy as np
import pytest
import torch

from belated.learning.ensemble.network import slopes
from belated.models.perceptron import Perceptron


@pytest.mark.parametrize("exclusive", [False, True])
def test_logits_and_slopes_are_those_of_the_cross_entropy(exclusive):
    rng = np.random.default_rng(0)
    hidden, output, rows = (rng.normal(size=s).astype("f") for s in [(3, 6), (4, 7), (20, 3)])
    heads, targets = rng.integers(4, size=20), rng.random(20)
    model = Perceptron(hidden, output, exclusive)

    first, last = (torch.tensor(each, dtype=float, requires_grad=True) for each in (hidden, output))
    scores = (torch.tensor(rows, dtype=float) @ first).relu() @ last[:, :-1].T + last[:, -1]
    shares = (scores.softmax(dim=1) if exclusive else scores.sigmoid())[range(20), heads]
    torch.nn.functional.binary_cross_entropy(shares, torch.tensor(targets)).backward()

    logits = model.logits(rows[:, None], heads[:, None])[:, 0]
    assert torch.tensor(logits).sigmoid() == pytest.approx(shares.detach(), abs=1e-5)
    for ours, theirs in zip(slopes(model, rows, heads, targets), (first, last), strict=True):
        assert ours == pytest.approx(theirs.grad.numpy(), abs=1e-5)
