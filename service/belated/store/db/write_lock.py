"""Lets one thread of one process at a time write to SQLite."""

import fcntl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

TIMEOUT_SECONDS = 5
POLL_SECONDS = 0.001


class Busy(Exception):
    """Another writer is at work, and this one would not wait."""


class WriteLock:
    """The file stays open, since opening it costs more than a lock."""

    def __init__(self, path: Path) -> None:
        self._path, self._threads = path, threading.Lock()
        self._file: TextIO | None = None

    @contextmanager
    def held(self, wait_seconds: float = TIMEOUT_SECONDS) -> Iterator[None]:
        if not self._threads.acquire(blocking=wait_seconds > 0):
            raise Busy
        try:
            self._file = self._file or self._path.open("a")
            deadline = time.monotonic() + wait_seconds
            while not _try_to_lock(self._file):
                if not wait_seconds:
                    raise Busy
                if time.monotonic() > deadline:
                    raise TimeoutError("another writer holds it")
                time.sleep(POLL_SECONDS)
            try:
                yield
            finally:
                fcntl.flock(self._file, fcntl.LOCK_UN)
        finally:
            self._threads.release()

    def close(self) -> None:
        if self._file:
            self._file.close()


def _try_to_lock(file: TextIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
