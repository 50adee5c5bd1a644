"""The findings of all bandits at once. Learners store those that take a look at the log."""

import time
from collections.abc import Callable
from contextlib import suppress

import structlog
from pydantic import BaseModel, ValidationError
from typing_extensions import TypedDict

from belated.analysis.findings import checks
from belated.analysis.findings.observations import Finding
from belated.config import Config
from belated.domain.errors import Unavailable
from belated.store.db.database import Database
from belated.store.reports import findings
from belated.store.state import bandits
from belated.store.state.bandits import StoredBandit

log = structlog.get_logger(__name__)

_LEARNERS_SHARE_OF_TIME = 0.05
_IDLE_SECONDS = 600  # Findings also change as time passes, with no new row in the log.


class BanditFindings(TypedDict):
    name: str
    checked_at: float | None
    findings: list[Finding]


class _Checked(BaseModel):
    revision: int  # of the settings
    head: int
    time: float
    findings: list[Finding]


def current(
    database: Database, every: list[StoredBandit], config: Config, seconds: float = 0
) -> list[BanditFindings]:
    """It first spends about `seconds` on renewing those that are out of date."""
    checked = _renewed(database, every, seconds)
    of_learning = checks.of_learning(database, every, config)
    return [
        {
            "name": bandit.name,
            "checked_at": own.time if (own := checked.get(bandit.id)) else None,
            "findings": of_learning[bandit.id] + (own.findings if own else []),
        }
        for bandit in every
    ]


def renew_findings(database: Database, is_mine: Callable[[int], bool], pause: float) -> None:
    """For a learner, which calls it after each `pause`."""
    with suppress(Unavailable):
        with database.read() as connection:
            mine = [bandit for bandit in bandits.every(connection) if is_mine(bandit.id)]
        _renewed(database, mine, _LEARNERS_SHARE_OF_TIME * pause)


def _renewed(database: Database, every: list[StoredBandit], seconds: float) -> dict[int, _Checked]:
    """Those that have waited longest go first, and among them the busiest."""
    checked, renewed = _load(database, every), []

    def is_due(bandit: StoredBandit) -> bool:
        own = checked.get(bandit.id)
        return not own or own.head != bandit.head or abs(time.time() - own.time) > _IDLE_SECONDS

    def turn(bandit: StoredBandit) -> tuple[float, int]:
        return checked[bandit.id].time if bandit.id in checked else 0, -bandit.decisions

    deadline = time.monotonic() + seconds
    for bandit in sorted(filter(is_due, every), key=turn):
        if time.monotonic() >= deadline:
            break
        try:
            found = checks.of_log(database, bandit)
        except Unavailable:
            raise
        except Exception:  # It would be first in line for ever, and keep all the others waiting.
            log.exception("findings_failed", bandit=bandit.name)
            continue
        checked[bandit.id] = _Checked(
            revision=bandit.revision, head=bandit.head, time=time.time(), findings=found
        )
        renewed.append(bandit.id)
    if renewed:
        with suppress(Unavailable), database.write() as connection:
            for bandit_id in sorted(renewed):  # so that two writers never wait for each other
                findings.save(connection, bandit_id, checked[bandit_id].model_dump_json())
    return checked


def _load(database: Database, every: list[StoredBandit]) -> dict[int, _Checked]:
    """Only those that were found under the present settings."""
    with database.read() as connection:
        documents = findings.load_all(connection)
    checked = {}
    for bandit in every:
        with suppress(ValidationError):  # There is none yet, or it is damaged and is found again.
            own = _Checked.model_validate_json(documents.get(bandit.id) or "")
            if own.revision == bandit.revision:
                checked[bandit.id] = own
    return checked
