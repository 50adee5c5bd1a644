"""Redis only carries models, so no caller should notice that it is gone."""

import psutil
import pytest
import redis

from belated_sim.servers import wait_for
from benchmarks.servers import suspended
from tests.faults.audit import under_load


def wait_for_snapshots_in_redis(load):
    keys = [f"belated:snapshots:*:{load.cluster.bandit_id(bandit)}" for bandit in load.bandits]
    with redis.Redis.from_url(load.cluster.redis.url) as client:
        wait_for(lambda: all(map(client.keys, keys)))


@pytest.mark.slow
def test_redis_is_killed(distributed):
    with under_load(distributed) as load:
        distributed.redis.kill()
        try:
            load.wait_for_new_models()
            load.wait_for_new_models()
        finally:
            distributed.redis.start()
        wait_for_snapshots_in_redis(load)
    assert load.statuses() == {200}


def test_redis_is_flushed(distributed):
    with under_load(distributed) as load:
        wait_for_snapshots_in_redis(load)
        for _ in range(20):
            distributed.redis.flush()
            load.wait_for_visits(visits=3)
        wait_for_snapshots_in_redis(load)
    assert load.statuses() == {200}


@pytest.mark.slow
def test_redis_is_frozen(distributed):
    with under_load(distributed) as load:
        with suspended(psutil.Process(distributed.redis.process.pid)):
            load.wait_for_new_models()
            load.wait_for_new_models()
        distributed.redis.flush()
        wait_for_snapshots_in_redis(load)
    assert load.statuses() == {200}
