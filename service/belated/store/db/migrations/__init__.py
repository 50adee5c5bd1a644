"""Upgrades of the tables and archives. They run at start-up, before anything else reads either."""

import time
from pathlib import Path

import alembic.config
from alembic import command
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError

from belated.config import Config
from belated.domain.errors import Conflict
from belated.snapshots import open_transport
from belated.store.db.database import Database
from belated.store.db.migrations import archives
from belated.store.state import learners
from belated.store.state.snapshots import namespace

_POLL_SECONDS = 0.2


def upgrade(database: Database, config: Config | None = None) -> None:
    """All or nothing. `config` says where the served snapshots are, if they are to be kept."""
    scripts = alembic.config.Config()
    scripts.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    if config:
        _, *older = ScriptDirectory.from_config(scripts).walk_revisions()
        _refuse_if_in_use(database, {each.revision for each in older}, config.lease_seconds)
    with database.upgrading() as connection:
        scripts.attributes["connection"] = connection
        revision = MigrationContext.configure(connection).get_current_revision
        before = revision()
        try:
            command.upgrade(scripts, "head")
        except CommandError as error:
            raise Conflict(f"the data was written by a newer belated ({error})") from error
        if before and before != revision():
            transport = open_transport(config, lambda: namespace(connection)) if config else None
            archives.upgrade_all(connection, transport)


def _refuse_if_in_use(database: Database, older: set[str], lease_seconds: float) -> None:
    """An upgrade would break a running older version. A killed learner's heartbeat stands still."""
    first, deadline = None, time.monotonic() + lease_seconds / 2
    while time.monotonic() < deadline:
        with database.read() as connection:
            is_older = MigrationContext.configure(connection).get_current_revision() in older
            if not (is_older and learners.count_alive(connection, lease_seconds)):
                return
            beats = learners.heartbeats(connection)
        if beats != (first := first or beats):
            raise Conflict(
                "an older belated is running on this data, and could not read it once upgraded. "
                "Stop it first, or use its version of this command"
            )
        time.sleep(_POLL_SECONDS)
