"""The transport for one host: snapshots as files, and wake-ups through named pipes."""

import errno
import os
import secrets
import shutil
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import structlog

from belated.snapshots.transport import Role, older_than

log = structlog.get_logger(__name__)

_MESSAGE = struct.Struct("q")
_STOP = -1


class FolderTransport:
    def __init__(self, data_dir: Path, is_shared: bool) -> None:
        """Unless every process is known to share the folder, it carries only wake-ups."""
        self._is_shared = is_shared
        self._snapshots, self._pipes = data_dir / "snapshots", data_dir / "pipes"

    def put(self, bandit_id: int, label: str, snapshot: bytes, keep_from: int) -> bool:
        if not self._is_shared:
            return False
        folder = self._snapshots / str(bandit_id)
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            for old in older_than(keep_from, (path.name for path in folder.iterdir())):
                self.drop(bandit_id, old)
            (folder / label).write_bytes(snapshot)  # Nobody knows the label until this is done.
        except OSError as error:
            log.warning("snapshot_not_written", bandit_id=bandit_id, cause=error.strerror)
            self.drop(bandit_id, label)
            return False
        return True

    def get(self, bandit_id: int, label: str) -> bytes | None:
        try:
            return (self._snapshots / str(bandit_id) / label).read_bytes()
        except OSError:
            return None

    def has(self, bandit_id: int, label: str) -> bool:
        return os.access(self._snapshots / str(bandit_id) / label, os.R_OK)

    def drop(self, bandit_id: int, label: str | None = None) -> None:
        folder = self._snapshots / str(bandit_id)
        with suppress(OSError):
            if label:
                (folder / label).unlink()
            else:
                shutil.rmtree(folder)

    def notify(self, role: Role, bandit_id: int) -> None:
        for path in self._pipes.glob(f"{role}-*"):
            try:
                pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
                try:
                    os.write(pipe, _MESSAGE.pack(bandit_id))
                finally:
                    os.close(pipe)
            except OSError as error:
                if error.errno == errno.ENXIO:  # Its listener has died.
                    path.unlink(missing_ok=True)

    @contextmanager
    def subscribed(self, role: Role, callback: Callable[[int], object]) -> Iterator[None]:
        path = self._pipes / f"{role}-{secrets.token_hex(8)}"
        try:
            pipe = _open_pipe(path)
        except OSError as error:
            log.warning("wake_ups_unavailable", cause=error.strerror)
            yield
            return
        listener = threading.Thread(
            target=_listen, args=(pipe, callback), name="notifications", daemon=True
        )
        listener.start()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
            os.write(pipe, _MESSAGE.pack(_STOP))
            listener.join()
            os.close(pipe)


def _open_pipe(path: Path) -> int:
    # Opened under another name first, or `notify` could take it for a dead process's.
    draft = path.with_name(f"new-{path.name}")
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    os.mkfifo(draft)
    pipe = os.open(draft, os.O_RDWR)
    draft.replace(path)
    return pipe


def _listen(pipe: int, callback: Callable[[int], object]) -> None:
    while (bandit_id := _MESSAGE.unpack(os.read(pipe, _MESSAGE.size))[0]) != _STOP:
        callback(bandit_id)
