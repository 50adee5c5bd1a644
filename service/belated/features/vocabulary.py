"""Which features get a column, and how their values are written into it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from belated.domain.arrays import Array
from belated.domain.policies.base import Scaling
from belated.features.scales import LONGEST_VECTOR, NumberScale, PlainScale, VectorScale
from belated.features.values import Category, Features

_MOST_NUMBERS = 512
_MOST_CATEGORIES = 512
MOST_CATEGORIES_PER_KEY = 128
_MOST_VECTOR_ENTRIES = 2 * LONGEST_VECTOR
_LONGEST_CATEGORY = 1024

T = TypeVar("T")


@dataclass(frozen=True)
class Vocabulary:
    """The commonest features of a sample. Fitting a new one admits some and evicts others."""

    numbers: dict[str, NumberScale | PlainScale]
    optional: list[str]  # numbers and vectors that get a column to say whether they are missing
    categories: list[Category]
    vectors: dict[str, VectorScale | PlainScale]

    @classmethod
    def fit(cls, sample: Sequence[Features], scaling: Scaling) -> Self:
        if len(sample) == 1:
            sample = [*sample, *sample]  # Nothing can have been seen twice yet.
        numbers: dict[str, list[float]] = defaultdict(list)
        vectors: dict[str, list[Array]] = defaultdict(list)
        categories: Counter[Category] = Counter()
        for features in sample:
            categories.update(features.categories)
            for path, number in features.numbers.items():
                numbers[path].append(number)
            for path, vector in features.vectors.items():
                vectors[path].append(vector)

        number_scales = {
            path: _number_scale(np.array(numbers[path], float), scaling)
            for path in _commonest(_lengths(numbers))[:_MOST_NUMBERS]
        }
        vector_scales = _admit_vectors(vectors, scaling)
        optional = {path for path in number_scales if len(numbers[path]) < len(sample)}
        optional |= {path for path in vector_scales if len(vectors[path]) < len(sample)}
        return cls(number_scales, sorted(optional), _admit_categories(categories), vector_scales)

    @cached_property
    def columns(self) -> dict[Hashable, int]:
        """Each column's index, by a name that means the same in every vocabulary."""
        names: list[Hashable] = [
            *self.numbers,
            *(("missing", path) for path in self.optional),
            *(("category", category) for category in self.categories),
            *(
                ("vector", path, entry)
                for path, scale in self.vectors.items()
                for entry in range(scale.length)
            ),
        ]
        return {name: index for index, name in enumerate(names)}

    def table(self, many: Sequence[Features]) -> Array:
        """A row for each. Features with no column are left out."""
        columns, width = self.columns, len(self.columns)
        table = np.zeros((len(many), width))
        if not width:
            return table
        # Cells are listed by their places in the flat table, and then written all at once.
        rows = list(zip(range(0, table.size, width), many, strict=True))
        cells = {
            start + columns[path]: scale.apply_to_one(number)
            for start, features in rows
            for path, number in features.numbers.items()
            if (scale := self.numbers.get(path))
        }
        ones = [
            start + column
            for start, features in rows
            for category in features.categories
            if (column := self._category_columns.get(category)) is not None
        ]
        for path in self.optional:
            column = columns["missing", path]
            ones += [s + column for s, f in rows if path not in f.numbers and path not in f.vectors]
        flat = table.reshape(-1)
        flat[list(cells)], flat[ones] = list(cells.values()), 1
        for path, vector_scale in self.vectors.items():
            first = columns["vector", path, 0]
            for row, features in enumerate(many):
                if (vector := features.vectors.get(path)) is not None:
                    table[row, first : first + vector_scale.length] = vector_scale.apply(vector)
        return table

    @cached_property
    def _category_columns(self) -> dict[Category, int]:
        return {each: self.columns["category", each] for each in self.categories}


def _admit_categories(counts: Counter[Category]) -> list[Category]:
    admitted: list[Category] = []
    per_key: Counter[str] = Counter()
    for path, value in _commonest(counts):
        if per_key[path] < MOST_CATEGORIES_PER_KEY and len(str(value)) <= _LONGEST_CATEGORY:
            per_key[path] += 1
            admitted.append((path, value))
    return admitted[:_MOST_CATEGORIES]


def _number_scale(values: Array, scaling: Scaling) -> NumberScale | PlainScale:
    if scaling == "standard":
        return NumberScale.fit(values)
    return PlainScale.fit(list(values[:, None]), scaling == "unit-cube")


def _vector_scale(vectors: list[Array], scaling: Scaling) -> VectorScale | PlainScale:
    if scaling == "standard":
        return VectorScale.fit(vectors)
    return PlainScale.fit(vectors, scaling == "unit-cube")


def _admit_vectors(
    vectors: dict[str, list[Array]], scaling: Scaling
) -> dict[str, VectorScale | PlainScale]:
    admitted, room = {}, _MOST_VECTOR_ENTRIES
    for path in _commonest(_lengths(vectors)):
        length = min(max(map(len, vectors[path])), LONGEST_VECTOR)
        if length <= room:
            admitted[path] = _vector_scale(vectors[path], scaling)
            room -= length
    return admitted


def _lengths(found: dict[str, list[T]]) -> dict[str, int]:
    return {path: len(values) for path, values in found.items()}


def _commonest(counts: dict[T, int]) -> list[T]:
    """Commonest first, in an order that no hash decides. What was seen once teaches nothing."""
    repeated = [name for name, count in counts.items() if count > 1]
    return sorted(repeated, key=lambda name: (-counts[name], repr(name)))
