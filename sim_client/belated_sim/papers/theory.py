"""The quantities in Theorem 1 of Moghimi, Jose and Moothedath."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from belated import BelatedError
from belated_sim.delays import RandomDelay, Shape

Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class Guarantee:
    smallest_eigenvalue: float  # λ₀
    effective_dimension: float  # d̃
    norm: float  # S
    regularization: float  # λ
    delay_term: float  # D₊
    regret_bound: float


def guarantee(
    contexts: Matrix, means: Matrix, delay: RandomDelay, depth: int, nu: float, delta: float
) -> Guarantee:
    """For contexts (T, d) and their arms' mean rewards (T, K), with the least S and λ allowed."""
    rounds, arms = means.shape
    kernel = ntk(disjoint_inner_products(contexts, arms), depth)
    eigenvalues, vectors = np.linalg.eigh(kernel)
    if eigenvalues[0] < 1e-6:
        raise BelatedError("Two contexts are parallel, which Assumption 3 rules out. Use fewer")
    norm = math.sqrt(2 * ((means.ravel() @ vectors) ** 2 / eigenvalues).sum())
    regularization = max(1, norm**-2, kernel.diagonal().max())  # the last is 𝓛²
    dimension = effective_dimension(eigenvalues, regularization)
    delayed = delay_term(delay, rounds, delta)

    # Eq. 7, with J large enough that the error of optimisation is at most √λ·S.
    information = dimension * math.log1p(rounds * arms / regularization)
    widths = math.sqrt(rounds * (2 * information + 2)) + delayed / 2 * (2 * information + 2)
    prior = math.sqrt(regularization) * norm
    radius = nu * math.sqrt(information + 2 - 2 * math.log(delta)) + 2 * prior
    bound = widths * (2 * radius + 2 * prior) + 1
    return Guarantee(eigenvalues[0], dimension, norm, regularization, delayed, bound)


def disjoint_inner_products(contexts: Matrix, arms: int) -> Matrix:
    """⟨xᵢ, xⱼ⟩ for every round and arm, at unit length. Different arms are orthogonal."""
    unit = contexts / np.linalg.norm(contexts, axis=1, keepdims=True)
    return np.kron(unit @ unit.T, np.eye(arms))


def ntk(inner_products: Matrix, depth: int) -> Matrix:
    """Definition 1, for contexts of unit length. Under ReLU both expectations have closed forms."""
    covariance = tangent = inner_products
    for _ in range(depth - 1):
        angle = np.arccos(covariance.clip(-1, 1))
        np.fill_diagonal(angle, 0)  # arccos would magnify the rounding there
        covariance = (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / np.pi
        tangent = tangent * (np.pi - angle) / np.pi + covariance
    return (tangent + covariance) / 2


def effective_dimension(eigenvalues: Matrix, regularization: float) -> float:
    """Eq. 6, from the TK eigenvalues of the NTK matrix."""
    log_determinant = np.log1p(eigenvalues / regularization).sum()
    return float(log_determinant / math.log1p(len(eigenvalues) / regularization))


def delay_term(delay: RandomDelay, rounds: int, delta: float) -> float:
    """D₊ of Eq. 8."""
    mean = 0 if delay.shape is Shape.NONE else delay.mean
    match delay.shape:  # (α, b) of Assumption 2
        case Shape.NONE | Shape.UNIFORM:
            alpha, b = mean / math.sqrt(3), 0.0
        case Shape.EXPONENTIAL:
            alpha, b = 2 * mean, 2 * mean
        case Shape.PARETO:
            raise BelatedError("Pareto delays are not sub-exponential, so there is no bound")
    log = math.log(3 * rounds / (2 * delta))
    # With b = 0 the delays are sub-Gaussian, and only the first of the two tails applies.
    tail = min(math.sqrt(2 * alpha**2 * log), 2 * b * log if b else math.inf)
    return 1 + 2 * mean + tail + 4 / 3 * log + 2 * math.sqrt(2 * mean * log)
