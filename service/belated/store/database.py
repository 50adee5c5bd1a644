"""Connections to the SQLite file in the data folder."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TypeVar

import filelock
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import OperationalError

from belated.domain.errors import Unavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

_PATIENCE_SECONDS = 5
_POLL_SECONDS = 0.001


class Database:
    def __init__(self, data_dir: Path) -> None:
        url = URL.create("sqlite", database=str(data_dir / "belated.db"))
        options = {"timeout": _PATIENCE_SECONDS, "isolation_level": None}
        self._engine = create_engine(
            url, connect_args=options, max_overflow=-1, hide_parameters=True
        )
        event.listen(self._engine, "connect", _configure)
        # SQLite before 3.51.3 can lose commits if one connection resets the WAL while another
        # checkpoints it. Both happen inside a commit, so a lock around each write rules that out.
        self._thread_lock = threading.Lock()
        self._process_lock = filelock.FileLock(data_dir / "write.lock", thread_local=False)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with _failing_as_unavailable(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends."""
        with _failing_as_unavailable(), self._sole_writer(), self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    async def reading(self, job: Callable[[Connection], T]) -> T:
        """Runs the job in a thread, so that the event loop goes on."""
        return await asyncio.to_thread(_run, self.read, job)

    async def writing(self, job: Callable[[Connection], T]) -> T:
        """Like `reading`, in a transaction that is on disk when this returns."""
        return await asyncio.to_thread(_run, self.write, job)

    def let_others_write(self) -> None:
        """Call between the steps of a long job, or its next write takes the lock straight back."""
        time.sleep(2 * _POLL_SECONDS)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _sole_writer(self) -> Iterator[None]:
        with self._thread_lock, self._process_lock.acquire(_PATIENCE_SECONDS, _POLL_SECONDS):
            yield


def _run(
    connect: Callable[[], AbstractContextManager[Connection]], job: Callable[[Connection], T]
) -> T:
    with connect() as connection:
        return job(connection)


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"
    )


@contextmanager
def _failing_as_unavailable() -> Iterator[None]:
    try:
        yield
    except (OperationalError, filelock.Timeout) as error:
        cause = error.orig if isinstance(error, OperationalError) else "another writer holds it"
        log.error("The database is unavailable: %s", cause)
        raise Unavailable(f"The log is unavailable ({cause}). Retry the same request") from error
