"""Brings a summary up to date. The learner does so now and then, and each reader adds the rest."""

import time
from contextlib import suppress

from sqlalchemy import Connection

from belated.analysis.summary import Summary
from belated.domain.errors import Unavailable
from belated.snapshots.archive import pack
from belated.store.db.database import Database
from belated.store.reports import outcomes, summaries
from belated.store.reports.left_out import Reach, in_reach, reach_of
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
        is_corrected, is_sound = False, True
        while recount := summaries.next_recount(connection, bandit.id, summary.recounted):
            summary.recount(recount.before, recount.after)
            summary.recounted, is_corrected = recount.position, True
            if time.monotonic() > deadline:
                break
        else:
            summary.recounted = max(summary.recounted, bandit.head)
            if summary.left_out != (reach := reach_of(bandit)):
                _leave_out(connection, bandit.id, summary, reach)
                is_corrected = True
            _read(connection, bandit, summary, deadline)
            # Rows that were read after a newer recount would be corrected for it a second time.
            is_sound = not summaries.next_recount(connection, bandit.id, summary.recounted)
    if is_sound and (is_corrected or is_worth_saving(bandit, saved_position)):
        with suppress(Unavailable), database.write() as connection:
            summaries.save(connection, bandit.id, summary.position, pack(summary))
    return summary


def _read(connection: Connection, bandit: StoredBandit, summary: Summary, deadline: float) -> None:
    while summary.position < bandit.head:
        until = min(summary.position + _ROWS_A_STEP, bandit.head)
        span = connection, bandit.id, summary.position, until
        summary.add(
            summaries.shown_rows(*span), summaries.reward_rows(*span), bandit.settings.replay
        )
        summary.position = until
        if time.monotonic() > deadline:
            return


def _leave_out(connection: Connection, bandit_id: int, summary: Summary, reach: Reach) -> None:
    """Counting afresh would lose the rows that have expired, so it corrects the counts instead."""
    first = outcomes.first_position(connection, bandit_id) or summary.position
    for these, but, sign in ((summary.left_out, reach, 1), (reach, summary.left_out, -1)):
        only = in_reach(these) & ~in_reach(but)
        for after in range(first - 1, summary.position, _ROWS_A_STEP) if these else ():
            span = connection, bandit_id, after, min(after + _ROWS_A_STEP, summary.position), only
            summary.count(summaries.shown_rows(*span), summaries.reward_rows(*span), sign)
    summary.timeline.drop_empty()
    summary.left_out = reach
