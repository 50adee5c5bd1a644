"""Lets concurrent requests share one transaction, and so one sync to disk."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from prometheus_client import Gauge, Histogram
from sqlalchemy import Connection

from belated.store.db.database import Database, DatabaseUnavailable

Item = TypeVar("Item")
Result = TypeVar("Result")

MIN_ITEM_BYTES = 1024  # which also caps how many rows a group has
MAX_GROUP_BYTES = 2**20
LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

_COMMITS = Histogram(
    "belated_commit_seconds", "Time to commit a group.", ["log"], buckets=LATENCY_BUCKETS
)
_QUEUE = Gauge(
    "belated_queue_depth", "Writes not yet on disk.", ["log"], multiprocess_mode="livesum"
)


class _Waiting(NamedTuple, Generic[Item, Result]):
    item: Item
    future: asyncio.Future[Result]


class GroupCommit(Generic[Item, Result]):
    """While one group is being written, the next one gathers."""

    def __init__(
        self,
        database: Database,
        write: Callable[[Connection, Sequence[Item]], Sequence[Result]],
        size: Callable[[Item], int] = lambda _: 0,
        metrics_label: str | None = None,
    ) -> None:
        self._seconds = _COMMITS.labels(metrics_label) if metrics_label else None
        self._depth = _QUEUE.labels(metrics_label) if metrics_label else None
        self._database, self._write, self._size = database, write, size
        self._queue: deque[_Waiting[Item, Result]] = deque()
        self._writer: asyncio.Task[None] | None = None
        self._newest: asyncio.Future[Result] | None = None

    def submit(self, item: Item) -> asyncio.Future[Result]:
        """Queues the item. The future is done once its transaction is on disk."""
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queue.append(_Waiting(item, future))
        self._newest = future
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._drain())
        return future

    async def submit_all(self, items: Sequence[Item]) -> list[Result]:
        """A group's worth at a time, so that other callers' items get in between."""
        if len(items) == 1:
            return [await self.submit(items[0])]
        results: list[Result] = []
        futures, size = [], 0
        for count, item in enumerate(items, 1):
            futures.append(self.submit(item))
            size += self._bytes(item)
            if size >= MAX_GROUP_BYTES or count == len(items):
                results += await asyncio.gather(*futures)
                futures, size = [], 0
        return results

    async def drained(self) -> None:
        """Waits until all that is queued by now has been written, or has failed."""
        if self._newest:
            await asyncio.wait([self._newest])

    async def _drain(self) -> None:
        while self._queue:
            group = self._next_group()
            try:
                results = await self._commit([waiting.item for waiting in group])
            except Exception as error:
                if isinstance(error, DatabaseUnavailable):
                    # Those that are queued would each wait as long, to hear the same.
                    group += self._queue
                    self._queue.clear()
                for _, future in group:
                    if not future.cancelled():
                        future.set_exception(error)
            else:
                for (_, future), result in zip(group, results, strict=True):
                    if not future.cancelled():
                        future.set_result(result)

    def _next_group(self) -> list[_Waiting[Item, Result]]:
        group, size = [], 0
        while self._queue and size < MAX_GROUP_BYTES:
            group.append(self._queue.popleft())
            size += self._bytes(group[-1].item)
        return group

    def _bytes(self, item: Item) -> int:
        return max(self._size(item), MIN_ITEM_BYTES)

    async def _commit(self, items: Sequence[Item]) -> Sequence[Result]:
        began = time.monotonic()
        if self._depth:
            self._depth.set(len(items) + len(self._queue))
        try:
            return await self._database.committing(
                lambda connection: self._write(connection, items)
            )
        finally:
            if self._seconds and self._depth:
                self._seconds.observe(time.monotonic() - began)
                self._depth.set(0)
