"""What a rebuild makes of stored rewards, while new ones arrive and others wait for the lock."""

from contextlib import contextmanager
from unittest.mock import Mock

import pytest

from belated.domain.errors import Unavailable
from belated.domain.events import Rewarded
from belated.domain.rewards import SlotRewards
from belated.domain.settings import Settings
from belated.learning.learner import Learner
from belated.store.log import events, recount
from belated.store.log.left_out import PeriodFilter
from belated.store.state import bandits
from tests.store.helpers import current, decide, new_bandit, new_learner, proposal, reward


def set_window(database, seconds):
    settings = Settings(replay=True, reward_window_seconds=seconds)
    return database.transact(lambda db: bandits.change(db, bandits.get(db, "b"), settings))


def totals(database):
    with database.read() as connection:
        return list(
            connection.exec_driver_sql("SELECT total FROM rewards ORDER BY position").scalars()
        )


def before_the_next_write(database, monkeypatch, job):
    write = database.write

    @contextmanager
    def delayed(**options):
        monkeypatch.setattr(database, "write", write)
        job()
        with write(**options) as connection:
            yield connection

    monkeypatch.setattr(database, "write", delayed)


@pytest.fixture
def widened(database):
    """Its one decision has three rewards of 1 that were late, and now fit the window."""
    decide(database, proposal(new_bandit(database, replay=True, reward_window_seconds=10), "d"))
    for reward_id in "abc":
        assert reward(database, "d", 1, reward_id=reward_id, timestamp=20) == "late"
    return set_window(database, 100)


@pytest.fixture
def added(monkeypatch):
    """Each reward that is added to a total."""
    found, add = [], SlotRewards.add
    monkeypatch.setattr(SlotRewards, "add", lambda slot, new: found.append(new) or add(slot, new))
    return found


def test_a_recount_adds_up_before_it_takes_the_lock(database, widened, added, monkeypatch):
    before_the_next_write(database, monkeypatch, added.clear)
    recount.recount_a_step(database, widened, 0)
    assert (added, totals(database)) == ([], [1, 2, 3])


def test_a_recount_that_changes_nothing_takes_no_lock(database, widened, monkeypatch):
    recount.recount_a_step(database, widened, 0)
    assert reward(database, "d", 0, reward_id="a", timestamp=500) == "recorded"
    before_the_next_write(database, monkeypatch, pytest.fail)
    recount.recount_a_step(database, current(database), 0)


def test_a_reward_that_arrives_during_a_recount_is_counted(database, widened, monkeypatch):
    before_the_next_write(
        database, monkeypatch, lambda: reward(database, "d", 10, reward_id="new", timestamp=30)
    )
    recount.recount_a_step(database, widened, 0)
    assert (totals(database), current(database).rewarded_decisions) == ([1, 2, 3, 13], 1)


def test_two_learners_that_recount_at_once_count_a_decision_once(database, widened, monkeypatch):
    before_the_next_write(
        database, monkeypatch, lambda: recount.recount_a_step(database, widened, 0)
    )
    recount.recount_a_step(database, widened, 0)
    assert (totals(database), current(database).rewarded_decisions) == ([1, 2, 3], 1)


def test_a_recount_by_a_window_that_has_changed_writes_nothing(database, widened, monkeypatch):
    before_the_next_write(database, monkeypatch, lambda: set_window(database, 10))
    recount.recount_a_step(database, widened, 0)
    assert totals(database) == [None] * 3


def test_leaving_out_a_period_adds_up_a_decision_once_in_any_number_of_turns(database, added):
    decide(database, proposal(new_bandit(database, replay=True, missing_reward=None), "d"))
    for second in range(1, 11):
        reward(database, "d", 1, reward_id=f"{second}", timestamp=second)
    bandit, kept = current(database), []
    added.clear()
    periods = PeriodFilter(bandit.id, bandit.settings, [[1, 3]])
    for after in range(bandit.head):
        with database.read() as connection:
            for position, its_events in list(events.read(connection, bandit, after, after + 1)):
                kept += [periods.apply(connection, position, each) for each in its_events]
    assert [each.total for each in kept if isinstance(each, Rewarded)] == list(range(1, 9))
    assert len(added) == 8


def test_an_outage_while_leaving_out_a_period_loses_no_reward(database, tmp_path, monkeypatch):
    bandit = new_bandit(database, replay=True, policy="lin-ts", missing_reward=None)
    decide(database, proposal(bandit, "d"))
    for second in (2, 4):
        reward(database, "d", 1, reward_id=f"{second}", timestamp=second)
    database.transact(lambda db: bandits.set_columns(db, bandit, left_out="[[1, 3]]"))
    learner, observed = new_learner(database, bandit, tmp_path), []
    monkeypatch.setattr(Learner, "observe", lambda _, event: observed.append(event))
    with monkeypatch.context() as outage:
        outage.setattr(PeriodFilter, "_add_up_slot_of", Mock(side_effect=Unavailable))
        with pytest.raises(Unavailable):
            learner.advance(current(database))
    learner.advance(current(database))
    assert [each.total for each in observed if isinstance(each, Rewarded)] == [1]
