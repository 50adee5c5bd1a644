"""What an evaluation of a table has to assume, and what in the table speaks against trusting it."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from belated.files.choices import Choice
from belated.files.evaluation import leakage
from belated.files.evaluation.log import first_position
from belated.files.options import ChoiceColumns

_NAMES_LISTED = 4
# In rows' worth of error. Chance alone saves this much less than once in a thousand columns.
_BEYOND_CHANCE = 15


def assumptions(choices: Sequence[Choice], columns: ChoiceColumns) -> Iterator[str]:
    shown = Counter(choice.arm for choice in first_position(choices))
    if any(choice.probability for choice in choices):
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
    if not columns.time:
        yield "With no --time: the order of the rows means nothing. They are shuffled."
    if not columns.reward_time:
        yield "With no --reward-time: each reward was known at once. Delays would slow learning."
    elif untimed := sum(bool(each.reward) and each.reward_time is None for each in choices):
        yield f"The {untimed:,} rewards with no time were known at once."
    yield "No reward is still to come, and an empty one is 0."


def warnings(choices: Sequence[Choice], columns: ChoiceColumns) -> Iterator[str]:
    yield from leakage.warnings([each.context for each in choices], _successes(choices))

    judged = first_position(choices)
    rows = [
        {**each.context, columns.time: each.time or 0.0} if columns.time else each.context
        for each in judged
    ]
    shares = leakage.shares_explained(rows, [each.arm for each in judged])
    strongest = sorted(shares, key=shares.__getitem__, reverse=True)
    if copies := [repr(name) for name in strongest if shares[name] >= leakage.LEAK_SHARE]:
        yield (
            f"The arm can be told from {_some(copies)}. If that describes the arm, leave it out "
            "with --ignore. If it decided the arm, the file cannot say what another would earn."
        )
    elif not columns.probability and (
        linked := [repr(name) for name in strongest if shares[name] * len(rows) > _BEYOND_CHANCE]
    ):
        yield (
            f"The arms do not look random: they vary with {_some(linked)}. "
            "Do not trust these figures without --probability."
        )


def _successes(choices: Sequence[Choice]) -> list[bool]:
    rewards = [choice.reward or 0 for choice in choices]
    middle = statistics.median(rewards)
    if middle == max(rewards):
        return [reward == middle for reward in rewards]
    return [reward > middle for reward in rewards]


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
