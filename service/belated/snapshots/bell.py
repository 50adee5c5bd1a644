"""Wake-ups between the processes of one host, through named pipes.

A ring says only "look at this bandit", and may be lost, so every listener also polls.
"""

import errno
import os
import struct
from pathlib import Path
from typing import Literal

Role = Literal["api", "learner"]

_MESSAGE = struct.Struct("q")


class Bell:
    """This process's pipe. It can be passed to `select`."""

    def __init__(self, data_dir: Path, role: Role) -> None:
        self._folder = data_dir / "bells"
        self._folder.mkdir(exist_ok=True)
        self._path = self._folder / f"{role}-{os.getpid()}"
        # Opened under another name first, or a ringer could take it for a dead process's.
        draft = self._folder / f"new-{os.getpid()}"
        draft.unlink(missing_ok=True)
        os.mkfifo(draft)
        self._pipe = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        draft.replace(self._path)

    def fileno(self) -> int:
        return self._pipe

    def ring(self, role: Role, bandit_id: int) -> None:
        """Tells every process with that role, and waits for none."""
        for path in self._folder.glob(f"{role}-*"):
            try:
                pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
                try:
                    os.write(pipe, _MESSAGE.pack(bandit_id))
                finally:
                    os.close(pipe)
            except OSError as error:
                if error.errno == errno.ENXIO:  # its listener has died
                    path.unlink(missing_ok=True)

    def heard(self) -> set[int]:
        """The bandits that have been rung for since the last call."""
        try:
            messages = os.read(self._pipe, 8192 * _MESSAGE.size)
        except BlockingIOError:
            return set()
        return {bandit_id for (bandit_id,) in _MESSAGE.iter_unpack(messages)}

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        os.close(self._pipe)
