"""Makes a log of a table's choices. The table gives at most the probability of the arm shown."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from belated.domain.arrays import Array
from belated.domain.decisions import canonical_json
from belated.domain.errors import InvalidInput
from belated.domain.logged import LoggedDecision, LoggedReward
from belated.files.choices import Choice

_MOST_ARMS = 1_000


def as_log(choices: Sequence[Choice], *, zero_is_silence: bool) -> list[LoggedDecision]:
    """Choices with no time are a second apart. Those in the first position are compared.

    The others only teach, as does a row that lacks the probability that other rows have.
    """
    arms = sorted({choice.arm for choice in choices})
    if not 1 < len(arms) <= _MOST_ARMS:
        raise InvalidInput(
            f"--arm: the column must hold 2 to {_MOST_ARMS:,} different arms, and has {len(arms):,}"
        )
    positions = sorted({choice.position or 0 for choice in choices})
    slots = {position: slot for slot, position in enumerate(positions)}
    shown = Counter(choice.arm for choice in first_position(choices))
    shares = np.array([shown[arm] for arm in arms]) / shown.total()
    arms_json = canonical_json(arms)
    is_randomised = not any(choice.probability for choice in choices)

    log = []
    for index, choice in enumerate(choices):
        time = index if choice.time is None else choice.time
        slot, probabilities = slots[choice.position or 0], None
        if slot == 0 and (choice.probability or is_randomised):
            probabilities = _probabilities(shares, arms.index(choice.arm), choice.probability)
        reward = LoggedReward(choice.reward or 0.0, time + choice.delay, time + choice.delay)
        rewards = [reward] if choice.reward or not zero_is_silence else []
        context = canonical_json(choice.context)
        log.append(
            LoggedDecision(time, context, arms_json, choice.arm, probabilities, rewards, slot)
        )
    return log


def first_position(choices: Sequence[Choice]) -> list[Choice]:
    first = min(choice.position or 0 for choice in choices)
    return [choice for choice in choices if (choice.position or 0) == first]


def _probabilities(shares: Array, shown: int, probability: float | None) -> list[float]:
    """The arms that were not shown divide the rest by their shares of the rows."""
    if probability is None:
        return shares.tolist()
    others = shares.sum() - shares[shown]
    probabilities = shares * ((1 - probability) / others if others else 0)
    probabilities[shown] = probability
    return probabilities.tolist()
