"""The NumPy scores, against torch's autograd and a design matrix built in full."""

import numpy as np
import pytest
import torch
from belated.learning.design import DiagonalDesign, LastLayerDesign
from belated.learning.train_nn import forward

from belated.models.neural import Network, NeuralModel

INPUTS, WIDTH, HEADS, PENALTY = 5, 7, 4, 0.7


def random_network(rng, depth):
    sizes = [INPUTS] + [WIDTH] * (depth - 2)
    hidden = [rng.normal(0, 0.6, (size, WIDTH)) for size in sizes]
    return Network(hidden, rng.normal(size=WIDTH + 1), rng.normal(size=(HEADS, WIDTH + 1)))


def by_autograd(network, rows, heads, layers):
    """f for each row, and its gradient by some layers of Eq. 3, which has √m before the last."""
    factors = [1] * len(network.hidden) + [WIDTH**0.5] * 2
    pairs = zip(network.arrays(), factors, strict=True)
    theta = [torch.tensor(array / factor, requires_grad=True) for array, factor in pairs]
    scaled = [weights * factor for weights, factor in zip(theta, factors, strict=True)]
    outputs = forward(scaled, torch.tensor(rows), torch.tensor(heads))
    gradients = [torch.autograd.grad(f, theta[layers], retain_graph=True) for f in outputs]
    flat = [torch.cat([part.flatten() for part in parts]).numpy() for parts in gradients]
    return outputs.detach().numpy(), np.array(flat)


@pytest.mark.parametrize("depth", [2, 3, 4])
@pytest.mark.parametrize("kind", ["diagonal", "last-layer"])
def test_scores_and_bonuses_equal_autograd(kind, depth):
    rng = np.random.default_rng(depth)
    network = random_network(rng, depth)
    seen, asked = rng.normal(size=(200, INPUTS)), rng.normal(size=(HEADS, INPUTS))
    seen_heads, asked_heads = rng.integers(1, HEADS, 200), np.arange(HEADS)
    exposures = rng.uniform(0, 1, 200)

    inputs = network.layer_inputs(seen)
    if kind == "diagonal":
        design, layers = DiagonalDesign.empty(PENALTY, network), slice(None)
        design.add(inputs, network.slopes(inputs, seen_heads), seen_heads, exposures)
    else:
        design, layers = LastLayerDesign.empty(PENALTY, WIDTH + 1), slice(-2, None)
        design.grow(HEADS)
        design.add(inputs[-1], seen_heads, exposures)
    estimates, spreads = NeuralModel(network, design.inverse()).score(asked, asked_heads)

    _, g = by_autograd(network, seen, seen_heads, layers)
    z = PENALTY * np.eye(g.shape[1]) + g.T @ (exposures[:, None] * g) / WIDTH
    if kind == "diagonal":
        z = np.diag(np.diag(z))
    f, g = by_autograd(network, asked, asked_heads, layers)
    assert estimates == pytest.approx(f, rel=1e-9)
    assert spreads == pytest.approx(np.sqrt(np.diag(g @ np.linalg.solve(z, g.T)) / WIDTH), rel=1e-4)
