"""Alembic migrations. They run at start-up, before anything else opens the database."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from belated.domain.errors import Conflict
from belated.store.db.database import Database


def upgrade(database: Database) -> None:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with database.write(alone=True) as connection:
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise Conflict(f"the data was written by a newer belated ({error})") from error
