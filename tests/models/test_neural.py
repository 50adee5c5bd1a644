"""The NumPy scores, against torch's autograd and a design matrix built in full."""

import numpy as np
import pytest
import torch

from belated.domain.policies.neural import NeuralUcb
from belated.learning.neural import forward
from belated.learning.neural.designs import empty_design
from belated.learning.neural.initial import initial_weights
from belated.models.heads import FIRST_OWN
from belated.models.networks import PaperNetwork, SharedNetwork
from belated.models.neural import NeuralModel

INPUTS, WIDTH, HEADS, PENALTY = 5, 8, 5, 0.7


def as_in_the_paper(network, weights):
    """θ as Eq. 3 has it, and a function from that to the weights as they are stored."""
    if network == "shared":
        factors = [1] * (len(weights) - 2) + [WIDTH**0.5] * 2
        theta = [array / factor for array, factor in zip(weights, factors, strict=True)]
        return theta, lambda theta: [t * factor for t, factor in zip(theta, factors, strict=True)]
    half = weights[-1] / 2**0.5  # one for each copy of x in (x, x)/√2
    return [*weights[:-1], half, half], lambda t: [*t[:-2], (t[-2] + t[-1]) / 2**0.5]


def by_autograd(policy, weights, rows, heads):
    """f for each row, and its gradient by the layers that the design covers."""
    arrays, stored = as_in_the_paper(policy.network, weights)
    theta = [torch.tensor(array, requires_grad=True) for array in arrays]
    outputs = getattr(forward, policy.network)(
        stored(theta), torch.tensor(rows), torch.tensor(heads)
    )
    if policy.design == "last-layer":
        theta = theta[-2:] if policy.network == "shared" else [theta[-3]]
    gradients = [torch.autograd.grad(f, theta, retain_graph=True) for f in outputs]
    flat = [torch.cat([part.flatten() for part in parts]).numpy() for parts in gradients]
    return outputs.detach().numpy(), np.array(flat)


@pytest.mark.parametrize("depth", [2, 3, 4])
@pytest.mark.parametrize("design", ["diagonal", "last-layer", "full"])
@pytest.mark.parametrize("network", ["shared", "paper"])
def test_scores_and_bonuses_equal_autograd(network, design, depth):
    policy = NeuralUcb(
        network=network, design=design, depth=depth, width=WIDTH, regularization=PENALTY
    )
    rng = np.random.default_rng(depth)
    weights = [rng.normal(0, 0.6, a.shape) for a in initial_weights(policy, INPUTS, HEADS, rng)]
    numpy_network = {"shared": SharedNetwork, "paper": PaperNetwork}[network](weights)
    seen, asked = rng.normal(size=(100, INPUTS)), rng.normal(size=(HEADS, INPUTS))
    seen_heads, asked_heads = rng.integers(FIRST_OWN, HEADS, 100), np.arange(HEADS)
    exposures = rng.uniform(0, 1, 100)

    kept = empty_design(policy, weights)
    kept.grow(weights)
    kept.add(numpy_network.evaluate(seen, seen_heads)[1], seen_heads, exposures)
    estimates, spreads = NeuralModel(numpy_network, kept.inverse()).score(asked, asked_heads)

    _, g = by_autograd(policy, weights, seen, seen_heads)
    z = PENALTY * np.eye(g.shape[1]) + g.T @ (exposures[:, None] * g) / WIDTH
    if design == "diagonal":
        z = np.diag(np.diag(z))
    f, g = by_autograd(policy, weights, asked, asked_heads)
    assert estimates == pytest.approx(f, rel=1e-9)
    assert spreads**2 == pytest.approx(np.diag(g @ np.linalg.solve(z, g.T)) / WIDTH, rel=1e-3)
    assert kept.log_growth() == pytest.approx(np.linalg.slogdet(z / PENALTY).logabsdet)


@pytest.mark.parametrize("depth", [2, 3, 5])
def test_the_symmetric_initialisation_gives_zero_with_a_gradient_of_the_ntks_size(depth):
    rng, policy = np.random.default_rng(0), NeuralUcb(network="paper", width=1024, depth=depth)
    rows = rng.normal(size=(20, 30))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    network = PaperNetwork(initial_weights(policy, 30, 20, rng))
    estimates, gradient = network.evaluate(rows, np.arange(20))
    assert estimates == pytest.approx(0, abs=1e-6)
    # In a wide network, each layer adds 1 to ‖g‖²/m.
    lengths = [((each.inputs**2).sum(1) * (each.slopes**2).sum(1)).mean() for each in gradient]
    assert lengths == pytest.approx([1] * depth, abs=0.25)
