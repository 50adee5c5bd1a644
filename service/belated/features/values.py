"""What a JSON object has been read as: named numbers, categories and vectors."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

from belated.domain.arrays import Array

T = TypeVar("T")
Category = tuple[str, str | bool]  # a path, and a value that it has

SLOT = "(slot)"


@dataclass(slots=True)
class Features:
    """Keyed by dotted path. A missing entry in a vector is NaN."""

    numbers: dict[str, float] = field(default_factory=dict)
    categories: set[Category] = field(default_factory=set)
    vectors: dict[str, Array] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.numbers) + len(self.categories) + sum(map(len, self.vectors.values()))

    def in_slot(self, slot: int) -> "Features":
        """A context, for one slot of a slate. The first is like a decision with no slots."""
        return replace(self, categories=self.categories | {(SLOT, str(slot + 1))}) if slot else self

    def with_value_of(self, path: str, other: "Features") -> "Features":
        """These features, but with another's at one path."""

        def mixed(own: dict[str, T], theirs: dict[str, T]) -> dict[str, T]:
            kept = {key: value for key, value in own.items() if key != path}
            return kept | {path: theirs[path]} if path in theirs else kept

        categories = {each for each in self.categories if each[0] != path}
        categories |= {each for each in other.categories if each[0] == path}
        return Features(
            mixed(self.numbers, other.numbers), categories, mixed(self.vectors, other.vectors)
        )

    def footprint(self) -> int:
        """Roughly the bytes that this takes in memory."""
        paths = [*self.numbers, *self.vectors, *(path for path, _ in self.categories)]
        return 8 * self.size + 128 * len(paths) + sum(map(len, paths))
