"""Moves large work off the event loop, so that small requests do not wait for it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

SMALL_BYTES = 16 * 2**10
MEDIUM_BYTES = 256 * 2**10


class Offloader:
    """Small work runs on the event loop. Medium and large work each have one thread."""

    def __init__(self) -> None:
        self._medium, self._large = ThreadPoolExecutor(1, "medium"), ThreadPoolExecutor(1, "large")
        self._reports = ThreadPoolExecutor(2, "reports")

    async def run(self, size: int, work: Callable[[], T]) -> T:
        """`size` is the bytes of JSON that the work is about."""
        if size <= SMALL_BYTES:
            return work()
        thread = self._medium if size <= MEDIUM_BYTES else self._large
        return await asyncio.get_running_loop().run_in_executor(thread, work)

    async def run_report(self, work: Callable[[], T]) -> T:
        """Reports have threads of their own."""
        return await asyncio.get_running_loop().run_in_executor(self._reports, work)
