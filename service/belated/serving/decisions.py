"""Takes the requests of one call through resolve, the engine's steps and commit."""

import os
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from cachetools import LRUCache
from sqlalchemy import Connection

from belated.config import Config
from belated.domain.decisions import Answer, Decision
from belated.domain.errors import BelatedError, Conflict, Damaged, InvalidInput, TooLarge
from belated.domain.requests import DecideRequest
from belated.domain.settings import Settings
from belated.engine.decide import decide
from belated.engine.deduplicate import answer
from belated.engine.validate import RequestValidator, ValidRequest
from belated.exploration.draws import RepeatCounter
from belated.models.snapshot import Snapshot
from belated.serving.bandit_cache import BanditCache
from belated.serving.batcher import Batcher
from belated.serving.group_commit import GroupCommit
from belated.serving.model_cache import ModelCache
from belated.serving.offloader import SMALL_BYTES, Offloader
from belated.store.db.database import Database
from belated.store.log import decisions
from belated.store.log.decisions import Outdated, Proposal, StoredDecision
from belated.store.state import bandits
from belated.store.state.bandits import StoredBandit

Result = Answer | BelatedError

_REPLAYS_REMEMBERED = 64
_BYTES_OF_AN_ARM = 64  # Scoring one takes about as long as reading this much JSON.


@dataclass(slots=True)
class _Resolved:
    """What scoring needs of one bandit."""

    bandit: StoredBandit
    snapshot: Snapshot
    repeats: RepeatCounter | None


class DecisionService:
    def __init__(
        self,
        config: Config,
        database: Database,
        bandit_cache: BanditCache,
        models: ModelCache,
        offloader: Offloader,
    ) -> None:
        self._config, self._database, self._offload = config, database, offloader.run
        self._bandits, self._models = bandit_cache, models
        self._batcher = Batcher(_decide_by_bandit)
        self.commits = GroupCommit(database, decisions.append, lambda new: new.size, "decisions")
        self._repeats: LRUCache[int, RepeatCounter] = LRUCache(_REPLAYS_REMEMBERED)

    async def decide(self, requests: Sequence[DecideRequest], size: int) -> list[Result]:
        """`size` is the bytes that they came in. An error of the whole call is raised."""
        results = await self._run_steps(requests, size)
        # Settings are cached. In the moment after a change, a request is run again with the new.
        if outdated := [i for i, result in enumerate(results) if isinstance(result, Outdated)]:
            again = [requests[index] for index in outdated]
            for name in {request.bandit for request in again}:
                await self._bandits.load(name)
            with suppress(TooLarge):  # The call cannot be refused now that a part is logged.
                for index, result in zip(outdated, await self._run_steps(again, size), strict=True):
                    results[index] = result
        return results

    async def _run_steps(self, requests: Sequence[DecideRequest], size: int) -> list[Result]:
        resolved = await self._resolve(requests, size)
        work = size + sum(_scoring_bytes(each, resolved.get(each.bandit)) for each in requests)

        checked = await self._offload(work, partial(self._validate, requests, resolved))
        valid = [
            (resolved[each.request.bandit], each)
            for each in checked
            if isinstance(each, ValidRequest) and each.request.bandit in resolved
        ]

        if work <= SMALL_BYTES:
            proposals = await self._batcher.submit(valid)
        else:
            proposals = await self._offload(work, partial(_decide_by_bandit, valid))

        stored = await self.commits.submit_all(proposals)

        answers = iter(await self._offload(work, partial(_answers, valid, proposals, stored)))
        return [
            next(answers)
            if isinstance(each, ValidRequest) and request.bandit in resolved
            else await self._refuse(request, resolved.get(request.bandit), each)
            for request, each in zip(requests, checked, strict=True)
        ]

    async def _resolve(self, requests: Sequence[DecideRequest], size: int) -> dict[str, _Resolved]:
        """By the bandit's name. One is created on first use, unless its requests are refused."""
        names = {request.bandit for request in requests}
        resolved = {name: each for name in names if (each := await self._resolve_one(name))}
        if len(resolved) < len(names) and self._config.auto_create:
            for new in await self._offload(size, partial(self._validate, requests, resolved)):
                if isinstance(new, ValidRequest) and (name := new.request.bandit) not in resolved:
                    await self._database.writing(partial(self._create, new.request), alone=True)
                    if created := await self._resolve_one(name):
                        resolved[name] = created
        return resolved

    async def _resolve_one(self, name: str) -> _Resolved | None:
        if not (bandit := await self._bandits.get(name)):
            return None
        replay = bandit.settings.replay
        repeats = self._repeats.setdefault(bandit.id, RepeatCounter()) if replay else None
        return _Resolved(bandit, await self._models.get(bandit, wait=replay), repeats)

    def _create(self, request: DecideRequest, connection: Connection) -> None:
        is_taken = request.decision_id and decisions.find(connection, request.decision_id)
        if not (is_taken or bandits.find(connection, request.bandit)):
            bandits.create(connection, request.bandit, Settings(), self._config.max_bandits)

    def _validate(
        self, requests: Sequence[DecideRequest], resolved: Mapping[str, _Resolved]
    ) -> list[ValidRequest | InvalidInput | None]:
        """A bandit that is yet to be created has the default settings. None if it will not be."""
        validator, clock = RequestValidator(self._config), time.time()

        def validate(request: DecideRequest) -> ValidRequest | InvalidInput | None:
            if not (found := resolved.get(request.bandit)) and not self._config.auto_create:
                return None
            settings = found.bandit.settings if found else Settings()
            try:
                return validator.validate(request, settings, clock)
            except InvalidInput as error:
                return error

        return list(map(validate, requests))

    async def _refuse(
        self, request: DecideRequest, resolved: _Resolved | None, checked: object
    ) -> Result:
        """Its error, unless the request is a retry, or was checked against old settings."""
        error = checked if isinstance(checked, InvalidInput) else bandits.missing(request.bandit)

        def look_up(connection: Connection) -> Result:
            if request.decision_id and (stored := decisions.find(connection, request.decision_id)):
                return _result(request, stored)
            now, then = bandits.find(connection, request.bandit), resolved and resolved.bandit
            is_same = (now and (now.id, now.revision)) == (then and (then.id, then.revision))
            return error if is_same else Outdated()

        return await self._database.reading(look_up)


def _decide_by_bandit(valid: Sequence[tuple[_Resolved, ValidRequest]]) -> list[Proposal]:
    """Requests for the same settings and model go through the engine together."""
    groups = defaultdict(list)
    for index, (each, _) in enumerate(valid):
        groups[each.bandit.id, each.bandit.revision, each.snapshot.version].append(index)
    proposals = {}
    for indexes in groups.values():
        shared, requests = valid[indexes[0]][0], [valid[index][1] for index in indexes]
        ids = _new_ids(len(requests))
        made = decide(requests, ids, shared.bandit.settings, shared.snapshot, shared.repeats)
        for index, new_id, decision in zip(indexes, ids, made, strict=True):
            proposals[index] = Proposal(shared.bandit, decision, decision.id == new_id)
    return [proposals[index] for index in range(len(valid))]


def _answers(
    valid: Sequence[tuple[_Resolved, ValidRequest]],
    proposals: Sequence[Proposal],
    stored: Sequence[StoredDecision],
) -> list[Result]:
    rows = zip(valid, proposals, stored, strict=True)
    return [_result(each.request, logged, new.decision) for (_, each), new, logged in rows]


def _result(request: DecideRequest, stored: StoredDecision, new: Decision | None = None) -> Result:
    try:
        return stored if isinstance(stored, Outdated | Damaged) else answer(request, stored, new)
    except Conflict as conflict:
        return conflict


def _scoring_bytes(request: DecideRequest, resolved: _Resolved | None) -> int:
    """The work of scoring, in the unit that the offloader goes by."""
    if not resolved:
        return 0
    arms = request.arms or resolved.bandit.settings.arms or ()
    default_arms = 0 if request.arms else resolved.bandit.settings_bytes
    of_an_arm = _BYTES_OF_AN_ARM + resolved.snapshot.feature_count // 4
    return default_arms + len(arms) * (request.slots or 1) * of_an_arm


def _new_ids(count: int) -> list[str]:
    """Ordered by time, so that the index of ids grows at its end."""
    now, tails = f"{time.time_ns() // 1_000_000:012x}", os.urandom(10 * count).hex(" ", 10)
    return [now + tail for tail in tails.split()]
