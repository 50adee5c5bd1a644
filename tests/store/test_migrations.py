import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from belated import BelatedError
from belated.store import migrations
from belated.store.tables import metadata


def test_the_migrations_arrive_at_the_schema(database):
    migrations.upgrade(database)  # a second time changes nothing
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, metadata) == []


def test_ids_are_never_used_again(database):
    with database.read() as connection:
        for table in ("bandits", "checkpoints"):
            query = "SELECT sql FROM sqlite_master WHERE name = ?"
            assert "AUTOINCREMENT" in connection.exec_driver_sql(query, (table,)).scalar()


def test_data_from_a_newer_version_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'future'")
    with pytest.raises(BelatedError, match="newer"):
        migrations.upgrade(database)


def test_every_commit_is_synced_to_disk(database):
    with database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
