"""The service that one would write around Vowpal Wabbit, with and without a durable log."""

import asyncio
import os
import secrets
import sqlite3
from typing import Any

import numpy as np
import orjson
import vowpalwabbit
from fastapi import FastAPI
from pydantic import BaseModel

from belated.exploration.draws import pick


class Offer(BaseModel):
    id: str
    features: dict[str, Any]


class Visit(BaseModel):
    context: dict[str, Any]
    arms: list[Offer]


class Journal:
    """All that arrives in one turn of the event loop shares a commit."""

    def __init__(self, path: str) -> None:
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._database.execute("PRAGMA journal_mode = WAL")
        self._database.execute("PRAGMA synchronous = FULL")
        self._database.execute("CREATE TABLE decisions (id TEXT PRIMARY KEY, visit, chances, arm)")
        self._rows: list[tuple[object, ...]] = []
        self._flushed = asyncio.Event()

    async def write(self, *row: object) -> None:
        self._rows.append(row)
        if len(self._rows) == 1:
            asyncio.get_running_loop().call_soon(self._flush)
        await self._flushed.wait()

    def _flush(self) -> None:
        with self._database:
            self._database.executemany("INSERT INTO decisions VALUES (?, ?, ?, ?)", self._rows)
        self._flushed.set()
        self._rows, self._flushed = [], asyncio.Event()


def create_app() -> FastAPI:
    """It logs to the file `$JOURNAL`, if that is set."""
    app, rng = FastAPI(), np.random.default_rng(0)
    workspace = vowpalwabbit.Workspace(cb_explore_adf=True, squarecb=True, q="UA", quiet=True)
    journal = Journal(os.environ["JOURNAL"]) if "JOURNAL" in os.environ else None

    @app.get("/readyz")
    async def ready() -> bool:
        return True

    @app.post("/decide")
    async def decide(visit: Visit) -> dict[str, Any]:
        lines = [f"|A {arm.id} {_terms(arm.features)}" for arm in visit.arms]
        probabilities = workspace.predict([f"shared |U {_terms(visit.context)}", *lines])
        decision_id, arm = secrets.token_hex(16), visit.arms[pick(probabilities, rng.random())].id
        if journal:
            await journal.write(
                decision_id, visit.model_dump_json(), orjson.dumps(probabilities), arm
            )
        ranking = [
            {"arm": a.id, "probability": p} for a, p in zip(visit.arms, probabilities, strict=True)
        ]
        return {"decision_id": decision_id, "arm": arm, "ranking": ranking}

    return app


def _terms(features: dict[str, Any]) -> str:
    return " ".join(f"{key}{'=' if type(x) is str else ':'}{x}" for key, x in features.items())
