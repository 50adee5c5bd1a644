"""The work under the write lock does not grow with a caller's history. It is counted, not timed."""

import sqlite3
import time
from dataclasses import replace

import numpy as np
import pytest

from belated.domain.requests import RewardBatch, RewardRequest
from belated.store.db import tables
from belated.store.db.prepared import select_for_each
from belated.store.log import activations, decisions, retention, rewards, subjects
from tests.service import InProcessService
from tests.store.helpers import count, decide, new_bandit, proposal

ROWS_AND_BLOCKS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_blocks_fetched(oid))
    FROM pg_class WHERE relnamespace = 'public'::regnamespace
"""


def for_subject(bandit, decision_id, age=0, arm="a", **fields):
    new = proposal(bandit, decision_id, time.time() - age, arm)
    new.decision = replace(new.decision, subject="busy", **fields)
    return new


def send(connection, *reports):
    batch = RewardBatch(bandit="b", rewards=[RewardRequest(**each) for each in reports])
    return [each.status for each in rewards.append(connection, [batch])[0]]


def work(database, job):
    """What PostgreSQL reads, or the instructions of SQLite's virtual machine."""
    steps = []
    with database.write() as connection:
        if not database.is_embedded:
            before = connection.exec_driver_sql(ROWS_AND_BLOCKS_READ).scalar()
            job(connection)
            return int(connection.exec_driver_sql(ROWS_AND_BLOCKS_READ).scalar() - before)
        driver = connection.connection.driver_connection
        driver.set_progress_handler(lambda: steps.append(1), 10)
        job(connection)
        driver.set_progress_handler(None, 0)
    return len(steps)


def test_ten_times_the_history_costs_the_same(database):
    bandit = new_bandit(database, sticky_seconds=1e6)
    plain = replace(bandit, settings=bandit.settings.model_copy(update={"sticky_seconds": None}))
    decide(database, for_subject(bandit, "first", age=1e5, arm="rare"))

    def costs(tag, history):
        ids = [f"{tag}{n}" for n in range(history)]
        # Each offers an arm of its own, so none sticks.
        decide(database, *(for_subject(plain, i, 1e4 - n, arm=i) for n, i in enumerate(ids)))
        reports = [{"decision_id": "first", "reward_id": i, "reward": 1} for i in ids]
        reports += [{"decision_id": "first", "reward": n} for n in range(history)]
        reports += [{"decision_id": i, "reward_id": "click", "reward": 1} for i in ids]
        database.transact(lambda db: send(db, *reports))
        database.transact(lambda db: db.exec_driver_sql("ANALYZE"))
        jobs = {
            "by subject": {"subject": "busy", "reward_id": f"new {tag}"},
            "for an arm shown long ago": {"subject": "busy", "arm": "rare"},
            "for an arm never shown": {"subject": "busy", "arm": "absent"},
            "with a common id": {"subject": "busy", "reward_id": "click", "arm": ids[-1]},
            "beside many ids": {"decision_id": "first", "reward_id": f"one more {tag}"},
            "after many corrections": {"decision_id": "first"},
        }
        found = {
            name: work(database, lambda db, job=job: send(db, {**job, "reward": -2}))
            for name, job in jobs.items()
        }
        by_subject = [{"subject": "busy", "reward_id": f"{tag}-{n}"} for n in range(100)]
        for name, targets in {
            "a batch by subject": by_subject,
            "a batch by id": [{"decision_id": i, "reward_id": "click"} for i in ids[:100]],
        }.items():
            batch = [each | {"reward": 3} for each in targets]
            found[name] = work(database, lambda db, batch=batch: send(db, *batch))
        sticky = for_subject(bandit, f"sticky {tag}", arm=f"new {tag}")
        return found | {"sticky": work(database, lambda db: decisions.append(db, [sticky]))}

    usual, tenfold = costs("x", 300), costs("y", 2700)
    assert {name: cost for name, cost in tenfold.items() if cost > 1.5 * usual[name]} == {}


def test_a_total_stays_exact_though_only_a_few_of_its_rewards_are_read(database):
    decide(database, proposal(new_bandit(database), "d", time.time()))
    for reward_id, value in [("a", 0.1), ("typo", 1e15), ("b", 0.2), ("typo", 0), ("a", 0)]:
        report = {"decision_id": "d", "reward_id": reward_id, "reward": value}
        database.transact(lambda db, report=report: send(db, report))
    with database.read() as connection:
        totals = connection.exec_driver_sql("SELECT total FROM rewards ORDER BY position").all()
    assert [total for [total] in totals[3:]] == [0.1 + 0.2, 0.2]


def test_erasure_removes_the_subjects_entries_from_the_index(database):
    decide(database, for_subject(new_bandit(database), "d"))
    database.transact(lambda db: send(db, {"subject": "busy", "reward_id": "r", "reward": 1}))
    assert count(database, tables.subject_index) == 3
    subjects.erase(database, "busy")
    assert count(database, tables.subject_index) == 0


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_the_settings_arms_are_not_copied_into_the_row(database, tmp_path):
    with InProcessService(tmp_path, no_learner=True) as service:
        service.put("b", arms=[{"id": arm, "features": {"v": [0.5] * 1000}} for arm in "ab"])
        service.decide("b", arms=None)
        service.decide("b", arms=["b"])
    with database.read() as connection:
        assert connection.exec_driver_sql("SELECT arms FROM decisions").all() == [
            ("[]",),
            ('["b"]',),
        ]


def test_erasure_costs_the_same_however_many_others_were_activated(database):
    bandit = new_bandit(database)

    def cost(tag, history):
        others = [proposal(bandit, f"{tag}{n}") for n in range(history)]
        made = [replace(new, decision=replace(new.decision, deferred=True)) for new in others]
        decide(database, *made, for_subject(bandit, tag, deferred=True))
        ids = [tag, *(new.decision.id for new in made)]
        database.transact(lambda db: activations.activate(db, [(each, 0) for each in ids]))
        database.transact(lambda db: db.exec_driver_sql("ANALYZE"))
        return work(database, lambda db: subjects.erase_a_step(db, bandit.id, "busy"))

    assert cost("x", 300) * 1.5 > cost("y", 2700)
    assert count(database, tables.decisions) == 3000


@pytest.mark.parametrize("by", ["erasure", "retention"])
def test_a_decision_with_many_rewards_is_removed_in_steps(database, monkeypatch, by):
    monkeypatch.setattr("belated.store.log.removal._ROWS_A_STEP", 10)
    bandit = new_bandit(database, reward_window_seconds=60, retention_seconds=60)
    decide(database, for_subject(bandit, "d"))
    reports = [{"decision_id": "d", "reward_id": f"{n}", "reward": 1} for n in range(25)]
    with database.write() as connection:
        send(connection, *reports)
        connection.exec_driver_sql("UPDATE leases SET saved_position = 100")
        connection.exec_driver_sql("UPDATE summaries SET position = 100")
    step = {
        "erasure": lambda db: subjects.erase_a_step(db, bandit.id, "busy"),
        "retention": lambda db: retention.remove_a_step(db, bandit.id, time.time() + 100),
    }[by]
    left = [(25, 27, 1)]
    while database.transact(step):
        its_tables = tables.rewards, tables.subject_index, tables.decisions
        left.append(tuple(count(database, table) for table in its_tables))
    assert left[-1] == (0, 0, 0)
    assert -np.diff(left, axis=0).min() == 10


def test_lookups_may_have_more_values_than_a_statement(database):
    """That is 65,535 on PostgreSQL, and 32,766 on SQLite as most systems build it."""
    rows = [(n,) * 7 for n in range(10_000)]
    with database.read() as connection:
        if database.is_embedded:
            driver = connection.connection.driver_connection
            driver.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 32_766)
        assert sorted(select_for_each(connection, "abcdefg", rows, "SELECT * FROM wanted")) == rows


def test_corrections_are_right_when_their_lookups_take_several_statements(database, monkeypatch):
    monkeypatch.setattr("belated.store.db.prepared._MAX_PARAMETERS", 8)
    decide(database, for_subject(new_bandit(database), "d"))
    for value in (1, 2):
        reports = [{"subject": "busy", "reward_id": each, "reward": value} for each in "abc"]
        database.transact(lambda db, reports=reports: send(db, *reports))
    with database.read() as connection:
        totals = connection.exec_driver_sql("SELECT total FROM rewards ORDER BY position").scalars()
        assert list(totals) == [1, 2, 3, 4, 5, 6]
