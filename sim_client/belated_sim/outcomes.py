"""The measures of how well a policy did."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from belated_sim.replay import Step

Table = NDArray[np.float64]


@dataclass(frozen=True)
class Outcomes:
    """Several seeds of one policy on one game. Each table has a row for each seed."""

    rounds: Table  # the columns' round numbers, from 1
    regret: Table  # cumulative
    best: Table  # what the best arms would have paid, cumulative

    @classmethod
    def of(cls, runs: Sequence[Sequence[Step]]) -> Self:
        regret, best = np.cumsum(runs, axis=1).transpose(2, 0, 1)
        return cls(np.arange(1.0, regret.shape[1] + 1), regret, best)

    @property
    def per_round_regret(self) -> Table:
        """Arya and Yang's r_n."""
        return self.regret / self.rounds

    @property
    def reward_ratio(self) -> Table:
        """Arya and Yang's R_n: the mean rewards of the arms chosen, as a share of the best."""
        return 1 - self.regret / np.maximum(self.best, 1e-300)
