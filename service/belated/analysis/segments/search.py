"""Finds the features by which the best arm differs, and the groups that they make.

A feature must pass two tests. The arms' effects differ between its groups, by more than earlier
features explain. And no one arm can be the best in all of them.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp
from typing_extensions import TypedDict

from belated.analysis.segments.statistics import Likelihood, Moments
from belated.analysis.segments.trials import Trials
from belated.domain.arrays import Array

_MOST_FEATURES, _MOST_SEGMENTS = 40, 3
_MOST_VALUES, _MOST_TAGS, _MOST_CUTS, _CUT_DEPTH = 30, 10, 100, 3
_MIN_IN_A_GROUP = 30
# Log Bayes factors: for a feature, less the log of their number; and for one more cut.
_FEATURE_EVIDENCE, _CUT_EVIDENCE = math.log(3), math.log(10)
_ALPHA = 0.05
_PASSES = 3
_MISSING = "(missing)"
_LATEST = 200  # decisions of a group, which show the model's present favourite
_RANDOM = 0.99  # A draw is informative if no arm was likelier than this.


class Group(TypedDict):
    value: str
    share: float
    arm: str
    chance_of_being_best: float
    wins: float


class Segments(TypedDict):
    feature: str
    groups: list[Group]


@dataclass(frozen=True)
class _Split:
    feature: str
    groups: dict[str, Array]  # the rows of each, by its name
    evidence: float = -math.inf


class _Cut(NamedTuple):
    value: float
    evidence: float


def randomised(trials: Trials | None) -> int:
    """How many decisions can tell anything."""
    return int((trials.probabilities.max(axis=1) < _RANDOM).sum()) if trials else 0


def find(trials: Trials | None) -> list[Segments]:
    if not trials or not (deviation := trials.rewards.std()):
        return []
    rewards = (trials.rewards - trials.rewards.mean()) / deviation
    whole = unexplained = _Search(trials, rewards)
    numbers, categories = _features(trials)
    needed = _FEATURE_EVIDENCE + math.log(max(len(numbers) + len(categories), 1))
    found: list[Segments] = []
    for _ in range(_MOST_SEGMENTS):
        splits = [*map(unexplained.by_category, categories)]
        splits += [unexplained.by_number(*each) for each in numbers.items()]
        best = max(splits, key=lambda split: split.evidence, default=None)
        if not best or best.evidence < needed:
            break
        found += whole.segments(best)
        unexplained = unexplained.without(best)
        numbers.pop(best.feature, None)
        categories = [each for each in categories if each.feature != best.feature]
    return found


class _Search:
    def __init__(self, trials: Trials, rewards: Array) -> None:
        self._trials, self._rewards = trials, rewards
        self._moments = Moments(trials.chosen, trials.probabilities, rewards)

    def by_category(self, split: _Split) -> _Split:
        """Either all groups differ, or one differs from the rest."""
        sums = self._sums(list(split.groups.values()))
        all_differ = self._moments.likelihood(sums).evidence_of_difference()
        one_differs = _average(self._against_the_rest(sums, sums.sum(axis=0)))
        return replace(split, evidence=_average(np.array([all_differ, one_differs])))

    def by_number(self, feature: str, values: Array) -> _Split:
        known = np.flatnonzero(~np.isnan(values))
        if len(known) < _MIN_IN_A_GROUP:
            return _Split(feature, {})
        cuts = list(self._cuts(values, known, _CUT_DEPTH, needed=-math.inf))
        ends = [-math.inf, *sorted(cut.value for cut in cuts), math.inf]
        ranges = list(pairwise(ends))
        leaders = self._likelihood([_within(values, *each) for each in ranges]).effects.argmax(-1)
        groups = {}
        for _, run in groupby(zip(leaders, ranges, strict=True), key=lambda pair: pair[0]):
            joined = [end for _, each in run for end in each]
            rows = _within(values, joined[0], joined[-1])
            groups[_name_of_range(joined[0], joined[-1], values[rows])] = rows
        split = _Split(feature, groups, cuts[0].evidence if cuts else -math.inf)
        if len(missing := np.flatnonzero(np.isnan(values))) < _MIN_IN_A_GROUP:
            return split
        by_presence = self.by_category(_Split(feature, {"present": known, _MISSING: missing}))
        evidence = _average(np.array([split.evidence, by_presence.evidence]))
        return _Split(feature, groups | {_MISSING: missing}, evidence)

    def without(self, split: _Split) -> "_Search":
        """The search for what that split does not explain."""
        search, groups = self, list(split.groups.values())
        for _ in range(_PASSES):  # Each leaves the part that the prior shrank.
            rewards = search._rewards.copy()
            for rows, effects in zip(groups, search._likelihood(groups).effects, strict=True):
                rewards[rows] -= effects[self._trials.chosen[rows]]
            search = _Search(self._trials, rewards)
        return search

    def segments(self, split: _Split) -> Iterator[Segments]:
        """Nothing if one arm may be the best for all."""
        trials = self._trials
        likelihood = self._likelihood(list(map(self._since_last_change, split.groups.values())))
        leaders = likelihood.effects.argmax(-1)
        if len(set(leaders)) < 2 or likelihood.p_of_one_best_arm() > _ALPHA:
            return
        chances = likelihood.chances_of_being_best()[np.arange(len(leaders)), leaders].tolist()
        groups: list[Group] = [
            {
                "value": name,
                "share": len(rows) / len(trials.chosen),
                "arm": trials.arms[leader],
                "chance_of_being_best": chance,
                "wins": float(np.mean(trials.favourites[rows[-_LATEST:]] == leader)),
            }
            for (name, rows), leader, chance in zip(
                split.groups.items(), leaders, chances, strict=True
            )
        ]
        yield {"feature": split.feature, "groups": groups}

    def _since_last_change(self, rows: Array) -> Array:
        """Tastes change, and the question is which arm is best now."""
        order = np.arange(len(self._rewards), dtype=float)
        changes = self._cuts(order, rows, _CUT_DEPTH, _CUT_EVIDENCE)
        return rows[rows >= max((cut.value for cut in changes), default=0)]

    def _cuts(self, values: Array, rows: Array, depth: int, needed: float) -> Iterator[_Cut]:
        """The best place to cut those rows in two, and then any within each part."""
        if not (depth and len(candidates := _candidate_cuts(values[rows]))):
            return
        bins = np.searchsorted(candidates, values[rows], side="right")
        members = csr_array(
            (np.ones(len(rows)), (bins, rows)), shape=(len(candidates) + 1, len(values))
        )
        below = self._moments.sums(members).cumsum(axis=0)
        evidence = self._against_the_rest(below[:-1], below[-1])
        cut = _Cut(float(candidates[evidence.argmax()]), _average(evidence))
        if cut.evidence >= needed:
            yield cut
        if cut.evidence >= 0:
            for part in (rows[values[rows] < cut.value], rows[values[rows] >= cut.value]):
                yield from self._cuts(values, part, depth - 1, _CUT_EVIDENCE)

    def _against_the_rest(self, sums: Array, total: Array) -> Array:
        pairs = np.stack([sums, total - sums], axis=1)
        return self._moments.likelihood(pairs).evidence_of_difference()

    def _sums(self, groups: list[Array]) -> Array:
        return np.array([self._moments.rows[rows].sum(axis=0) for rows in groups])

    def _likelihood(self, groups: list[Array]) -> Likelihood:
        return self._moments.likelihood(self._sums(groups))


def _features(trials: Trials) -> tuple[dict[str, Array], list[_Split]]:
    """Each number's values, with NaN where it is missing, and the groups of each category."""
    size = len(trials.contexts)
    numbers: dict[str, dict[int, float]] = defaultdict(dict)
    values: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, context in enumerate(trials.contexts):
        for path, number in context.numbers.items():
            numbers[path][row] = number
        for path, value in context.categories:
            values[path][value if isinstance(value, str) else str(value).lower()].append(row)

    columns = {}
    for path in sorted(numbers, key=lambda path: (-len(numbers[path]), path))[:_MOST_FEATURES]:
        columns[path] = np.full(size, np.nan)
        columns[path][list(numbers[path])] = list(numbers[path].values())
    splits = [split for path in sorted(values) for split in _splits(path, values[path], size)]
    return columns, [split for split in splits if len(split.groups) > 1][:_MOST_FEATURES]


def _splits(path: str, rows_of: dict[str, list[int]], size: int) -> Iterator[_Split]:
    """One with a group for each value. A list of tags has one for each tag, as they overlap."""
    by_count = sorted(rows_of, key=lambda value: (-len(rows_of[value]), value))
    common = [value for value in by_count if len(rows_of[value]) >= _MIN_IN_A_GROUP]
    counts = np.bincount([row for rows in rows_of.values() for row in rows], minlength=size)

    def with_the_rest(feature: str, groups: dict[str, list[int]], rest: str) -> _Split:
        others = np.setdiff1d(np.arange(size), [row for rows in groups.values() for row in rows])
        named = {name: np.array(rows) for name, rows in groups.items()}
        return _Split(feature, named | {rest: others} if len(others) >= _MIN_IN_A_GROUP else named)

    if counts.max() > 1:
        for tag in common[:_MOST_TAGS]:
            yield with_the_rest(f"{path}: {tag}", {"yes": rows_of[tag]}, "no")
    else:
        groups = {value: rows_of[value] for value in common[:_MOST_VALUES]}
        yield with_the_rest(path, groups, _MISSING if len(groups) == len(rows_of) else "(other)")


def _candidate_cuts(values: Array) -> Array:
    """Round numbers, each with enough values below it and from it on."""
    if len(values) < 2 * _MIN_IN_A_GROUP:
        return np.zeros(0)
    inner = np.sort(values)[_MIN_IN_A_GROUP - 1 : len(values) - _MIN_IN_A_GROUP + 1]
    steps = np.unique(inner)
    if len(steps) > _MOST_CUTS:
        steps = np.unique(np.quantile(inner, np.linspace(0, 1, _MOST_CUTS), method="lower"))
    return np.array([_roundest(low, high) for low, high in pairwise(steps.tolist())])


def _roundest(above: float, at_most: float) -> float:
    """The number with the fewest digits between them."""
    digits = -math.ceil(math.log10(max(abs(above), abs(at_most))))
    for places in range(digits, digits + 17):
        for step in (10.0**-places, 10.0**-places / 2):
            if above < (value := round(at_most // step * step, places + 1)) <= at_most:
                return value
    return at_most


def _within(values: Array, low: float, high: float) -> Array:
    return np.flatnonzero((values >= low) & (values < high))


def _name_of_range(low: float, high: float, values: Array) -> str:
    if values.min() == values.max():
        return f"{values[0]:.15g}"
    if low == -math.inf:
        return "present" if high == math.inf else f"under {high:.15g}"
    return f"{low:.15g} and over" if high == math.inf else f"{low:.15g} to under {high:.15g}"


def _average(log_values: Array) -> float:
    return float(logsumexp(log_values) - math.log(len(log_values)))
