"""Upgrades of the tables and archives. They run at start-up, before anything else reads either."""

from pathlib import Path

import alembic.config
from alembic import command
from alembic.migration import MigrationContext
from alembic.util import CommandError

from belated.config import Config
from belated.domain.errors import Conflict
from belated.snapshots import open_transport
from belated.store.db.database import Database
from belated.store.db.migrations import archives
from belated.store.state.snapshots import namespace


def upgrade(database: Database, config: Config | None = None) -> None:
    """All or nothing. `config` says where the served snapshots are, if they are to be kept."""
    scripts = alembic.config.Config()
    scripts.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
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
