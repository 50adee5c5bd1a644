"""Learns the model of Delayed NeuralUCB and NeuralTS: lines 11 and 12 of Algorithm 1."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from belated.archive import Array
from belated.domain.policies import Neural
from belated.learning.design import DiagonalDesign, LastLayerDesign, most_heads, with_heads
from belated.learning.rows import Lesson, Relayout, Rows
from belated.learning.train_nn import Weights, train_nn
from belated.models.neural import Network, NeuralModel

_FEWEST_STEPS = 8
_MOST_STEPS = 1000
_LARGEST_RESCALING = 10  # Past this, what the output layer knew is not worth carrying over.


@dataclass
class NeuralTrainer:
    policy: Neural
    seed: int
    weights: Weights
    design: LastLayerDesign | DiagonalDesign
    steps: int = 0
    kind: Literal["neural"] = "neural"

    @classmethod
    def start(cls, policy: Neural, seed: int) -> Self:
        """With no input columns yet, and an output layer of zeros, so that f(x; θ₀) = 0."""
        rng, width = np.random.default_rng(seed), policy.width
        hidden = [_random_layer(rng, size, width) for size in [0] + [width] * (policy.depth - 2)]
        output = np.zeros(width + 1, np.float32), np.zeros((0, width + 1), np.float32)
        initial = Network(hidden, *output)
        zeros = Network.of([np.zeros_like(array) for array in initial.arrays()])
        weights = Weights(initial, initial, initial, zeros, zeros)
        return cls(policy, seed, weights, _empty_design(policy, initial))

    def most_heads(self, width: int) -> int:
        return most_heads(self.policy.width + 1)

    def relayout(self, change: Relayout) -> None:
        rng = np.random.default_rng([self.seed, self.steps, 0])
        fresh = _random_layer(rng, len(change.columns), self.policy.width)

        def moved(network: Network, first_layer: Array) -> Network:
            first = _carry(network.hidden[0], change.columns, first_layer)
            own = np.zeros((len(change.heads), self.policy.width + 1), np.float32)
            own = _carry(network.own, change.heads, own)
            return Network([first, *network.hidden[1:]], network.shared, own)

        old, zeros = self.weights, np.zeros_like(fresh)
        self.weights = Weights(
            current=_rescaled(moved(old.current, fresh), change),
            initial=moved(old.initial, fresh),
            averaged=_rescaled(moved(old.averaged, fresh), change),
            momentum=moved(old.momentum, zeros),
            variance=moved(old.variance, zeros),
        )
        self.design = _empty_design(self.policy, self.weights.current)

    def learn(self, lesson: Lesson) -> None:
        self._grow(lesson.head_count)
        self._update_design(lesson.news)
        wanted = math.ceil(self.policy.steps_per_reward * lesson.revealed)
        steps = range(self.steps, self.steps + min(max(wanted, _FEWEST_STEPS), _MOST_STEPS))
        rng = np.random.default_rng([self.seed, self.steps, 1])
        self.weights = train_nn(self.weights, lesson, self.policy, steps, rng)
        self.steps = steps.stop

    def model(self) -> NeuralModel:
        return NeuralModel(self.weights.averaged, self.design.inverse())

    def _update_design(self, news: Rows) -> None:
        """Z += e·ggᵀ, by the gradient at the weights of this moment, not those of the decision."""
        network = self.weights.averaged
        inputs = network.layer_inputs(news.inputs)
        # The gradient has moved on since, so exposure cannot be taken back until a relayout.
        exposures = np.maximum(news.exposures, 0)
        if isinstance(self.design, LastLayerDesign):
            self.design.add(inputs[-1], news.heads, exposures)
        else:
            self.design.add(inputs, network.slopes(inputs, news.heads), news.heads, exposures)

    def _grow(self, head_count: int) -> None:
        self.design.grow(head_count)
        networks = self.weights.networks()
        self.weights = Weights(*(replace(n, own=with_heads(n.own, head_count)) for n in networks))


def _empty_design(policy: Neural, network: Network) -> LastLayerDesign | DiagonalDesign:
    if policy.design == "diagonal":
        return DiagonalDesign.empty(policy.regularization, network)
    return LastLayerDesign.empty(policy.regularization, policy.width + 1)


def _random_layer(rng: np.random.Generator, inputs: int, units: int) -> Array:
    return rng.normal(0, math.sqrt(2 / units), (inputs, units)).astype(np.float32)


def _carry(old: Array, sources: Array, fresh: Array) -> Array:
    """`fresh`, but with the rows of `old` that live on."""
    result, known = fresh.copy(), (sources >= 0) & (sources < len(old))
    result[known] = old[sources[known]]
    return result


def _rescaled(network: Network, change: Relayout) -> Network:
    """The same estimates, in the new reward scale."""
    if max(change.stretch, abs(change.shift)) > _LARGEST_RESCALING:
        return Network(network.hidden, 0 * network.shared, 0 * network.own)
    shared = network.shared * change.stretch
    shared[-1] += change.shift
    return Network(network.hidden, shared, network.own * change.stretch)
