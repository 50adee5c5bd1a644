"""The learner is four times slower than the traffic."""

import pytest

from belated_sim.servers import wait_for
from benchmarks.cluster import sqlite_cluster
from benchmarks.load import PAYS
from benchmarks.overload import Overload
from tests.helpers import estimates


@pytest.fixture
def embedded():
    with sqlite_cluster(max_lag_seconds=5) as cluster:
        yield cluster


@pytest.mark.slow
def test_a_slow_learner_does_not_fall_ever_further_behind_and_stays_right(embedded, name):
    overload = Overload(embedded, name)
    with overload.running():
        # At its timed pace it would lag by 1.5 log rows for each visit of two rows.
        goal = overload.sent + 5000
        wait_for(lambda: overload.sent > goal and embedded.stats(name)["lag"] < overload.sent)
    embedded.api.sync(name)
    stats = embedded.stats(name)
    assert stats["decisions"] == stats["rewarded_decisions"] == overload.sent
    assert stats["lag"] == 0
    answer = embedded.api.decide(name)
    assert estimates(answer) == pytest.approx(PAYS, abs=0.15)
