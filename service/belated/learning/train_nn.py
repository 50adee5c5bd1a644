"""TrainNN (Algorithm 2): gradient steps on the revealed rewards, from the current weights."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.optim.adam import adam

from belated.archive import Array
from belated.domain.policies import Neural
from belated.learning.rows import Lesson
from belated.models.neural import Network

_AVERAGED_STEPS = 100


@dataclass
class Weights:
    """θ and all that goes with it, each laid out like the network."""

    current: Network
    initial: Network
    averaged: Network  # served, since it lacks the noise of the latest steps
    momentum: Network
    variance: Network

    def networks(self) -> list[Network]:
        return [self.current, self.initial, self.averaged, self.momentum, self.variance]


def forward(weights: list[torch.Tensor], inputs: torch.Tensor, heads: torch.Tensor) -> torch.Tensor:
    """f(x; θ), for weights in the order of `Network.arrays`."""
    *hidden, shared, own = weights
    for layer in hidden:
        inputs = torch.relu(inputs @ layer)
    output = shared + own.index_select(0, heads)
    return (inputs * output[:, :-1]).sum(dim=1) + output[:, -1]


def train_nn(
    weights: Weights, lesson: Lesson, policy: Neural, steps: range, rng: np.random.Generator
) -> Weights:
    """Lowers Σ (e·f²/2 − y·f) + λ‖θ − θ₀‖²/2 by Adam."""
    rows = lesson.memory
    batches, total = _batches(lesson, len(steps), policy.batch_size, rng)
    exposures = (rows.exposures[batches] / lesson.weights[batches]).astype(np.float32)
    rewards = (rows.rewards[batches] / lesson.weights[batches]).astype(np.float32)
    pull = policy.regularization / total

    theta, initial, averaged, momentum, variance = state = [*map(_tensors, weights.networks())]
    for tensor in theta:
        tensor.requires_grad_()
    inputs, heads = torch.from_numpy(rows.inputs), torch.from_numpy(rows.heads)
    counters = [torch.tensor(float(min(steps.start, 2**20))) for _ in theta]

    for step, batch, e, y in zip(steps, torch.tensor(batches), exposures, rewards, strict=True):
        f = forward(theta, inputs.index_select(0, batch), heads.index_select(0, batch))
        residuals = (torch.from_numpy(e) * f.detach() - torch.from_numpy(y)) / len(batch)
        gradients = list(torch.autograd.grad(f, theta, residuals))
        with torch.no_grad():
            for gradient, now, start in zip(gradients, theta, initial, strict=True):
                gradient.add_(now - start, alpha=pull)
            adam(
                theta, gradients, momentum, variance, [], counters,
                lr=policy.learning_rate, beta1=0.9, beta2=0.999, eps=1e-8,
                weight_decay=0, amsgrad=False, maximize=False, fused=True,
            )  # fmt: skip
            share = max(10 / (step + 10), 1 / _AVERAGED_STEPS)
            for mean, now in zip(averaged, theta, strict=True):
                mean.lerp_(now, share)
    return Weights(*(Network.of([t.detach().numpy() for t in tensors]) for tensors in state))


def _batches(
    lesson: Lesson, count: int, size: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """Rows drawn in proportion to their sampling weights, and the sum of those weights."""
    bounds = np.cumsum(lesson.weights * (lesson.memory.exposures > 0))
    draws = rng.random((count, size)) * bounds[-1]
    return np.searchsorted(bounds, draws, side="right"), float(bounds[-1])


def _tensors(network: Network) -> list[torch.Tensor]:
    # Copied into torch's own memory, because BLAS rounds differently at another alignment.
    return [torch.tensor(array) for array in network.arrays()]
