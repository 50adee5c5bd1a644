"""The decisions of one call, from parsed requests to answers that are on disk."""

import os
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from cachetools import LRUCache
from sqlalchemy import Connection

from belated.config import Config
from belated.domain.decisions import Answer, Decision
from belated.domain.errors import BelatedError, Conflict, Damaged, InvalidInput
from belated.domain.requests import DecideRequest
from belated.domain.settings import Settings
from belated.engine import decide as deciding
from belated.engine.validation import RequestValidator, ValidRequest
from belated.exploration.draws import Repeats
from belated.models.snapshot import Snapshot
from belated.serving.bandit_cache import BanditCache
from belated.serving.batcher import Batcher
from belated.serving.group_commit import Gauges, GroupCommit
from belated.serving.model_cache import ModelCache
from belated.serving.offloader import SMALL_BYTES, Offloader
from belated.store.db.database import Database
from belated.store.log import decisions
from belated.store.log.decisions import Proposal
from belated.store.state import bandits
from belated.store.state.bandits import StoredBandit

Outcome = Answer | BelatedError

_REPLAYS_REMEMBERED = 64
_BYTES_OF_AN_ARM = 64  # Scoring one takes about as long as reading this much JSON.


@dataclass(slots=True)
class _Served:
    bandit: StoredBandit
    snapshot: Snapshot
    repeats: Repeats | None


class DecisionService:
    def __init__(
        self,
        config: Config,
        database: Database,
        directory: BanditCache,
        models: ModelCache,
        lanes: Offloader,
        gauges: Gauges,
    ) -> None:
        self._config, self._database, self._lanes = config, database, lanes
        self._directory, self._models = directory, models
        self._log = GroupCommit(database, decisions.append, lambda each: each.size, gauges)
        self._together = Batcher(_propose)
        self._repeats: LRUCache[int, Repeats] = LRUCache(_REPLAYS_REMEMBERED)

    async def decide(self, requests: Sequence[DecideRequest], size: int) -> list[Outcome]:
        """`size` is the bytes that they came in. A fault of the whole call is raised."""
        outcomes = await self._attempt(requests, size)
        # These may have met settings that are out of date, or a bandit that is yet to be made.
        failed = [i for i, each in enumerate(outcomes) if isinstance(each, BelatedError)]
        again = []
        for index in failed:
            if stored := await self._stored_outcome(requests[index]):
                outcomes[index] = stored
            elif refusal := await self._prepare_bandit(requests[index], size):
                outcomes[index] = refusal
            else:
                again.append(index)
        if again:
            second = await self._attempt([requests[index] for index in again], size)
            for index, outcome in zip(again, second, strict=True):
                outcomes[index] = outcome
        return outcomes

    async def _attempt(self, requests: Sequence[DecideRequest], size: int) -> list[Outcome]:
        names = {request.bandit for request in requests}
        served = {name: each for name in names if (each := await self._served(name))}
        size += sum(_scoring_bytes(request, served.get(request.bandit)) for request in requests)
        examined = await self._lanes.run(size, partial(self._examine, requests, served))
        sound = [
            (served[each.request.bandit], each)
            for each in examined
            if isinstance(each, ValidRequest)
        ]
        if size <= SMALL_BYTES:
            proposals = await self._together.submit(sound)
        else:
            proposals = await self._lanes.run(size, partial(_propose, sound))
        settled = zip(proposals, await self._log.submit_all(proposals), strict=True)

        def answer() -> list[Outcome]:
            return [
                _outcome(each.request, *next(settled)) if isinstance(each, ValidRequest) else each
                for each in examined
            ]

        return await self._lanes.run(size, answer)

    async def _served(self, name: str) -> _Served | None:
        if not (bandit := await self._directory.recall(name)):
            return None
        replay = bandit.settings.replay
        repeats = self._repeats.setdefault(bandit.id, Repeats()) if replay else None
        return _Served(bandit, await self._models.get(bandit, patient=replay), repeats)

    def _examine(
        self, requests: Sequence[DecideRequest], served: dict[str, _Served]
    ) -> list[ValidRequest | BelatedError]:
        examiner, clock = RequestValidator(self._config), time.time()

        def examine(request: DecideRequest) -> ValidRequest | BelatedError:
            if request.bandit not in served:
                return bandits.missing(request.bandit)
            try:
                return examiner.examine(request, served[request.bandit].bandit.settings, clock)
            except InvalidInput as error:
                return error

        return list(map(examine, requests))

    async def _stored_outcome(self, request: DecideRequest) -> Outcome | None:
        """A retry gets its answer even if the request would no longer be accepted."""
        if not (decision_id := request.decision_id):
            return None

        def look_up(connection: Connection) -> Outcome | None:
            try:
                stored = decisions.find(connection, decision_id)
                return stored.answer_to(request) if stored else None
            except (Conflict, Damaged) as error:
                return error

        return await self._database.reading(look_up)

    async def _prepare_bandit(self, request: DecideRequest, size: int) -> BelatedError | None:
        """Reads it afresh, and creates it on first use, though not for an invalid request."""
        name, config = request.bandit, self._config
        if await self._directory.find(name):
            return None
        if not config.auto_create:
            return bandits.missing(name)
        try:
            await self._lanes.run(
                size, partial(RequestValidator(config).examine, request, Settings(), 0)
            )
        except InvalidInput as error:
            return error

        def create(db: Connection) -> StoredBandit:
            return bandits.find(db, name) or bandits.create(
                db, name, Settings(), config.max_bandits
            )

        await self._database.writing(create, alone=True)
        return None


def _propose(asked: Sequence[tuple[_Served, ValidRequest]]) -> list[Proposal]:
    """Questions for one model are decided together."""
    by_model = defaultdict(list)
    for index, (served, _) in enumerate(asked):
        by_model[served.bandit.id, served.bandit.revision, served.snapshot.version].append(index)
    proposals = {}
    for indexes in by_model.values():
        served, questions = asked[indexes[0]][0], [asked[index][1] for index in indexes]
        made = deciding.decide(questions, _new_ids(len(questions)), served.snapshot, served.repeats)
        for index, question, decision in zip(indexes, questions, made, strict=True):
            has_new_id = question.request.decision_id is None
            proposals[index] = Proposal(served.bandit, decision, has_new_id)
    return [proposals[index] for index in range(len(asked))]


def _scoring_bytes(request: DecideRequest, served: _Served | None) -> int:
    if not served:
        return 0
    arms = request.arms or served.bandit.settings.arms or ()
    default_arms = 0 if request.arms else served.bandit.settings_bytes
    of_an_arm = _BYTES_OF_AN_ARM + served.snapshot.feature_count // 4
    return default_arms + len(arms) * (request.slots or 1) * of_an_arm


def _outcome(request: DecideRequest, proposal: Proposal, holder: decisions.Holder) -> Outcome:
    if not isinstance(holder, Decision):
        return holder
    try:
        is_retry = holder is not proposal.decision and holder.id == request.decision_id
        return holder.answer_to(request) if is_retry else holder.answer()
    except Conflict as conflict:
        return conflict


def _new_ids(count: int) -> list[str]:
    """Ordered by time, so that the index of ids grows at its end."""
    now, tails = f"{time.time_ns() // 1_000_000:012x}", os.urandom(10 * count).hex(" ", 10)
    return [now + tail for tail in tails.split()]
