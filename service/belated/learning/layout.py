"""Replay memory as a matrix: which column each feature has, and which head each arm."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from belated.archive import Array
from belated.features.encoder import Encoder
from belated.learning.memory import Memory
from belated.models.heads import FIRST_OWN, POOLED

_ROWS_TO_FIT = 4096
_HEADS_KEPT = 0.75  # The rest are left free for arms that turn up later.


@dataclass
class Layout:
    encoder: Encoder
    heads: dict[str, int]
    head_count: int
    most_heads: int
    fitted_rows: int
    thinnings: int  # of the memory, whose rows move each time

    @classmethod
    def fit(cls, memory: Memory, most_heads: Callable[[int], int]) -> Self:
        sample = np.linspace(0, len(memory) - 1, min(len(memory), _ROWS_TO_FIT)).round()
        encoder = Encoder.fit([memory.read(int(row)) for row in sample])
        room = most_heads(encoder.width)
        latest_first = list(dict.fromkeys(reversed(memory.arms)))
        with_own = latest_first[: int(_HEADS_KEPT * room) - FIRST_OWN]
        heads = dict.fromkeys(latest_first, POOLED)
        heads |= {arm: head for head, arm in enumerate(with_own, FIRST_OWN)}
        return cls(encoder, heads, FIRST_OWN + len(with_own), room, len(memory), memory.thinnings)

    def is_stale(self, memory: Memory) -> bool:
        """Refitting after each quarter of growth costs a constant time for each row."""
        return memory.thinnings != self.thinnings or len(memory) > 1.25 * self.fitted_rows

    def encode(self, memory: Memory) -> tuple[Array, Array]:
        """Every row's inputs and head. Only rows that are new since the last call cost anything."""
        encoded = self._encoded
        encoded.reserve(len(memory))
        for row in range(encoded.count, len(memory)):
            context, arm = memory.read(row)
            encoded.inputs[row] = self.encoder.encode(context, [arm])
            encoded.heads[row] = self._head(memory.arms[row])
        encoded.count = len(memory)
        return encoded.inputs[: len(memory)], encoded.heads[: len(memory)]

    def sources(self, old: "Layout | None") -> tuple[Array, Array]:
        """Where each column and each head was in `old`, or -1."""
        old_columns = {name: i for i, name in enumerate(old.encoder.column_names())} if old else {}
        columns = np.array([old_columns.get(name, -1) for name in self.encoder.column_names()])
        heads = np.full(self.head_count, -1)
        if old:
            for arm, head in self.heads.items():
                heads[head] = old.heads.get(arm, -1)
            heads[POOLED] = POOLED
        return columns, heads

    def _head(self, arm: str) -> int:
        if arm not in self.heads:
            has_room = self.head_count < self.most_heads
            self.heads[arm] = self.head_count if has_room else POOLED
            self.head_count += has_room
        return self.heads[arm]

    @cached_property
    def _encoded(self) -> "_Encoded":
        # Not a field: it follows from the memory, so checkpoints leave it out.
        return _Encoded(np.zeros((0, self.encoder.width), np.float32), np.zeros(0, np.int64))


@dataclass
class _Encoded:
    inputs: Array
    heads: Array
    count: int = 0

    def reserve(self, rows: int) -> None:
        if rows > len(self.heads):
            extra = rows + rows // 4 - len(self.heads)
            self.inputs = np.pad(self.inputs, ((0, extra), (0, 0)))
            self.heads = np.pad(self.heads, (0, extra))
