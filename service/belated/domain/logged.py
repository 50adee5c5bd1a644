"""A past decision with its rewards, as off-policy evaluation takes it from a log or a file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple


class LoggedReward(NamedTuple):
    value: float
    occurred_at: float
    received_at: float
    reward_id: str | None = None


class LoggedMark(NamedTuple):
    """Word that every reward up to `through` has been sent."""

    received_at: float
    through: float


@dataclass(frozen=True, slots=True)
class LoggedDecision:
    time: float
    context: str  # JSON
    arms: str  # JSON, as `arms_to_json` gives it
    arm: str
    probabilities: (
        Sequence[float] | None
    )  # in the order of the arms' ids. With None, it only teaches.
    rewards: Sequence[LoggedReward] = ()
    slot: int = 0

    def totals(self, window: float) -> list[tuple[LoggedReward, float]]:
        """Each reward that counts under that window, as they arrived, and the total after it."""
        values: dict[str | None, float] = {}
        totals = []
        for reward in sorted(self.rewards, key=attrgetter("received_at")):
            if reward.reward_id in values or reward.occurred_at - self.time <= window:
                values[reward.reward_id] = reward.value
                totals.append((reward, math.fsum(values.values())))
        return totals

    def outcome(self, window: float, silence: float | None) -> float | None:
        totals = self.totals(window)
        return totals[-1][1] if totals else silence
