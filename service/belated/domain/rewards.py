"""How the rewards reported for one decision become its total."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from belated.domain.requests import RewardRequest
from belated.domain.settings import Settings

Status = Literal["recorded", "duplicate", "late"]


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
    reward: Reward  # to be kept, unless it is a duplicate
    total: float | None  # the decision's new total; None for a reward that does not count
    first: bool  # whether no reward counted before this one


def judge(
    request: RewardRequest,
    earlier: Sequence[Reward],
    decided_at: float,
    settings: Settings,
    clock: float,
) -> Verdict:
    """What a report means, given the decision's earlier rewards."""
    received_at = settings.arrival_time(request.timestamp, clock)
    same_id = [reward for reward in earlier if reward.reward_id == request.reward_id]
    if not settings.replay:
        # A correction must win even if the server's clock has stepped back.
        received_at = max([received_at, *(reward.received_at for reward in same_id)])
    occurred_at = received_at if request.occurred_at is None else request.occurred_at

    counted = [reward for reward in same_id if not reward.late]
    late = not counted and occurred_at - decided_at > settings.reward_window_seconds
    reward = Reward(request.reward_id, request.reward, occurred_at, received_at, late)

    comparable = _by_arrival(same_id if late else counted)
    before = [other for other in comparable if other.received_at <= received_at]
    if before and before[-1].value == reward.value:
        return Verdict("duplicate", reward, None, first=False)
    if late:
        return Verdict("late", reward, None, first=False)
    return Verdict("recorded", reward, total([*earlier, reward]), first=total(earlier) is None)


def total(rewards: Sequence[Reward]) -> float | None:
    """The sum, over reward ids, of the latest value of each. None if no reward counts."""
    latest = {reward.reward_id: reward.value for reward in _by_arrival(rewards) if not reward.late}
    return math.fsum(latest.values()) if latest else None


def _by_arrival(rewards: Sequence[Reward]) -> list[Reward]:
    return sorted(rewards, key=lambda reward: reward.received_at)
