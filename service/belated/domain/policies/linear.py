"""LinUCB and LinTS."""

from typing import Literal

from belated.domain.policies.base import NonNegative, Regularized


class LinUcb(Regularized):
    name: Literal["lin-ucb"] = "lin-ucb"
    gamma: NonNegative = 1.0
    """γ: how many spreads are added to an estimate."""


class LinTs(Regularized):
    name: Literal["lin-ts"] = "lin-ts"
    nu: NonNegative = 0.5
    """ν: the factor on the spread of each arm's draw."""


Linear = LinUcb | LinTs
