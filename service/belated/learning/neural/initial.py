"""θ₀. For both networks, f(x; θ₀) = 0 at every x."""

import numpy as np

from belated.domain.arrays import Array
from belated.domain.policies.neural import Neural


def initial_weights(
    policy: Neural, columns: int, heads: int, rng: np.random.Generator
) -> list[Array]:
    draw = _paper if policy.network == "paper" else _shared
    weights = draw(policy.width, policy.depth, columns, heads, rng)
    return [array.astype(np.float32) for array in weights]


def _shared(m: int, depth: int, columns: int, heads: int, rng: np.random.Generator) -> list[Array]:
    hidden = [rng.normal(0, (2 / m) ** 0.5, (size, m)) for size in [columns] + [m] * (depth - 2)]
    return [*hidden, np.zeros((m + 1, 1)), np.zeros((heads, m + 1, 1))]


def _paper(m: int, depth: int, columns: int, heads: int, rng: np.random.Generator) -> list[Array]:
    """The symmetric initialisation of Zhou, Li and Gu (2020): two equal halves that cancel."""
    half = m // 2
    hidden = [
        np.kron(np.eye(2), rng.normal(0, (4 / m) ** 0.5, (half, half))) for _ in range(depth - 2)
    ]
    output = rng.normal(0, (2 / m) ** 0.5, (half, 1))
    first = rng.normal(0, (4 / m) ** 0.5, (heads, columns, half)) / 2**0.5
    return [*hidden, np.vstack([output, -output]), np.concatenate([first, first], axis=2)]
