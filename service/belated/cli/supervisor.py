"""Keeps a learner process running."""

import logging
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

log = logging.getLogger(__name__)

_CHECK_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 30
_STOP_SECONDS = 20


class Supervisor:
    """The learner stops when its standard input closes, as it does if this process dies."""

    def __init__(self, data_dir: Path) -> None:
        self._environment = os.environ | {"BELATED_DATA_DIR": str(data_dir)}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="supervisor")

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _supervise(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            began = time.monotonic()
            status = self._run_learner()
            if not self._stopping.is_set():
                soon = time.monotonic() - began < _LONGEST_PAUSE_SECONDS
                pause = min(2 * pause + 0.25, _LONGEST_PAUSE_SECONDS) if soon else 0
                log.warning("The learner exited with status %d, and will be restarted", status)

    def _run_learner(self) -> int:
        command = [sys.executable, "-P", "-m", "belated.worker"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=self._environment) as learner:
            while learner.poll() is None and not self._stopping.wait(_CHECK_SECONDS):
                pass
            try:
                learner.communicate(timeout=_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                log.warning("The learner did not stop in time. It will resume from the log")
                learner.kill()
        return learner.returncode
