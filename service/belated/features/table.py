"""The features of many objects together, so that they are encoded all at once."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

from belated.domain.arrays import Array
from belated.features.values import Category, Features


@dataclass(slots=True)
class FeatureTable:
    """Sparse, with a row for each object: the values are listed flat, each with its row."""

    count: int
    number_rows: list[int]
    number_paths: list[str]
    numbers: list[float]
    category_rows: list[int]
    categories: list[Category]
    vectors: list[tuple[int, str, Array]]

    @classmethod
    def of(cls, many: Sequence[Features]) -> Self:
        numbers, categories = [each.numbers for each in many], [each.categories for each in many]
        return cls(
            len(many),
            rows_of_members(numbers),
            list(chain.from_iterable(numbers)),
            list(chain.from_iterable(map(dict.values, numbers))),
            rows_of_members(categories),
            list(chain.from_iterable(categories)),
            [(row, *vector) for row, each in enumerate(many) for vector in each.vectors.items()],
        )

    @classmethod
    def stack(cls, tables: Sequence[Self]) -> Self:
        """They must all have as many rows."""
        if len(tables) == 1:
            return tables[0]
        placed = [(index * table.count, table) for index, table in enumerate(tables)]
        return cls(
            len(tables) * tables[0].count,
            [start + row for start, table in placed for row in table.number_rows],
            list(chain.from_iterable(table.number_paths for table in tables)),
            list(chain.from_iterable(table.numbers for table in tables)),
            [start + row for start, table in placed for row in table.category_rows],
            list(chain.from_iterable(table.categories for table in tables)),
            [(start + row, path, vector) for start, t in placed for row, path, vector in t.vectors],
        )

    def widest(self) -> int:
        """The most values that one row has."""
        sizes = Counter(self.number_rows + self.category_rows)
        for row, _, vector in self.vectors:
            sizes[row] += len(vector)
        return max(sizes.values(), default=0)


def rows_of_members(rows: Sequence[Collection[object]]) -> list[int]:
    """The row that each member is in, with the rows' members listed one after another."""
    return [row for row, members in enumerate(rows) for _ in members]
