"""How the rewards reported for one decision become its total."""

import math
from bisect import bisect_right, insort
from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

from belated.domain.requests import RewardRequest
from belated.domain.settings import Settings

Status = Literal["recorded", "duplicate", "late", "unattributed"]

_ARRIVAL = attrgetter("received_at")


@dataclass(frozen=True, slots=True)
class Reward:
    reward_id: str | None
    value: float
    occurred_at: float
    received_at: float
    late: bool


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    reward: Reward | None  # what is to be logged
    total: float | None = None  # the decision's new total, if this reward counts
    previous_total: float | None = None  # None if no reward counted before this one


def is_late(decided_at: float, occurred_at: float, window: float) -> bool:
    return occurred_at - decided_at > window


class SlotRewards:
    """The rewards of one arm that was shown."""

    def __init__(self, decided_at: float) -> None:
        self._decided_at = decided_at
        self._histories: dict[str | None, list[Reward]] = defaultdict(list)  # in order of arrival
        self._counting: dict[str | None, float] = {}

    @property
    def total(self) -> float | None:
        """The sum, over reward ids, of the latest value of each. None if no reward counts."""
        return math.fsum(self._counting.values()) if self._counting else None

    def knows(self, reward_id: str | None) -> bool:
        return bool(self._histories.get(reward_id))

    def report(self, request: RewardRequest, settings: Settings, clock: float) -> Verdict:
        received_at = settings.arrival_time(request.timestamp, clock)
        history = self._histories[request.reward_id]
        if history and not settings.replay:
            # A correction must win even if the server's clock has stepped back.
            received_at = max(received_at, history[-1].received_at)
        occurred_at = received_at if request.occurred_at is None else request.occurred_at
        corrects = request.reward_id in self._counting
        window = settings.reward_window_seconds
        late = not corrects and is_late(self._decided_at, occurred_at, window)
        reward = Reward(request.reward_id, request.reward, occurred_at, received_at, late)

        place = bisect_right(history, received_at, key=_ARRIVAL)
        if place and (late or corrects) and history[place - 1].value == reward.value:
            if not settings.replay or history[place - 1].received_at == received_at:
                return Verdict("duplicate", None)
            self.keep(reward)  # A report from between the two may yet be replayed.
            return Verdict("duplicate", reward)
        before = self.total
        self.keep(reward)
        return Verdict("late", reward) if late else Verdict("recorded", reward, self.total, before)

    def keep(self, reward: Reward) -> None:
        history = self._histories[reward.reward_id]
        insort(history, reward, key=_ARRIVAL)
        if not reward.late:
            self._counting[reward.reward_id] = history[-1].value
