"""Each bandit's latest snapshot, and how far its learner has got, as files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Progress:
    position: int = 0  # everything up to here in the log has been learned
    version: int = 0  # by the model with this version


class SnapshotFolder:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "snapshots"
        self._folder.mkdir(exist_ok=True)

    def publish(self, bandit_id: int, snapshot: bytes) -> None:
        _replace(self._snapshot(bandit_id), snapshot)

    def fetch(self, bandit_id: int) -> bytes | None:
        try:
            return self._snapshot(bandit_id).read_bytes()
        except FileNotFoundError:
            return None

    def has(self, bandit_id: int) -> bool:
        return self._snapshot(bandit_id).exists()

    def report(self, bandit_id: int, progress: Progress) -> None:
        _replace(self._progress(bandit_id), b"%d %d" % (progress.position, progress.version))

    def progress(self, bandit_id: int) -> Progress:
        try:
            position, version = self._progress(bandit_id).read_bytes().split()
            return Progress(int(position), int(version))
        except (FileNotFoundError, ValueError):
            return Progress()

    def remove(self, bandit_id: int) -> None:
        self._snapshot(bandit_id).unlink(missing_ok=True)
        self._progress(bandit_id).unlink(missing_ok=True)

    def tidy(self, heads: Mapping[int, int]) -> None:
        """Removes what these logs cannot have produced, as after the database was restored."""
        sound = {
            path
            for bandit_id, head in heads.items()
            if 0 < self.progress(bandit_id).position <= head
            for path in (self._snapshot(bandit_id), self._progress(bandit_id))
        }
        for path in set(self._folder.iterdir()) - sound:
            path.unlink(missing_ok=True)

    def _snapshot(self, bandit_id: int) -> Path:
        return self._folder / f"{bandit_id}.safetensors"

    def _progress(self, bandit_id: int) -> Path:
        return self._folder / f"{bandit_id}.progress"


def _replace(path: Path, data: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    draft.write_bytes(data)
    draft.replace(path)
