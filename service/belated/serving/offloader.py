"""Keeps large requests out of the way of small ones, and turns away what cannot be held."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from belated.config import Config
from belated.domain.errors import Unavailable

T = TypeVar("T")

SMALL_BYTES = 16 * 2**10
_MEDIUM_BYTES = 256 * 2**10


class Offloader:
    """Small work runs on the event loop. Medium and large work each have one thread."""

    def __init__(self) -> None:
        self._medium, self._large = ThreadPoolExecutor(1, "medium"), ThreadPoolExecutor(1, "large")
        self._reports = ThreadPoolExecutor(2, "reports")

    async def aside(self, work: Callable[[], T]) -> T:
        """For reports, which have threads of their own."""
        return await asyncio.get_running_loop().run_in_executor(self._reports, work)

    async def run(self, size: int, work: Callable[[], T]) -> T:
        """`size` is the bytes of JSON that the work is about."""
        if size <= SMALL_BYTES:
            return work()
        lane = self._medium if size <= _MEDIUM_BYTES else self._large
        return await asyncio.get_running_loop().run_in_executor(lane, work)


class AdmissionControl:
    """For the requests that have come in and are not yet answered."""

    def __init__(self, config: Config) -> None:
        self._limit, self._taken = config.max_queued_bytes, 0

    def take(self, more: int, held: int) -> None:
        """Large requests get half of it at most. One that is alone always fits."""
        limit = self._limit if held + more <= _MEDIUM_BYTES else self._limit // 2
        if self._taken + more > limit and self._taken > held:
            raise Unavailable("Too many requests are waiting. Retry the same request")
        self._taken += more

    def give_back(self, held: int) -> None:
        self._taken -= held
