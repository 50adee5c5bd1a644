"""What an evaluation of a table has to assume, and what in the table speaks against trusting it."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from belated.files.trials import giveaways
from belated.files.trials.choices import Choice, Roles
from belated.files.trials.logs import first_position

_NAMES_LISTED = 4
# In rows' worth of error. Chance alone saves this much less than once in a thousand columns.
_BEYOND_CHANCE = 15


def assumptions(choices: Sequence[Choice], roles: Roles) -> Iterator[str]:
    shown = Counter(choice.arm for choice in first_position(choices))
    if roles.probability:
        yield (
            f"All {len(shown):,} arms were on offer in every row, and those not shown divided "
            "the rest of the probability by their shares of the rows."
        )
    else:
        shares = [f"{arm} {count / shown.total():.1%}" for arm, count in shown.most_common()]
        yield (
            "With no --probability: arms were given out at random, as in an A/B test, in the same "
            f"shares for everyone and throughout ({_some(shares)}). "
            "If a rule, a model or a person chose them, these figures do not hold."
        )
    if not roles.time:
        yield "With no --time: the order of the rows means nothing. They are shuffled."
    if not roles.reward_time:
        yield "With no --reward-time: each reward was known at once. Delays would slow learning."
    yield "No reward is still to come, and an empty one is 0."


def warnings(choices: Sequence[Choice], roles: Roles) -> Iterator[str]:
    yield from giveaways.warnings([each.context for each in choices], _successes(choices))

    judged = first_position(choices)
    rows = [
        {**each.context, roles.time: each.time or 0.0} if roles.time else each.context
        for each in judged
    ]
    shares = giveaways.shares_explained(rows, [each.arm for each in judged])
    strongest = sorted(shares, key=shares.__getitem__, reverse=True)
    if copies := [repr(name) for name in strongest if shares[name] >= giveaways.GIVEN_AWAY]:
        yield (
            f"The arm can be told from {_some(copies)}. If that describes the arm, leave it out "
            "with --ignore. If it decided the arm, the file cannot say what another would earn."
        )
    elif not roles.probability and (
        linked := [repr(name) for name in strongest if shares[name] * len(rows) > _BEYOND_CHANCE]
    ):
        yield (
            f"The arms do not look random: they vary with {_some(linked)}. "
            "Do not trust these figures without --probability."
        )


def _successes(choices: Sequence[Choice]) -> list[bool]:
    rewards = [choice.reward for choice in choices]
    middle = statistics.median(rewards)
    if middle == max(rewards):
        return [reward == middle for reward in rewards]
    return [reward > middle for reward in rewards]


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
