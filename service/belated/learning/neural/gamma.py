"""Eq. 5: the γ for which the paper's confidence bound holds."""

import math

from belated.domain.policies.neural import NeuralUcb


def theoretical_gamma(policy: NeuralUcb, revealed: float, log_growth: float, steps: int) -> float:
    """`revealed` is |I_t|, `log_growth` is log det Z_t − log det λI, and `steps` is J."""
    m, depth, lam, n = policy.width, policy.depth, policy.regularization, revealed
    c1, c2, c3 = policy.constants
    narrowness = m ** (-1 / 6) * math.sqrt(math.log(m))
    contraction = max(1 - policy.learning_rate * m * lam, 0) ** (steps / 2)

    inflation = math.sqrt(1 + c1 * narrowness * depth**4 * (n / lam) ** (7 / 6))
    drift = c2 * narrowness * depth**4 * n ** (5 / 3) * lam ** (-1 / 6)
    radius = policy.nu * math.sqrt(log_growth + drift - 2 * math.log(policy.delta))
    unconverged = contraction * math.sqrt(n / lam)
    nonlinear = narrowness * depth**3.5 * (n / lam) ** (5 / 3) * (1 + math.sqrt(n / lam))
    confidence = inflation * (radius + math.sqrt(lam) * policy.norm)
    return confidence + (lam + c3 * n * depth) * (unconverged + nonlinear)
