"""A learner that was given up for dead comes back."""

import pytest

from belated_sim.servers import wait_for
from benchmarks.servers import suspended
from tests.faults.audit import under_load
from tests.helpers import estimates


def train(cluster, bandit, reward):
    cluster.api.put_bandit(bandit, policy="lin-ts", missing_reward=None)
    answers = cluster.api.decide_batch([{"bandit": bandit, "arms": ["a"]}] * 50)
    cluster.api.reward_batch({"decision_id": a["decision_id"], "reward": reward} for a in answers)
    cluster.api.sync(bandit)


def test_a_learner_is_stopped_past_its_lease_and_then_continued(distributed):
    with under_load(distributed) as load:
        learner = wait_for(lambda: distributed.learner_of(load.bandits[0]))
        with suspended(learner):
            load.wait_for_visits()
            load.wait_for_new_models()
            assert distributed.learner_of(load.bandits[0]) != learner
        wait_for(lambda: learner in map(distributed.learner_of, load.bandits))


def test_a_bandit_is_deleted_and_created_again_while_its_learner_is_stopped(distributed, name):
    with under_load(distributed) as load:
        train(distributed, name, reward=-7)
        old_id = distributed.bandit_id(name)
        learner = wait_for(lambda: distributed.learner_of(name))
        with suspended(learner):
            distributed.api.delete_bandit(name)
            train(distributed, name, reward=5)
        wait_for(lambda: learner in map(distributed.learner_of, load.bandits))

    assert distributed.stats(name)["decisions"] == 50
    for worker in distributed.api_processes():
        client = distributed.client_of(worker)
        answer = client.decide(name, arms=["a"])
        assert estimates(answer) == pytest.approx({"a": 5}, abs=0.2)
    for table in ("decisions", "checkpoints", "spare_snapshots", "leases"):
        assert not distributed.query(f"SELECT 1 FROM {table} WHERE bandit_id = :id", id=old_id)
