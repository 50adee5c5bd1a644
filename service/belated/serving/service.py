"""Everything that one API process keeps between requests."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from belated.config import Config
from belated.serving.admission import AdmissionControl
from belated.serving.bandit_cache import BanditCache
from belated.serving.decisions import DecisionService
from belated.serving.group_commit import GroupCommit
from belated.serving.model_cache import ModelCache
from belated.serving.offloader import Offloader
from belated.serving.rewards import RewardService
from belated.serving.syncs import SyncService
from belated.snapshots import open_transport
from belated.snapshots.transport import Transport
from belated.store.db import probes
from belated.store.db.database import Database, connect


class Service:
    def __init__(self, config: Config, database: Database, transport: Transport) -> None:
        self.config, self.database = config, database
        self.offloader, self.admission = Offloader(), AdmissionControl(config.max_queued_bytes)
        self.bandits = BanditCache(database)
        self.models = ModelCache(database, transport, config.model_cache_bytes)
        self.decisions = DecisionService(
            config, database, self.bandits, self.models, self.offloader
        )
        self.rewards = RewardService(database)
        self.syncs = SyncService(database, transport, self.bandits, self.models)
        self.probes = GroupCommit(database, probes.write)


@asynccontextmanager
async def running(config: Config) -> AsyncIterator[Service]:
    loop, transport = asyncio.get_running_loop(), open_transport(config)
    with closing(connect(config.data_dir, config.database_url)) as database:
        service = Service(config, database, transport)
        with transport.subscribed("api", lambda _: loop.call_soon_threadsafe(service.syncs.wake)):
            yield service
