import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import update

from belated.domain.errors import Damaged
from belated.domain.events import Decided, Rewarded
from belated.domain.settings import Settings
from belated.store.db import tables
from belated.store.log import activations, decisions, events, retention
from belated.store.log.decisions import Outdated
from belated.store.reports import summaries
from belated.store.state import bandits, deletion, leases
from belated.store.state.operations import Rebuild, rebuild
from tests.store.helpers import count, current, decide, new_bandit, new_lease, proposal, reward


def read(database, name="b"):
    bandit = current(database, name)
    with database.read() as connection:
        entries = events.read(connection, bandit, 0, bandit.head)
        return {position: found and found[0] for position, found in entries if found != []}


def test_writers_that_race_agree_on_one_winner_and_leave_no_gaps(database):
    both, now = [new_bandit(database, name) for name in "bc"], time.time()

    def write(racer):
        mine = [proposal(both[(racer + n) % 2], f"d{n}", now, arm=f"r{racer}") for n in range(40)]
        holders = [
            each
            for pair in zip(mine[::2], mine[1::2], strict=True)
            for each in decide(database, *pair)
        ]
        return [holder.arm for holder in holders], [reward(database, f"d{n}", 1) for n in range(40)]

    with ThreadPoolExecutor(4) as pool:
        arms, statuses = zip(*pool.map(write, range(4)), strict=True)
    assert all(each == arms[0] for each in arms)
    assert all(
        sorted(four) == [*["duplicate"] * 3, "recorded"] for four in zip(*statuses, strict=True)
    )
    for name in "bc":
        log, bandit = read(database, name), current(database, name)
        assert list(log) == list(range(2, bandit.head + 1))
        numbers = [event.number for event in log.values() if isinstance(event, Decided)]
        assert numbers == list(range(1, bandit.rewarded_decisions + 1))


def test_a_decision_made_under_old_settings_is_not_logged(database):
    old = new_bandit(database)
    new = database.transact(lambda db: bandits.change(db, old, Settings(min_exploration=0.5)))
    refused, logged = decide(database, proposal(old, "stale"), proposal(new, "fresh"))
    assert isinstance(refused, Outdated)
    assert (logged.id, current(database).decisions) == ("fresh", 1)


@pytest.mark.parametrize(
    "damage",
    [
        {"context": "{"},
        {"context": "[]"},
        {"arms": '["other"]'},
        {"arms": "[7]"},
        {"decided_at": 1e999},
    ],
    ids=str,
)
def test_a_damaged_decision_spoils_no_other(database, damage):
    bandit, now = new_bandit(database), time.time()
    decide(database, proposal(bandit, "bad", now), proposal(bandit, "good", now))
    assert [reward(database, each, 1) for each in ("bad", "good")] == ["recorded"] * 2
    with database.write() as connection:
        connection.execute(update(tables.decisions).filter_by(id="bad").values(damage))
        assert isinstance(decisions.find(connection, "bad"), Damaged)
    assert {at: type(event) for at, event in read(database).items()} == {
        2: type(None),
        3: Decided,
        5: Rewarded,
    }
    retried, new = decide(database, proposal(bandit, "bad"), proposal(bandit, "new"))
    assert (type(retried), new.id) == (Damaged, "new")


def test_retention_removes_only_what_is_old_and_checkpointed(database):
    now = time.time()
    bandit = new_bandit(database, reward_window_seconds=1000, retention_seconds=1000)
    ages = {"from the future": -9999, "old": 1001, "young": 999, "unsaved": 5000}
    for name, age in ages.items():
        decide(database, proposal(bandit, name, now - age))
        reward(database, name, 1)
    lease = new_lease(database, bandit)
    database.transact(lambda db: leases.hold(db, lease, saved_position=7))
    database.transact(lambda db: summaries.save(db, bandit.id, 9, b""))

    with database.write() as connection:
        assert retention.remove_a_step(connection, bandit.id, now)
        assert not retention.remove_a_step(connection, bandit.id, now)
        assert [name for name in ages if not decisions.find(connection, name)] == ["old"]
    assert count(database, tables.rewards) == 3


@pytest.mark.parametrize("behind", ["checkpoint", "summary"])
@pytest.mark.parametrize("row", ["reward", "activation", "rebuild"])
def test_retention_waits_until_all_of_a_decision_has_been_read(database, row, behind):
    """As when the learner has been down, and rewards came at the end of their window."""
    now = time.time()
    bandit = new_bandit(database, reward_window_seconds=1000, retention_seconds=1000)
    new = proposal(bandit, "d", now - 900)
    new.decision = replace(new.decision, deferred=row == "activation")
    decide(database, new)
    before = current(database).head
    {
        "reward": lambda: reward(database, "d", 1),
        "activation": lambda: database.transact(lambda db: activations.activate(db, [("d", now)])),
        "rebuild": lambda: database.transact(lambda db: rebuild(db, "b", Rebuild())),
    }[row]()

    def removes(checkpoint, summary):
        with database.write() as connection:
            connection.execute(update(tables.leases).values(saved_position=checkpoint))
            connection.execute(update(tables.summaries).values(position=summary))
            return retention.remove_a_step(connection, bandit.id, now + 200)

    read = {"checkpoint": before + 1, "summary": before + 1}
    if (row, behind) != ("rebuild", "summary"):  # A summary is not rebuilt.
        assert not removes(**read | {behind: before})
    assert removes(**read)


def test_a_deleted_bandits_decisions_are_gone_even_before_they_are_purged(database):
    old = new_bandit(database)
    decide(database, proposal(old, "d"))
    database.transact(lambda db: deletion.soft_delete(db, old.id))
    assert database.transact(lambda db: decisions.find(db, "d")) is None
    again = proposal(new_bandit(database), "d")
    assert isinstance(decide(database, again)[0], Outdated)
    deletion.purge(database, old.id)
    assert decide(database, again) == [again.decision]
