"""Keeps child processes running. A child stops when its standard input closes, as it does if
its supervisor dies."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence

import structlog

log = structlog.get_logger(__name__)

_CHECK_SECONDS = 0.05
_MAX_PAUSE_SECONDS = 5
_STEADY_SECONDS = 30


def python_command(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", module, *arguments]


def when_orphaned(stop: Callable[[], None]) -> None:
    def watch() -> None:
        while os.read(sys.stdin.fileno(), 1024):
            pass
        stop()

    threading.Thread(target=watch, name="supervised", daemon=True).start()


class Supervisor:
    """Runs one child, and again whenever it dies, until `stop`."""

    def __init__(self, role: str, command: list[str], pass_fds: Sequence[int] = ()) -> None:
        self._role, self._command, self._fds = role, command, pass_fds
        self._deadline = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name=f"supervisor of {role}")
        self._thread.start()

    def stop(self, deadline: float) -> None:
        """The child is killed if it is still running at that monotonic time."""
        self._deadline = deadline
        self._stopping.set()

    def join(self) -> None:
        self._thread.join()

    def _supervise(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            began = time.monotonic()
            status = self._run_child()
            if not self._stopping.wait(_CHECK_SECONDS):
                soon = time.monotonic() - began < _STEADY_SECONDS
                pause = min(2 * pause + 0.1, _MAX_PAUSE_SECONDS) if soon else 0
                log.warning("child_restarting", child=self._role, status=status)

    def _run_child(self) -> int:
        with subprocess.Popen(self._command, stdin=subprocess.PIPE, pass_fds=self._fds) as child:
            while child.poll() is None and not self._stopping.wait(_CHECK_SECONDS):
                pass
            try:
                child.communicate(timeout=max(self._deadline - time.monotonic(), _CHECK_SECONDS))
            except subprocess.TimeoutExpired:
                log.warning("child_killed", child=self._role, cause="it did not stop in time")
                child.kill()
        return child.returncode
