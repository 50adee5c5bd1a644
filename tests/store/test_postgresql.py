"""What PostgreSQL does that SQLite does not."""

import math
from contextlib import closing
from dataclasses import replace

import psycopg
import pytest
from sqlalchemy import select, text

from belated.domain.catalogs import CatalogEvent
from belated.store.catalog import catalogs, events
from belated.store.db.database import connect
from belated.store.db.tables import decisions
from belated.store.log import activations, early_reports, subjects
from tests import templates
from tests.store.helpers import count, decide, new_bandit, new_lease, proposal, reward

TABLES = {"decisions", "rewards", "subject_index", "catalog_events"}


@pytest.fixture
def url(postgres):
    return templates.copy_postgres(postgres)


@pytest.fixture
def database(tmp_path, url):
    with closing(connect(tmp_path, url)) as opened:
        yield opened


@pytest.mark.parametrize(
    "default", ["extra_float_digits = 0", "DateStyle = 'SQL, DMY'", "client_encoding = LATIN1"]
)
def test_values_come_back_as_they_were_whatever_the_servers_defaults(database, url, default):
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET {default}")
    bandit, time = new_bandit(database), 1_760_704_964.3310473
    assert new_lease(database, bandit)
    decide(database, proposal(bandit, "决定", time))
    with database.read() as connection:
        assert connection.execute(select(*decisions.c["id", "decided_at"])).one() == ("决定", time)
    reward(database, "决定", 0.1 + 0.2)
    assert reward(database, "决定", 0.1 + 0.2) == "duplicate"


def visit(database, *names):
    bandit = new_bandit(database)
    database.transact(lambda db: catalogs.create(db, "c", 1))
    for number, name in enumerate(names * 3):
        made = proposal(bandit, f"d{number}")
        made.decision.subject = name
        decide(database, made)
        reward(database, made.decision.id, 1, reward_id=name)
        with database.write() as connection:
            events.write(connection, "c", [CatalogEvent(subject=name, item="i")])
    with database.write() as connection:
        connection.execute(text("ANALYZE"))  # as autovacuum does
        return connection.scalar(text("SELECT key FROM subject_index ORDER BY id LIMIT 1"))


def tables_quoting(database, name, its_key):
    """An index on an expression has statistics of its own, which count as its table's."""
    query = text("""
        SELECT coalesce(its.tablename, it.tablename) FROM pg_stats it
        LEFT JOIN pg_indexes its ON its.indexname = it.tablename
        WHERE CAST(it AS text) ~ :pattern
    """)
    with database.read() as connection:
        return set(connection.scalars(query, {"pattern": f"{name}|{its_key}"}))


@pytest.mark.parametrize("others", [[], ["bob"]])
def test_the_planners_statistics_forget_an_erased_subject(database, others):
    key = visit(database, "alice", *others)
    assert tables_quoting(database, "alice", key) == TABLES
    subjects.erase(database, "alice")
    assert not tables_quoting(database, "alice", key)
    assert {count(database, text(table)) > 0 for table in TABLES} == {bool(others)}


def test_a_table_that_is_being_vacuumed_is_analyzed_later(database, url, monkeypatch):
    monkeypatch.setattr("belated.store.db.database._SHARE_OF_SCRUBS", math.inf)
    key = visit(database, "alice", "bob")
    with psycopg.connect(url) as vacuum:
        vacuum.execute("LOCK rewards IN SHARE UPDATE EXCLUSIVE MODE")
        subjects.erase(database, "alice")
        assert tables_quoting(database, "alice", key) == {"rewards"}
    database.finish_scrub()
    assert not tables_quoting(database, "alice", key)


def test_one_commit_activates_more_ids_than_a_statement_has_parameters(database):
    """A batch of events can, if it rewards the deferred decisions of many bandits."""
    ids, bandit = [f"d{n}" for n in range(2**16 + 1)], new_bandit(database)
    made = [proposal(bandit, each) for each in (ids[0], ids[-1])]
    decide(database, *(replace(p, decision=replace(p.decision, deferred=True)) for p in made))
    seen = [(each, 0) for each in ids]
    assert database.transact(lambda db: activations.activate(db, seen)) == {ids[0], ids[-1]}


def test_an_upgrade_has_no_time_limit(database, url):
    limits = "SELECT name, setting FROM pg_settings WHERE name ~ '^(statement|transaction)_timeout'"
    with psycopg.connect(url, autocommit=True) as admin:
        for name, _ in admin.execute(limits).fetchall():
            admin.execute(f"ALTER DATABASE {admin.info.dbname} SET {name} = '1min'")
    with database.upgrading() as connection:
        assert {setting for _, setting in connection.execute(text(limits))} == {"0"}


def test_an_early_report_that_commits_after_a_later_one_is_not_removed_unread(database):
    with database.write() as slow:
        early_reports.add(slow, "e", [("first", 1)])
        database.transact(lambda db: early_reports.add(db, "e", [("second", 2)]))
        read = database.transact(lambda db: early_reports.of_event(db, "e"))
    with database.write() as connection:
        early_reports.remove(connection, "e", read)
        assert list(early_reports.of_event(connection, "e").values()) == [[["first", 1]]]
