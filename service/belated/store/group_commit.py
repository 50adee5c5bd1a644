"""Lets concurrent requests share one transaction, and so one sync to disk."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from sqlalchemy import Connection

from belated.domain.errors import Unavailable
from belated.store.database import Database

Item = TypeVar("Item")
Result = TypeVar("Result")

_LARGEST_GROUP = 2_000
_LONGEST_QUEUE = 100_000


class GroupCommit(Generic[Item, Result]):
    """While one group is being written, in a thread, the next one gathers."""

    def __init__(
        self,
        database: Database,
        write: Callable[[Connection, Sequence[Item]], Sequence[Result]],
        rows: Callable[[Item], int] = lambda _: 1,
    ) -> None:
        self._database = database
        self._write = write
        self._rows = rows
        self._queue: deque[tuple[Item, asyncio.Future[Result]]] = deque()
        self._writer: asyncio.Task[None] | None = None

    def submit(self, item: Item) -> asyncio.Future[Result]:
        """Queues the item. The future is done once its transaction is on disk."""
        if len(self._queue) >= _LONGEST_QUEUE:
            raise Unavailable("Too many writes are waiting. Retry the same request")
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queue.append((item, future))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._queue:
            items, futures = zip(*self._next_group(), strict=True)
            try:
                results = await self._commit(items)
            except Exception as error:
                for future in futures:
                    if not future.cancelled():
                        future.set_exception(error)
            else:
                for future, result in zip(futures, results, strict=True):
                    if not future.cancelled():
                        future.set_result(result)

    def _next_group(self) -> list[tuple[Item, asyncio.Future[Result]]]:
        group, rows = [], 0
        while self._queue and rows < _LARGEST_GROUP:
            group.append(self._queue.popleft())
            rows += self._rows(group[-1][0])
        return group

    async def _commit(self, items: Sequence[Item]) -> Sequence[Result]:
        return await self._database.writing(lambda connection: self._write(connection, items))
