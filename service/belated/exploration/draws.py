"""Randomness that depends on a seed and a key, and on no generator's state."""

import hashlib

import numpy as np
from cachetools import LRUCache

from belated.archive import Array

_REQUESTS_REMEMBERED = 10_000


def uniform(seed: int | None, key: bytes) -> float:
    """A number in [0, 1)."""
    digest = hashlib.blake2b(b"%r %b" % (seed, key), digest_size=8).digest()
    return (int.from_bytes(digest) >> 11) / 2**53


def pick(chances: Array, draw: float) -> int:
    """The index that a uniform draw lands on. It is never one whose chance is zero."""
    bounds = np.cumsum(chances)
    return int(np.searchsorted(bounds, draw * bounds[-1], side="right"))


class Repeats:
    """Numbers equal requests, so that under replay each still gets a draw of its own."""

    def __init__(self) -> None:
        self._counts: LRUCache[bytes, int] = LRUCache(_REQUESTS_REMEMBERED)

    def distinguish(self, fingerprint: bytes) -> bytes:
        count = self._counts[fingerprint] = self._counts.get(fingerprint, 0) + 1
        return b"%b %d" % (fingerprint, count)
