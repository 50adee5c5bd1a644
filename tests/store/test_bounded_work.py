"""The work under the write lock does not grow with a caller's history. It is counted, not timed."""

import time
from dataclasses import replace

import pytest

from belated.domain.requests import RewardBatch, RewardRequest
from belated.store.db import tables
from belated.store.log import decisions, rewards, subjects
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
