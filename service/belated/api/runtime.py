"""What the routes share while the app runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from fastapi import Request

from belated.api.directory import Directory
from belated.api.model_cache import ModelCache
from belated.config import Config
from belated.snapshots.bell import Bell
from belated.snapshots.folder import SnapshotFolder
from belated.store import decisions, rewards
from belated.store.database import Database
from belated.store.group_commit import GroupCommit


class Runtime:
    def __init__(self, config: Config, database: Database, bell: Bell) -> None:
        self.config, self.database, self.bell = config, database, bell
        self.folder = SnapshotFolder(config.data_dir)
        self.directory = Directory(database, config)
        self.models = ModelCache(database, self.folder, bell, config.model_cache_bytes)
        self.decisions = GroupCommit(database, decisions.append)
        self.rewards = GroupCommit(database, rewards.append, rows=len)


@asynccontextmanager
async def running(config: Config) -> AsyncIterator[Runtime]:
    loop = asyncio.get_running_loop()
    with closing(Database(config.data_dir)) as db, closing(Bell(config.data_dir, "api")) as bell:
        runtime = Runtime(config, db, bell)
        loop.add_reader(bell, runtime.models.answer_bell)
        try:
            yield runtime
        finally:
            loop.remove_reader(bell)


def runtime_of(request: Request) -> Runtime:
    return request.state.runtime
