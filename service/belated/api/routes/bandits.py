"""Creating, inspecting, changing and deleting bandits."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from typing_extensions import TypedDict

from belated.api import openapi
from belated.api.bodies import read_json, respond
from belated.api.runtime import Runtime, runtime_of
from belated.deciding import Examiner
from belated.domain.errors import SyncTimedOut
from belated.domain.fields import BanditName
from belated.domain.settings import Settings
from belated.domain.validation import Input, parse
from belated.store import bandits
from belated.store.bandits import StoredBandit

router = APIRouter(prefix="/bandits", tags=["Bandits"])

Name = Annotated[str, Path(openapi_examples={"Example": {"value": "homepage"}})]

_EXAMPLES = {
    "Clicks within a day": {"arms": ["newsletter", "voucher"], "reward_window_seconds": 86_400},
    "Every outcome is reported": {
        "missing_reward": None,
        "policy": {"name": "neural-ucb", "design": "diagonal"},
    },
}


class _Path(Input):
    name: BanditName


class Stats(TypedDict):
    decisions: int
    rewarded_decisions: int
    model_version: int


class BanditRecord(TypedDict):
    name: str
    created_at: float
    settings: dict[str, Any]
    stats: Stats


class BanditDetails(BanditRecord):
    provisional: bool


class BanditList(TypedDict):
    bandits: list[BanditRecord]


class Synced(TypedDict):
    model_version: int


@router.get("", response_model=BanditList)
async def list_bandits(request: Request) -> Response:
    """Every bandit, by name."""
    runtime = runtime_of(request)
    records = await runtime.database.reading(
        lambda db: [_record(b, runtime.folder.progress(b.id).version) for b in bandits.every(db)]
    )
    return respond({"bandits": records})


@router.put(
    "/{name}", response_model=BanditDetails, openapi_extra=openapi.body(Settings, _EXAMPLES)
)
async def put_bandit(request: Request, name: Name) -> Response:
    """Creates a bandit, or replaces its settings. What is left out gets its default."""
    runtime = runtime_of(request)
    settings = await _read_settings(runtime, request, name)
    return await _details(runtime, await runtime.directory.put(name, settings))


@router.patch(
    "/{name}",
    response_model=BanditDetails,
    openapi_extra=openapi.body(Settings, {"Explore more": {"min_exploration": 0.05}}),
)
async def patch_bandit(request: Request, name: Name) -> Response:
    """Changes the settings that are given. A model they invalidate is rebuilt from the log."""
    runtime = runtime_of(request)
    given = await _read_settings(runtime, request, name)
    changes = {field: getattr(given, field) for field in given.model_fields_set}
    bandit = await runtime.directory.amend(name, lambda old: old.model_copy(update=changes))
    return await _details(runtime, bandit)


@router.get("/{name}", response_model=BanditDetails)
async def get_bandit(request: Request, name: Name) -> Response:
    """Its settings and counts. While `provisional`, estimates may run low."""
    runtime = runtime_of(request)
    return await _details(runtime, await runtime.database.reading(lambda db: bandits.get(db, name)))


@router.post("/{name}/sync", response_model=Synced)
async def sync(request: Request, name: Name) -> Response:
    """Waits for a model that has learned everything acknowledged so far, and serves it."""
    runtime = runtime_of(request)
    patience = runtime.config.sync_timeout_seconds
    bandit, deadline = runtime.directory.get(name), time.monotonic() + patience
    position = await runtime.database.writing(lambda db: bandits.mark(db, bandit.id, "sync"))
    runtime.bell.ring("learner", bandit.id)
    while (snapshot := await runtime.models.learned_through(bandit.id, position)) is None:
        if runtime.directory.find(name) is not bandit:
            raise bandits.missing(name)
        if time.monotonic() > deadline:
            raise SyncTimedOut(
                f"The learner did not catch up in {patience:g} s. Nothing is lost: sync again, "
                "and if this goes on, read the server's log"
            )
    return respond({"model_version": snapshot.version})


@router.delete("/{name}", status_code=204)
async def delete_bandit(request: Request, name: Name) -> None:
    """Deletes a bandit with its decisions, rewards and models."""
    runtime = runtime_of(request)
    runtime.models.remove(await runtime.directory.delete(name))


async def _read_settings(runtime: Runtime, request: Request, name: str) -> Settings:
    parse(_Path, {"name": name})
    settings = parse(Settings, await read_json(request, runtime.config))
    Examiner(runtime.config).read_arms(settings.arms or [])
    return settings


async def _details(runtime: Runtime, bandit: StoredBandit) -> Response:
    snapshot = await runtime.models.get(bandit.id, latest=True)
    provisional = snapshot.scorer is not None and snapshot.scorer.provisional
    return respond({**_record(bandit, snapshot.version), "provisional": provisional})


def _record(bandit: StoredBandit, model_version: int) -> BanditRecord:
    return {
        "name": bandit.name,
        "created_at": bandit.created_at,
        "settings": bandit.settings.model_dump(),
        "stats": {
            "decisions": bandit.decisions,
            "rewarded_decisions": bandit.rewarded_decisions,
            "model_version": model_version,
        },
    }
