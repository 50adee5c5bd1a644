"""Lift takes a scan of the log, so for a long log the learner stores it and readers take that."""

from contextlib import suppress
from dataclasses import dataclass

from belated.analysis.lift.measure import Lift, control_share, measure
from belated.domain.errors import Unavailable
from belated.snapshots.archive import UnreadableArchive, pack, unpack
from belated.store.db.database import Database
from belated.store.reports import lifts
from belated.store.state.bandits import StoredBandit

_ROWS_OF_A_CHEAP_SCAN = 5_000


@dataclass
class _Stored:
    revision: int  # of the settings that it was measured under
    lift: Lift


def is_costly(bandit: StoredBandit) -> bool:
    # A replay's time is sought in its whole log.
    rows = bandit.head - (0 if bandit.settings.replay else bandit.control_since)
    return bool(control_share(bandit.settings)) and rows > _ROWS_OF_A_CHEAP_SCAN


def current(database: Database, bandit: StoredBandit) -> Lift:
    return at_hand(database, bandit) or renew(database, bandit)


def at_hand(database: Database, bandit: StoredBandit) -> Lift | None:
    """None if it would take a long scan."""
    with database.read() as connection:
        if not is_costly(bandit):
            return measure(connection, bandit)
        data = lifts.load(connection, bandit.id)
    with suppress(UnreadableArchive):
        if data and (stored := unpack(_Stored, data)).revision == bandit.revision:
            return stored.lift
    return None


def renew(database: Database, bandit: StoredBandit) -> Lift:
    with database.read() as connection:
        lift = measure(connection, bandit)
    if is_costly(bandit):
        with suppress(Unavailable), database.write() as connection:
            lifts.save(connection, bandit.id, pack(_Stored(bandit.revision, lift)))
    return lift
