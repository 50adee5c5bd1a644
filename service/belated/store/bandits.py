"""Bandits: their settings, their counters and the head of each one's log."""

import secrets
import time
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, func, insert, select, update

from belated.domain.errors import NotFound
from belated.domain.limits import enforce
from belated.domain.settings import Settings
from belated.domain.validation import echo
from belated.store.tables import bandits, marks


@dataclass(frozen=True)
class StoredBandit:
    id: int
    name: str
    created_at: float
    settings: Settings
    head: int
    model_since: int
    decisions: int
    rewarded_decisions: int


_LIVE = select(bandits).where(~bandits.c.deleted)
_BY_NAME = _LIVE.where(bandits.c.name == bindparam("name"))
_BY_ID = _LIVE.where(bandits.c.id == bindparam("id"))
_HEADS = _LIVE.with_only_columns(bandits.c.id, bandits.c.head)
_ADVANCE = (
    update(bandits)
    .where(bandits.c.id == bindparam("bandit_id"), ~bandits.c.deleted)
    .values(
        head=bandits.c.head + bindparam("rows"),
        decisions=bandits.c.decisions + bindparam("decided"),
        rewarded_decisions=bandits.c.rewarded_decisions + bindparam("rewarded"),
    )
    .returning(bandits.c.head, bandits.c.decisions)
)


def find(connection: Connection, name: str) -> StoredBandit | None:
    row = connection.execute(_BY_NAME, {"name": name}).first()
    return _bandit(row) if row else None


def find_by_id(connection: Connection, bandit_id: int) -> StoredBandit | None:
    row = connection.execute(_BY_ID, {"id": bandit_id}).first()
    return _bandit(row) if row else None


def get(connection: Connection, name: str) -> StoredBandit:
    if bandit := find(connection, name):
        return bandit
    raise missing(name)


def missing(name: str) -> NotFound:
    return NotFound(f"bandit: none is named '{echo(name)}'. Create it with PUT /bandits/{{name}}")


def every(connection: Connection) -> list[StoredBandit]:
    return [_bandit(row) for row in connection.execute(_LIVE.order_by(bandits.c.name))]


def heads(connection: Connection) -> dict[int, int]:
    return {row.id: row.head for row in connection.execute(_HEADS)}


def create(connection: Connection, name: str, settings: Settings, most: int) -> StoredBandit:
    count = connection.execute(_LIVE.with_only_columns(func.count(bandits.c.id))).scalar_one()
    enforce(most, count + 1, "bandit", "bandits")
    # Positions are model versions too, so they go on from those of a deleted namesake.
    head = connection.scalar(select(func.max(bandits.c.head)).where(bandits.c.name == name))
    document = settings.seeded(secrets.randbits(32)).model_dump_json()
    row = {"name": name, "created_at": time.time(), "settings": document, "head": head or 0}
    bandit_id = connection.execute(insert(bandits).returning(bandits.c.id), row).scalar_one()
    mark(connection, bandit_id, "settings", document)
    return get(connection, name)


def change(connection: Connection, bandit: StoredBandit, settings: Settings) -> StoredBandit:
    settings = settings.seeded(bandit.settings.seed)
    document = settings.model_dump_json()
    position = mark(connection, bandit.id, "settings", document)
    since = bandit.model_since if settings.learns_like(bandit.settings) else position
    this = update(bandits).where(bandits.c.id == bandit.id)
    connection.execute(this.values(settings=document, model_since=since))
    return get(connection, bandit.name)


def mark(
    connection: Connection,
    bandit_id: int,
    kind: Literal["settings", "sync", "takeover"],
    detail: str | None = None,
) -> int:
    """Appends a mark to the bandit's log, and returns its position."""
    position = advance(connection, bandit_id, rows=1)[0] + 1
    row = {"kind": kind, "time": time.time(), "detail": detail}
    connection.execute(insert(marks), {"bandit_id": bandit_id, "position": position, **row})
    return position


def advance(
    connection: Connection, bandit_id: int, rows: int, decided: int = 0, rewarded: int = 0
) -> tuple[int, int]:
    """Makes room in the log. Returns the last position and decision number before that room."""
    counts = {"bandit_id": bandit_id, "rows": rows, "decided": decided, "rewarded": rewarded}
    after = connection.execute(_ADVANCE, counts).first()
    if after is None:
        raise NotFound("bandit: it was deleted during this request")
    return after.head - rows, after.decisions - decided


@lru_cache(maxsize=256)
def _read_settings(document: str) -> Settings:
    return Settings.model_validate_json(document)


def _bandit(row: Row[Any]) -> StoredBandit:
    fields: dict[str, Any] = row._asdict() | {"settings": _read_settings(row.settings)}
    del fields["deleted"]
    return StoredBandit(**fields)
