"""Reads a limited number of a table's rows into memory, and counts the rest."""

import heapq
import random
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from belated.domain.errors import InvalidInput
from belated.files.tables.table import Row, Table

T = TypeVar("T")

_BAD_ROWS_LISTED = 5


class Sample(NamedTuple, Generic[T]):
    rows: list[T]
    unused: int  # good rows beyond the limit
    bad: int
    notes: list[str]


def sample_rows(
    table: Table, convert: Callable[[Row], T], limit: int, time: Callable[[T], float] = lambda _: 0
) -> Sample[T]:
    """The latest rows, oldest first. Ties are shuffled, since a file may be sorted by anything."""
    listed: list[str] = []
    bad = good = 0
    rng = random.Random(0)

    def on_bad_row(line: int, reason: str) -> None:
        nonlocal bad
        if (bad := bad + 1) <= _BAD_ROWS_LISTED:
            listed.append(f"  line {line}: {reason}")

    def rank(row: T) -> tuple[float, float]:
        nonlocal good
        good += 1
        return time(row), rng.random()

    rows = heapq.nlargest(limit, table.read(convert, on_bad_row), rank)[::-1]
    if not rows:
        raise InvalidInput("\n".join([f"{table.file.path} has no row that can be used", *listed]))
    skipped = [f"Bad rows skipped: {bad:,} of {bad + good:,}.", *listed] if bad else []
    return Sample(rows, good - len(rows), bad, skipped)
