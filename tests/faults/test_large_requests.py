"""The largest legal requests arrive among small ones."""

import pytest

from benchmarks.large_requests import SHAPES, encode, send
from tests.faults.audit import under_load

# To a database, the other shapes are only one more long row.
SHAPES_OF_ROWS = ["one string", "a batch"]


def assert_all_are_answered(cluster, name, shapes):
    decisions = 0
    with under_load(cluster) as load:
        for shape in shapes:
            answer = send(cluster.api, *encode(shape, name))
            results = answer.get("results", [answer])
            assert all("arm" in each for each in results), shape
            decisions += len(results)
        assert cluster.stats(name)["decisions"] == decisions
        cluster.api.delete_bandit(name)
    assert load.statuses() == {200}


@pytest.mark.slow
def test_every_shape_is_answered_and_so_are_the_small_requests(embedded, name):
    assert_all_are_answered(embedded, name, SHAPES)


@pytest.mark.slow
def test_postgres_takes_the_longest_row_and_the_most_rows(distributed, name):
    assert_all_are_answered(distributed, name, SHAPES_OF_ROWS)
