"""What is stored goes bad. It must be set aside and counted, and learning must go on."""

import pytest
import redis
from sqlalchemy import text

from belated_sim.servers import wait_for
from tests.faults.audit import (
    AuditedLoad,
    audit,
    checkpoint_of_everything,
    slow_when_distributed,
    under_load,
)

NO_DAMAGE = {"log_row": 0, "snapshot": 0, "checkpoint": 0, "summary": 0, "lift": 0}


def overwrite(cluster, sql, **values):
    with cluster.database.write() as connection:
        assert connection.execute(text(sql), values).rowcount


def flip_a_bit(data):
    return bytes([*data[:-1], data[-1] ^ 1])


def damage_snapshots(cluster, bandit_id):
    if cluster.database.is_embedded:
        for path in (cluster.data_dir / "snapshots" / str(bandit_id)).iterdir():
            path.write_bytes(flip_a_bit(path.read_bytes()))
    else:
        with redis.Redis.from_url(cluster.redis.url) as client:
            [key] = client.keys(f"belated:snapshots:*:{bandit_id}")
            for label, data in client.hgetall(key).items():
                client.hset(key, label, flip_a_bit(data))


@slow_when_distributed
def test_a_snapshot_is_corrupt(cluster):
    with AuditedLoad(cluster) as load:
        load.wait_for_visits()
    bandit = load.bandits[0]
    checkpoint_of_everything(cluster, bandit)
    damage_snapshots(cluster, cluster.bandit_id(bandit))
    load.kill(*cluster.api_processes())  # so that it has to be read
    assert cluster.stats(bandit)["model_version"] > 0
    with load:
        load.wait_for_new_models()
    cluster.start()
    audit(load)
    assert cluster.stats(bandit)["set_aside"] == NO_DAMAGE | {"snapshot": 1}


@pytest.mark.slow
def test_every_checkpoint_is_corrupt(distributed):
    with AuditedLoad(distributed) as load:
        load.wait_for_visits()
    bandit = load.bandits[1]
    checkpoint_of_everything(distributed, bandit)
    load.kill(wait_for(lambda: distributed.learner_of(bandit)))
    overwrite(
        distributed,
        "UPDATE checkpoint_parts SET data = set_bit(data, 999, 1 - get_bit(data, 999))"
        " WHERE checkpoint_id IN (SELECT id FROM checkpoints WHERE bandit_id = :id)",
        id=distributed.bandit_id(bandit),
    )
    with load:
        load.wait_for_new_models()
    audit(load)
    assert distributed.stats(bandit)["set_aside"]["checkpoint"] >= 1


def test_a_log_row_is_corrupt(cluster):
    with under_load(cluster) as load:
        bandit = load.bandits[1]
        cluster.pause(bandit)  # so that it is not learned in time
        load.wait_for_visits()
        victim = load.visit(cluster.api, load.new_request(bandit))
        decision_id = victim.answer["decision_id"]
        overwrite(cluster, "UPDATE decisions SET context = '{\"n' WHERE id = :id", id=decision_id)
        load.visits.append(victim)
        load.unreadable.add(decision_id)
        cluster.resume(bandit)
    assert cluster.stats(bandit)["set_aside"] == NO_DAMAGE | {"log_row": 1}
    assert cluster.api.http.get(f"/decisions/{decision_id}").status_code == 410
    assert load.statuses() == {200}
