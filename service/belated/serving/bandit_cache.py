"""The bandits by name, as they were a moment ago, so that most decisions read nothing.

A decision that was made under settings that have changed since is refused by its commit.
"""

import time
from dataclasses import dataclass
from itertools import takewhile

from belated.store.db.database import Database
from belated.store.state import bandits
from belated.store.state.bandits import StoredBandit

_RENEW_SECONDS = 0.25  # after which one request reads it again, while the others go on
_EXPIRY_SECONDS = 0.75


@dataclass
class _Entry:
    bandit: StoredBandit
    read_at: float
    is_renewing: bool = False


class BanditCache:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries: dict[str, _Entry] = {}  # the oldest first

    async def get(self, name: str) -> StoredBandit | None:
        """Under replay it is always read, so that all processes change models at once."""
        entry = self._entries.get(name)
        if entry and not entry.bandit.settings.replay:
            good_for = _EXPIRY_SECONDS if entry.is_renewing else _RENEW_SECONDS
            if time.monotonic() - entry.read_at < good_for:
                return entry.bandit
            entry.is_renewing = True
        return await self.load(name)

    async def load(self, name: str) -> StoredBandit | None:
        """Reads it afresh."""
        bandit = await self._database.reading(lambda db: bandits.find(db, name))
        self._entries.pop(name, None)
        self._drop_expired()
        if bandit:
            self._entries[name] = _Entry(bandit, time.monotonic())
        return bandit

    async def require(self, name: str) -> StoredBandit:
        """Reads it afresh, or raises `NotFound`."""
        if bandit := await self.load(name):
            return bandit
        raise bandits.missing(name)

    def _drop_expired(self) -> None:
        oldest = time.monotonic() - _EXPIRY_SECONDS
        expired = takewhile(lambda name: self._entries[name].read_at < oldest, self._entries)
        for name in list(expired):
            del self._entries[name]
