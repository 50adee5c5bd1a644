"""Brings a summary up to date. The learner does so now and then, and each reader adds the rest."""

import time
from contextlib import suppress

from belated.analysis.summary import Summary
from belated.domain.errors import Unavailable
from belated.snapshots.archive import pack
from belated.store.db.database import Database
from belated.store.reports import summaries
from belated.store.state import damage
from belated.store.state.bandits import StoredBandit

_ROWS_A_STEP = 5_000
_ROWS_WORTH_SAVING = 1_000
_READERS_SECONDS = 2
_LEARNERS_SECONDS = 0.2


def current(database: Database, bandit: StoredBandit) -> Summary:
    """With a long stretch of the log uncounted, as far as it gets in a moment."""
    return _advance(database, bandit, _READERS_SECONDS)


def catch_up_a_step(database: Database, bandit: StoredBandit) -> bool:
    """Returns whether more is left."""
    return _advance(database, bandit, _LEARNERS_SECONDS).position < bandit.head


def is_worth_saving(bandit: StoredBandit, saved_position: int) -> bool:
    """Retention removes only what has been counted, so there every row matters."""
    enough = 1 if bandit.settings.retention_seconds else _ROWS_WORTH_SAVING
    return bandit.head - saved_position >= enough


def _advance(database: Database, bandit: StoredBandit, seconds: float) -> Summary:
    deadline = time.monotonic() + seconds
    with database.read() as connection:
        data = summaries.load(connection, bandit.id)
        stored = damage.unpack_or_set_aside(database, bandit.id, "summary", Summary, data)
        summary = stored or Summary()
        saved_position, summary.complete_through = summary.position, bandit.complete_through
        while summary.position < bandit.head:
            span = bandit.id, summary.position, min(summary.position + _ROWS_A_STEP, bandit.head)
            rows = (
                summaries.decision_rows(connection, *span),
                summaries.reward_rows(connection, *span),
            )
            summary.add(*rows, bandit.settings.replay)
            summary.position = span[-1]
            if time.monotonic() > deadline:
                break
    if is_worth_saving(bandit, saved_position):
        with suppress(Unavailable), database.write() as connection:
            summaries.save(connection, bandit.id, summary.position, pack(summary))
    return summary
