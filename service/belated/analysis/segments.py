"""Which arm the model prefers for each value of one feature."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from typing_extensions import TypedDict

from belated.features.values import Features

_MAX_GROUPS = 6
_MIN_IN_A_GROUP = 5
_MISSING = "missing"


class Group(TypedDict):
    value: str
    share: float
    arm: str
    wins: float


class Segments(TypedDict):
    feature: str
    groups: list[Group]


def segments_of(path: str, contexts: Sequence[Features], winners: Sequence[str]) -> Segments:
    numbers = [context.numbers[path] for context in contexts if path in context.numbers]
    ranges = _ranges(numbers)
    wins: dict[str, Counter[str]] = defaultdict(Counter, {name: Counter() for _, name in ranges})
    for context, winner in zip(contexts, winners, strict=True):
        values = [_format(value) for key, value in context.categories if key == path]
        if (number := context.numbers.get(path)) is not None:
            values.append(next(name for top, name in ranges if number <= top))
        for value in values or [_MISSING]:
            wins[value][winner] += 1

    groups: list[Group] = []
    for value, counts in wins.items():
        if counts.total() >= _MIN_IN_A_GROUP:
            [(arm, won)] = counts.most_common(1)
            share = counts.total() / len(contexts)
            groups.append(
                {"value": value, "share": share, "arm": arm, "wins": won / counts.total()}
            )
    if not ranges:
        groups.sort(key=lambda group: (-group["share"], group["value"]))
    return {"feature": path, "groups": groups[:_MAX_GROUPS]}


def _ranges(numbers: list[float]) -> list[tuple[float, str]]:
    """The top and the name of each: single values if there are few, and else thirds."""
    if len(distinct := sorted(set(numbers))) <= 3:
        return [(value, f"{value:g}") for value in distinct]
    low, high = np.quantile(numbers, [1 / 3, 2 / 3], method="lower").tolist()
    return [(low, f"up to {low:g}"), (high, f"{low:g} to {high:g}"), (np.inf, f"over {high:g}")]


def _format(value: str | bool) -> str:
    return value if isinstance(value, str) else str(value).lower()
