"""`kill -9`."""

import time

import pytest

from belated_sim.servers import wait_for
from benchmarks.servers import suspended
from tests.faults.audit import slow_when_distributed, under_load

NEWEST_CHECKPOINT = "SELECT complete FROM checkpoints WHERE bandit_id = :id ORDER BY id DESC"


@slow_when_distributed
def test_each_api_worker_is_killed_in_turn(cluster):
    with under_load(cluster) as load:
        for worker in cluster.api_processes():
            with suspended(worker):
                time.sleep(1)  # Its callers are then in the middle of a call.
                load.kill(worker)
            load.wait_for_visits()
        cluster.start()
    assert None in load.statuses(), "some caller lost its connection"


@slow_when_distributed
def test_a_learner_is_killed(cluster):
    with under_load(cluster) as load:
        load.kill(wait_for(lambda: cluster.learner_of(load.bandits[0])))
    assert load.statuses() == {200}


@pytest.mark.slow
def test_a_learner_is_killed_in_the_middle_of_a_checkpoint(cluster):
    def is_writing():
        rows = cluster.query(NEWEST_CHECKPOINT, id=bandit_id)
        return len(rows) > 1 and not rows[0].complete

    def kill_if_writing():
        if is_writing() and (learner := cluster.learner_of(bandit)):
            with suspended(learner):
                if is_writing():
                    load.kill(learner)
                    return True
        return False

    with under_load(cluster) as load:
        bandit = load.bandits[1]
        bandit_id = cluster.bandit_id(bandit)
        wait_for(kill_if_writing, pause=0.002)
    assert load.statuses() == {200}


@pytest.mark.slow
def test_everything_is_killed_on_one_host(embedded):
    with under_load(embedded) as load:
        embedded.kill()
        embedded.start()
        load.survivors = set(embedded.processes())


@pytest.mark.slow
def test_everything_is_killed_with_postgres_and_redis(distributed):
    everything = [distributed.postgres, distributed.redis, distributed]
    with under_load(distributed) as load:
        for part in everything:
            part.kill()
        for part in everything:
            part.start()
        load.survivors = set(distributed.processes())
