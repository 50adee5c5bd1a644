"""The bandits by name, cached so that a decision reads nothing from the database."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlalchemy import Connection

from belated.config import Config
from belated.domain.settings import Settings
from belated.exploration.draws import Repeats
from belated.store import bandits, deletion
from belated.store.bandits import StoredBandit
from belated.store.database import Database


@dataclass
class Served:
    id: int
    settings: Settings
    repeats: Repeats = field(default_factory=Repeats)


class Directory:
    def __init__(self, database: Database, config: Config) -> None:
        self._database, self._config = database, config
        self._changing = asyncio.Lock()  # so that the cache changes in the order of the commits
        with database.read() as connection:
            self._served = {b.name: Served(b.id, b.settings) for b in bandits.every(connection)}

    def find(self, name: str) -> Served | None:
        return self._served.get(name)

    def get(self, name: str) -> Served:
        if name not in self._served:
            raise bandits.missing(name)
        return self._served[name]

    async def create_on_first_use(self, name: str) -> Served:
        if not self._config.auto_create:
            raise bandits.missing(name)
        await self._write(lambda db: bandits.find(db, name) or self._create(db, name, Settings()))
        return self.get(name)

    async def put(self, name: str, settings: Settings) -> StoredBandit:
        def create_or_replace(db: Connection) -> StoredBandit:
            old = bandits.find(db, name)
            return bandits.change(db, old, settings) if old else self._create(db, name, settings)

        return await self._write(create_or_replace)

    async def amend(self, name: str, amended: Callable[[Settings], Settings]) -> StoredBandit:
        def change(db: Connection) -> StoredBandit:
            old = bandits.get(db, name)
            return bandits.change(db, old, amended(old.settings))

        return await self._write(change)

    async def delete(self, name: str) -> int:
        """Returns the id that the bandit had."""
        async with self._changing:
            bandit_id = self.get(name).id
            await asyncio.to_thread(deletion.retire, self._database, bandit_id)
            del self._served[name]
        await asyncio.to_thread(deletion.purge, self._database, bandit_id)
        return bandit_id

    def _create(self, db: Connection, name: str, settings: Settings) -> StoredBandit:
        return bandits.create(db, name, settings, self._config.max_bandits)

    async def _write(self, change: Callable[[Connection], StoredBandit]) -> StoredBandit:
        async with self._changing:
            bandit = await self._database.writing(change)
            served = self._served.setdefault(bandit.name, Served(bandit.id, bandit.settings))
            served.settings = bandit.settings
            return bandit
