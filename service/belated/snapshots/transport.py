"""What the folder and Redis have in common.

A snapshot is stored under a label of its own and never overwritten. The bandit's lease says which
label is current, so whatever a learner leaves here after losing it is never served.
"""

import secrets
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Literal, Protocol

Role = Literal["api", "learner"]


class Transport(Protocol):
    """No method raises when the medium fails, since the database has what matters."""

    def put(self, bandit_id: int, label: str, snapshot: bytes, keep_from: int) -> bool:
        """Returns whether every process can get it. Versions below `keep_from` are dropped."""

    def get(self, bandit_id: int, label: str) -> bytes | None: ...

    def has(self, bandit_id: int, label: str) -> bool: ...

    def drop(self, bandit_id: int, label: str | None = None) -> None:
        """One snapshot, or all of the bandit's."""

    def notify(self, role: Role, bandit_id: int) -> None:
        """Tells every process with that role to look at this bandit. It may be lost."""

    def subscribed(
        self, role: Role, callback: Callable[[int], object]
    ) -> AbstractContextManager[None]:
        """Calls `callback` with each bandit that is notified, from another thread."""


def new_label(version: int) -> str:
    return f"{version}-{secrets.token_hex(8)}"


def older_than(version: int, labels: Iterable[str]) -> list[str]:
    versions = {label: label.partition("-")[0] for label in labels}
    return [label for label, its in versions.items() if not its.isdecimal() or int(its) < version]
