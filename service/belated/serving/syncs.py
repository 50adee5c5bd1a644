"""Waiting for a model that has learned everything acknowledged so far."""

import asyncio
from contextlib import suppress

from sqlalchemy import Connection

from belated.domain.errors import Conflict, SyncTimedOut
from belated.serving.bandit_cache import BanditCache
from belated.serving.model_cache import ModelCache
from belated.snapshots.transport import Transport
from belated.store.db.database import Database
from belated.store.state import bandits
from belated.store.state.bandits import StoredBandit

_POLL_SECONDS = 0.1  # in case a ring is lost


class Syncs:
    def __init__(
        self, database: Database, transport: Transport, directory: BanditCache, models: ModelCache
    ) -> None:
        self._database, self._transport = database, transport
        self._directory, self._models = directory, models
        self._rung = asyncio.Event()

    def hear(self) -> None:
        self._rung.set()
        self._rung = asyncio.Event()

    async def sync(self, name: str, patience: float) -> int:
        """Returns the model's version."""

        def mark(connection: Connection) -> tuple[int, int]:
            bandit = _learning(bandits.get_locked(connection, name))
            return bandit.id, bandits.mark(connection, bandit.id, "sync")

        bandit_id, position = await self._database.writing(mark)
        ringing = asyncio.create_task(self._keep_ringing(bandit_id))
        try:
            async with asyncio.timeout(patience):
                return await self._wait(name, bandit_id, position)
        except TimeoutError:
            raise SyncTimedOut(
                f"The learner did not catch up in {patience:g} s. Nothing is lost: sync again, "
                "and if this goes on, read the server's log"
            ) from None
        finally:
            ringing.cancel()

    async def _keep_ringing(self, bandit_id: int) -> None:
        """A ring earns one turn ahead of the other bandits, and catching up may take many."""
        while True:
            await asyncio.to_thread(self._transport.ring, "learner", bandit_id)
            await asyncio.sleep(_POLL_SECONDS)

    async def _wait(self, name: str, bandit_id: int, position: int) -> int:
        enough, rung = None, self._rung
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(rung.wait(), _POLL_SECONDS)
            rung = self._rung
            bandit = _learning(await self._directory.get(name))
            if bandit.id != bandit_id:
                raise bandits.missing(name)
            if bandit.progress.position >= position:
                enough = bandit.progress.model_version if enough is None else enough
                snapshot = await self._models.get(bandit, patient=True)
                if snapshot.version >= enough:
                    return snapshot.version


def _learning(bandit: StoredBandit) -> StoredBandit:
    if bandit.paused:
        raise Conflict(f"bandit: its learning is paused. POST /bandits/{bandit.name}/resume")
    return bandit
