"""The largest legal requests arrive among small ones, and cost no more than they must."""

from cProfile import Profile
from unittest.mock import Mock

import orjson
import pytest

from belated.domain.arms import offered
from belated.domain.errors import TooLarge
from belated.domain.limits import Limits
from belated.domain.requests import DecideRequest
from belated.domain.settings import Settings
from belated.domain.validation import parse
from belated.engine.validate import RequestValidator
from benchmarks.large_requests import SHAPES, encode, send
from tests.faults.audit import under_load
from tests.service import InProcessService
from tests.store.helpers import current, new_learner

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


@pytest.mark.parametrize("last", ["another", "0", None], ids=["sound", "repeated", "malformed"])
def test_too_many_arms_are_refused_before_each_is_read(last):
    body = {"arms": [*map(str, range(20_000)), last]}
    with Profile() as profile, pytest.raises(TooLarge, match="5,000 arms"):
        RequestValidator(Limits()).validate(parse(DecideRequest, body, Limits()), Settings(), 0)
    python_calls = [each.callcount for each in profile.getstats() if not isinstance(each.code, str)]
    assert sum(python_calls) < 1000


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_the_learner_parses_a_slates_arms_once(database, tmp_path, monkeypatch):
    arms = [{"id": f"{n}", "features": {"vector": [n / 7] * 20}} for n in range(200)]
    with InProcessService(tmp_path, no_learner=True) as service:
        service.put("b", policy="lin-ts")
        slate = service.decide("b", arms=arms, slots=100, decision_id="d")["slots"]
        service.api.reward_batch(
            {"decision_id": "d", "arm": it["arm"], "reward": 1} for it in slate
        )
    learner, size = new_learner(database, current(database), tmp_path), len(orjson.dumps(arms))
    offered.cache_clear()
    monkeypatch.setattr(orjson, "loads", loads := Mock(wraps=orjson.loads))
    while learner.position < current(database).head:
        learner.advance(current(database))
    assert sum(len(call.args[0]) > size / 2 for call in loads.call_args_list) == 1
