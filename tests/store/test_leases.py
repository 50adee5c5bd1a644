import pytest

from belated.store.state import checkpoints, deletion, learners, leases, operations
from belated.store.state.bandits import Progress
from belated.store.state.leases import LeaseLost, TrainingStats
from tests.store.helpers import current, new_bandit, new_lease


def expel_everyone(connection, _):
    for learner, beat in learners.heartbeats(connection).items():
        learners.evict(connection, learner, beat)


def test_a_lease_is_taken_only_from_a_learner_that_is_gone(database):
    bandit = new_bandit(database)
    first = new_lease(database, bandit, "first")
    assert new_lease(database, bandit, "second") is None
    restarted = new_lease(database, bandit, "first")
    database.transact(lambda db: expel_everyone(db, bandit))
    assert first.fence < restarted.fence < new_lease(database, bandit, "second").fence


def test_a_learner_that_has_beaten_meanwhile_is_not_expelled(database):
    with database.write() as connection:
        learner = learners.join(connection, "slow", replacing=False)
        assert learners.heartbeat(connection, learner)
        learners.evict(connection, learner, last_beat=0)
        assert learners.heartbeats(connection) == {learner: 1}
        learners.evict(connection, learner, last_beat=1)
        assert not learners.heartbeat(connection, learner)


@pytest.mark.parametrize(
    "depose",
    [
        lambda db, bandit: leases.acquire(
            db, bandit.id, learners.join(db, "learner", replacing=True)
        ),
        lambda db, bandit: operations.pause(db, bandit.name),
        lambda db, bandit: deletion.soft_delete(db, bandit.id),
    ],
    ids=["taken over", "paused", "deleted"],
)
def test_a_deposed_learner_writes_nothing(database, depose):
    bandit = new_bandit(database)
    lease = new_lease(database, bandit)
    database.transact(lambda db: leases.report(db, lease, Progress(1, 1, "label"), TrainingStats()))
    assert current(database).progress == Progress(1, 1, "label")
    database.transact(lambda db: depose(db, bandit))
    with pytest.raises(LeaseLost):
        database.transact(
            lambda db: leases.report(db, lease, Progress(2, 2, "stale"), TrainingStats())
        )
    with pytest.raises(LeaseLost):
        checkpoints.save(database, lease, 2, 2, {"learner": b"stale"})
