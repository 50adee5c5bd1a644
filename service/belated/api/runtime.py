"""What the routes share while the app runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from fastapi import Request

from belated.api import metrics
from belated.config import Config
from belated.domain.errors import BelatedError
from belated.domain.requests import RewardBatch
from belated.serving.bandit_cache import BanditCache
from belated.serving.decisions import DecisionService
from belated.serving.group_commit import BYTES_OF_A_ROW, GroupCommit
from belated.serving.model_cache import ModelCache
from belated.serving.offloader import AdmissionControl, Offloader
from belated.serving.syncs import Syncs
from belated.snapshots import open_transport
from belated.snapshots.transport import Transport
from belated.store.db import probes
from belated.store.db.database import Database, connect
from belated.store.log import activations, rewards


class Runtime:
    def __init__(self, config: Config, database: Database, transport: Transport) -> None:
        self.config, self.database = config, database
        self.lanes, self.room = Offloader(), AdmissionControl(config)
        self.directory = BanditCache(database)
        self.models = ModelCache(database, transport, config.model_cache_bytes)
        self.desk = DecisionService(
            config,
            database,
            self.directory,
            self.models,
            self.lanes,
            metrics.of_commits("decisions"),
        )
        self.syncs = Syncs(database, transport, self.directory, self.models)
        self._rewards = GroupCommit(
            database,
            rewards.append,
            lambda call: BYTES_OF_A_ROW * len(call.rewards),
            metrics.of_commits("rewards"),
        )
        self.activations = GroupCommit(database, activations.append)
        self.probes = GroupCommit(database, probes.write)

    async def record(self, batch: RewardBatch) -> list[rewards.Receipt]:
        """Returns once the rewards are on disk."""
        receipts = await self._rewards.submit(batch)
        if isinstance(receipts, BelatedError):
            raise receipts
        metrics.count_rewards(receipt.status for receipt in receipts)
        return receipts


@asynccontextmanager
async def running(config: Config) -> AsyncIterator[Runtime]:
    loop, transport = asyncio.get_running_loop(), open_transport(config)
    with closing(connect(config.data_dir, config.database_url)) as database:
        runtime = Runtime(config, database, transport)
        with transport.listening("api", lambda _: loop.call_soon_threadsafe(runtime.syncs.hear)):
            yield runtime


def runtime_of(request: Request) -> Runtime:
    return request.scope["state"]["runtime"]
