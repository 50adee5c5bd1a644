"""Creating, inspecting, changing and deleting bandits."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from sqlalchemy import Connection
from typing_extensions import TypedDict

from belated.api import openapi
from belated.api.bodies import read_json, respond
from belated.api.runtime import Runtime, runtime_of
from belated.deciding import Examiner
from belated.domain.errors import SyncTimedOut
from belated.domain.fields import BanditName
from belated.domain.settings import Settings
from belated.domain.validation import Input, parse
from belated.store import bandits, checkpoints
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
    warnings: list[str]


class BanditList(TypedDict):
    bandits: list[BanditRecord]


class Synced(TypedDict):
    model_version: int


@router.get("", response_model=BanditList)
async def list_bandits(request: Request) -> Response:
    """Every bandit, by name."""
    runtime = runtime_of(request)

    def records(db: Connection) -> list[BanditRecord]:
        saved = {key: each.model_version for key, each in checkpoints.latest(db).items()}
        return [
            _record(
                bandit, max(runtime.folder.progress(bandit.id).version, saved.get(bandit.id, 0))
            )
            for bandit in bandits.every(db)
        ]

    return respond({"bandits": await runtime.database.reading(records)})


@router.put(
    "/{name}", response_model=BanditDetails, openapi_extra=openapi.body(Settings, _EXAMPLES)
)
async def put_bandit(request: Request, name: Name) -> Response:
    """Creates a bandit, or replaces its settings. What is left out gets its default."""
    runtime = runtime_of(request)
    parse(_Path, {"name": name})
    settings = _settings(runtime, await read_json(request, runtime.config))
    return await _details(runtime, await runtime.directory.put(name, settings))


@router.patch(
    "/{name}",
    response_model=BanditDetails,
    openapi_extra=openapi.body(Settings, {"Explore more": {"min_exploration": 0.05}}),
)
async def patch_bandit(request: Request, name: Name) -> Response:
    """Changes the settings that are given. A model they invalidate is rebuilt from the log."""
    runtime = runtime_of(request)
    changes = await read_json(request, runtime.config)

    def amended(old: Settings) -> Settings:
        return _settings(
            runtime, old.model_dump() | changes if isinstance(changes, dict) else changes
        )

    return await _details(runtime, await runtime.directory.amend(name, amended))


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


def _settings(runtime: Runtime, body: Any) -> Settings:
    settings = parse(Settings, body)
    Examiner(runtime.config).read_arms(settings.arms or [])
    return settings


async def _details(runtime: Runtime, bandit: StoredBandit) -> Response:
    snapshot = await runtime.models.get(bandit.id, latest=True)
    provisional = snapshot.scorer is not None and snapshot.scorer.provisional
    remarks = {
        "provisional": provisional,
        "warnings": bandit.settings.warnings(snapshot.feature_count),
    }
    return respond({**_record(bandit, snapshot.version), **remarks})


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
