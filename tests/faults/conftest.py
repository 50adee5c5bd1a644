"""Clusters are slow to start, so tests share them. Each test has bandits of its own."""

import pytest

from benchmarks.cluster import postgres_cluster, sqlite_cluster
from benchmarks.servers import Postgres, Redis
from tests.servers import require


@pytest.fixture(scope="package")
def short_timers():
    """Variables that make takeovers and checkpoints come soon."""
    return {"lease_seconds": 3, "checkpoint_seconds": 0.3}


@pytest.fixture(scope="package")
def servers_are_installed():
    require(Postgres.installed(), "PostgreSQL")
    require(Redis.installed(), "Redis")


@pytest.fixture(scope="package")
def shared_embedded(short_timers):
    with sqlite_cluster(**short_timers) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def shared_distributed(short_timers, servers_are_installed):
    with postgres_cluster(**short_timers) as cluster:
        yield cluster


@pytest.fixture
def embedded(shared_embedded):
    """SQLite and a snapshot folder. The server restarts its one learner."""
    shared_embedded.start()
    return shared_embedded


@pytest.fixture
def distributed(shared_distributed):
    """PostgreSQL, Redis, and two learners that nothing restarts."""
    shared_distributed.start()
    return shared_distributed


@pytest.fixture(params=["embedded", "distributed"])
def cluster(request):
    return request.getfixturevalue(request.param)
