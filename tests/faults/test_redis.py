"""Redis only carries models, so no caller should notice that it is gone."""

import psutil
import redis

from belated_sim.servers import wait_for
from benchmarks.servers import suspended
from tests.faults.audit import under_load


def await_snapshots_in_redis(trial):
    keys = [f"belated:snapshots:{trial.cluster.bandit_id(bandit)}" for bandit in trial.bandits]
    with redis.Redis.from_url(trial.cluster.redis.url) as client:
        wait_for(lambda: client.exists(*keys) == len(keys))


def test_redis_is_killed(distributed):
    with under_load(distributed) as trial:
        distributed.redis.kill()
        try:
            trial.await_new_models()
            trial.await_new_models()
        finally:
            distributed.redis.start()
        await_snapshots_in_redis(trial)
    assert trial.statuses() == {200}


def test_redis_is_flushed(distributed):
    with under_load(distributed) as trial:
        await_snapshots_in_redis(trial)
        for _ in range(20):
            distributed.redis.flush()
            trial.go_on(visits=3)
        await_snapshots_in_redis(trial)
    assert trial.statuses() == {200}


def test_redis_is_frozen(distributed):
    with under_load(distributed) as trial:
        with suspended(psutil.Process(distributed.redis.process.pid)):
            trial.await_new_models()
            trial.await_new_models()
        distributed.redis.flush()
        await_snapshots_in_redis(trial)
    assert trial.statuses() == {200}
