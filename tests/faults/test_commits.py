"""Commits whose replies are lost, and commits that overtake each other."""

import pytest

from benchmarks.cluster import postgres_cluster
from benchmarks.proxy import Proxy
from tests.faults.audit import under_load


@pytest.fixture(scope="module")
def proxy(postgres):
    with Proxy(postgres.port) as running:
        yield running


@pytest.fixture(scope="module")
def proxied(postgres, proxy, short_timers, servers_are_installed):
    url = proxy.url_of(postgres.new_database())
    with postgres_cluster(learners=1, database_url=url, **short_timers) as cluster:
        yield cluster


@pytest.mark.slow
def test_replies_to_commits_are_lost(proxied, proxy):
    with under_load(proxied) as load:
        proxy.chance_of_loss = 0.2
        try:
            load.send_until(lambda: proxy.lost >= 40)
        finally:
            proxy.chance_of_loss = 0
    assert load.statuses() == {200, 503}


@pytest.mark.slow
def test_transactions_commit_out_of_order(proxied, proxy):
    with under_load(proxied) as load:
        goal, proxy.longest_delay = proxy.overtaken + 40, 0.1
        try:
            load.send_until(lambda: proxy.overtaken >= goal)
        finally:
            proxy.longest_delay = 0
    assert load.statuses() == {200}
