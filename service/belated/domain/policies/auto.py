"""The default policy."""

from typing import Literal

from belated.domain.policies.base import Learned
from belated.exploration.rules import Thompson

_NU = 0.35


class Auto(Learned):
    """The recommended policy. It has nothing to tune, so that it is free to improve."""

    name: Literal["auto"] = "auto"

    @property
    def can_defer_refits(self) -> bool:
        return True

    def rule(self) -> Thompson:
        return Thompson(_NU, regularization=1)
