"""Finds how arms were given out, where nobody logged it: a tree of the splits between them.

A node is divided only where the arms' shares differ beyond chance, so a plain A/B test stays whole.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, xlogy

from belated.domain.arrays import Array

_FALSE_ALARMS = 0.001  # at one node
_BINS = 32
_FEWEST_EXPECTED = 5  # of an average arm, in a part that is tested
_MOST_LEAVES = 2_000
_REFINEMENT, _FEWEST_REFINED = 4, 10


class Covariate(NamedTuple):
    name: str
    codes: Array  # for each row, from 0
    is_ordered: bool


class Strata(NamedTuple):
    stratum: Array  # for each row, from 0
    used: list[str]  # the covariates that the shares vary with


class _Split(NamedTuple):
    p_value: float
    statistic: float
    covariate: Covariate
    parts: Array | None  # None for a threshold, which is yet to be placed


def stratify(arm: Array, count: Array, covariates: Sequence[Covariate]) -> Strata:
    stratum, leaves = np.zeros(len(arm), int), 0
    used: dict[str, Covariate] = {}
    nodes: list[tuple[Array, Covariate | None]] = [(np.arange(len(arm)), None)]
    while nodes:
        rows, ordered = nodes.pop(0)
        arms, counts = numbered(arm[rows]), count[rows]
        has_room = leaves + len(nodes) < _MOST_LEAVES
        if has_room and (split := _best_split(arms, counts, rows, covariates)):
            covariate, parts = split.covariate, split.parts
            if parts is None:
                codes = numbered(covariate.codes[rows])
                parts = codes >= _threshold(arms, counts, codes)
            used[covariate.name] = covariate
            ordered = covariate if covariate.is_ordered else ordered
            nodes += [(rows[parts == part], ordered) for part in np.unique(parts)]
            continue
        # Shares that drift go on drifting inside a leaf, by less than a test can show.
        pieces = int(min(np.bincount(arms).min() // _FEWEST_REFINED, _REFINEMENT))
        parts = _bins(numbered(ordered.codes[rows]), max(pieces, 1)) if ordered else 0 * arms
        stratum[rows] = leaves + parts
        leaves += parts.max() + 1
    return Strata(numbered(stratum), list(used))


def numbered(values: Array) -> Array:
    """Each value's place among the distinct ones."""
    return np.unique(values, return_inverse=True)[1]


def cross_table(rows: Array, columns: Array, count: Array) -> Array:
    height, width = rows.max() + 1, columns.max() + 1
    return np.bincount(rows * width + columns, count, height * width).reshape(height, width)


def _best_split(
    arms: Array, counts: Array, rows: Array, covariates: Sequence[Covariate]
) -> _Split | None:
    if not arms.any():
        return None
    splits = [
        split for each in covariates for split in _splits(arms, counts, each.codes[rows], each)
    ]
    found = [each for each in splits if each.p_value * len(splits) < _FALSE_ALARMS]
    # A threshold is exact where bins are not, so it goes first if both would do.
    exact = {each.covariate.name for each in found if each.parts is None}
    found = [each for each in found if each.parts is None or each.covariate.name not in exact]
    return min(found, key=lambda each: (each.p_value, -each.statistic), default=None)


def _splits(arms: Array, counts: Array, codes: Array, covariate: Covariate) -> Iterator[_Split]:
    """Into all its values or bins, and into two."""
    parts = _bins(numbered(codes), _BINS) if covariate.is_ordered else codes
    table = cross_table(parts, arms, counts)
    if np.count_nonzero(sizes := table.sum(axis=1)) < 2:
        return
    freedom = table.shape[1] - 1
    halves = _two_way(table.cumsum(axis=0)[:-1] if covariate.is_ordered else table, table.sum(0))
    best = int(halves.argmax())
    p_value = chdtrc(freedom, halves[best]) * np.count_nonzero(sizes)
    yield _Split(p_value, halves[best], covariate, None if covariate.is_ordered else parts == best)

    is_large = sizes >= _FEWEST_EXPECTED * table.shape[1]
    if is_large.sum() > 2:
        large = table[is_large][:, table[is_large].any(axis=0)]
        expected = np.outer(large.sum(axis=1), large.sum(axis=0)) / large.sum()
        # Each of the two statistics has its own way of being too large in a sparse table.
        pearson = ((large - expected) ** 2 / expected).sum()
        statistic = min(pearson, 2 * xlogy(large, large / expected).sum())
        p_value = chdtrc(freedom * (len(large) - 1), statistic)
        yield _Split(p_value, statistic, covariate, np.where(is_large[parts], parts, -1))


def _threshold(arms: Array, counts: Array, codes: Array) -> int:
    """The first code of the upper part, found by closing in on it."""
    low, high = 1, int(codes.max())
    while True:
        cuts = np.unique(np.linspace(low, high, _BINS).round().astype(int))
        table = cross_table(np.searchsorted(cuts, codes, side="right"), arms, counts)
        best = int(_two_way(table.cumsum(axis=0)[:-1], table.sum(axis=0)).argmax())
        if len(cuts) == high - low + 1:
            return int(cuts[best])
        low, high = cuts[max(best - 1, 0)], cuts[min(best + 1, len(cuts) - 1)]


def _two_way(parts: Array, totals: Array) -> Array:
    """The G statistic of each part against the rest."""

    def fit(counts: Array) -> Array:
        sizes = counts.sum(axis=-1)
        return np.asarray(xlogy(counts, counts).sum(axis=-1) - xlogy(sizes, sizes))

    rest = np.maximum(totals - parts, 0)
    return np.maximum(2 * (fit(parts) + fit(rest) - fit(totals)), 0)


def _bins(codes: Array, most: int) -> Array:
    distinct = codes.max() + 1
    return np.asarray(codes * min(most, distinct) // distinct)
