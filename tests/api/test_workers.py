"""Two hosts that share only PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from belated.store.db.database import connect
from belated.store.state import bandits, deletion
from belated_sim.servers import wait_for
from tests.helpers import estimates, probabilities
from tests.service import InProcessService


@pytest.fixture(scope="module")
def hosts(postgres, tmp_path_factory):
    url = postgres.new_database()
    with (
        InProcessService(tmp_path_factory.mktemp("one"), database_url=url) as one,
        InProcessService(
            tmp_path_factory.mktemp("other"), database_url=url, no_learner=True
        ) as other,
    ):
        yield one, other


def test_a_change_made_on_one_holds_on_the_other_at_once(hosts, name):
    one, other = hosts
    one.put(name)
    other.decide(name)
    for arm in "xyz":
        one.put(name, arms=[arm])
        assert other.decide(name, arms=None)["arm"] == arm
    one.call("DELETE", f"/bandits/{name}")
    other.decide(name)
    assert one.stats(name)["decisions"] == 1


def test_a_put_that_waits_for_a_deletion_creates_the_bandit_again(hosts, name, tmp_path):
    one, _ = hosts
    one.put(name)
    blocked = "SELECT count(*) FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    database = connect(tmp_path, one.config.database_url)
    with closing(database), ThreadPoolExecutor(1) as thread:
        with database.write() as connection:
            bandit_id = bandits.get_locked(connection, name).id
            put = thread.submit(one.put, name, min_exploration=0.5)
            # Only a PUT holds the advisory lock while it waits.
            waiting = f"{blocked} AND locktype = 'advisory'"
            wait_for(lambda: connection.exec_driver_sql(waiting).scalar())
            deletion.soft_delete(connection, bandit_id)
        assert put.result()["settings"]["min_exploration"] == 0.5


def test_models_reach_every_host_without_redis(hosts, name):
    one, other = hosts
    one.put(name, missing_reward=None, policy="lin-ucb")
    other.train(name, {"a": 1, "b": 2})
    wait_for(lambda: estimates(other.decide(name)) == pytest.approx({"a": 1, "b": 2}, abs=0.1))


def test_under_replay_all_hosts_change_models_at_once(hosts, name):
    one, other = hosts
    one.put(name, replay=True, policy="lin-ucb")
    for _ in range(3):
        other.train(name, {"a": 0, "b": 1}, count=20, timestamp=1)
        version = one.sync(name)
        answer = other.decide(name, timestamp=1)
        assert (answer["model_version"], probabilities(answer)["b"]) == (version, 1)


@pytest.mark.parametrize("path", ["/decisions/%00", "/bandits/%00", "/bandits/%00/checkpoints"])
def test_text_that_postgresql_cannot_hold_is_not_found(hosts, path):
    assert hosts[0].client.get(path).status_code == 404


def test_awkward_text_is_stored_as_it_came(hosts, name):
    context, decision_id = {"nul\0": "\0", "big": 1e22}, "🎲" * 256
    hosts[0].decide(name, context=context, decision_id=decision_id)
    assert hosts[1].call("GET", f"/decisions/{decision_id}")["context"] == context
