"""The store for several hosts."""

from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import Connection, create_engine, event, func, make_url, select

from belated.domain.errors import Conflict

_ADVISORY_LOCK = int.from_bytes(b"belated")
_CONNECTION = {"connect_timeout": "5", "tcp_user_timeout": "10000", "application_name": "belated"}
_SESSION = """
    SET lock_timeout = '8s';
    -- A process that freezes in a transaction must not keep a bandit's row locked.
    SET idle_in_transaction_session_timeout = '5s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""


class Postgresql:
    def __init__(self, url: str) -> None:
        given = make_url(url)
        self.engine = create_engine(
            given.set(drivername="postgresql+psycopg", query=_CONNECTION | dict(given.query)),
            isolation_level="READ COMMITTED",
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", _configure, insert=True)

    def transaction(self) -> AbstractContextManager[Connection]:
        return self.engine.begin()

    def exclude_others(self, connection: Connection) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))

    def size(self, connection: Connection) -> int:
        return connection.exec_driver_sql(
            "SELECT pg_database_size(current_database())"
        ).scalar_one()

    def scrub(self, thorough: bool) -> bool:
        """The planner's statistics quote rows. Dead rows are left to autovacuum."""
        if thorough:
            with self.transaction() as connection:
                connection.exec_driver_sql("ANALYZE (SKIP_LOCKED) decisions, rewards")
        return True

    def let_others_write(self) -> None:
        """Waiting writers are queued, so they need no help."""

    def close(self) -> None:
        self.engine.dispose()


def _configure(connection: Any, _: object) -> None:
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise Conflict(f"the database has the encoding {encoding}. Create it with ENCODING 'UTF8'")
    connection.execute(_SESSION)
    connection.commit()
