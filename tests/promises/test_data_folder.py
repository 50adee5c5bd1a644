"""A data folder that a release wrote, opened by today's code."""

import json

import pytest

from tests.promises import traffic
from tests.promises.releases import assert_holds, every_release, unpack_folder
from tests.service import Service


@every_release
def test_it_is_whole_and_goes_on_learning(release, tmp_path):
    unpack_folder(release / "data.tar.xz", tmp_path)
    recorded = json.loads((release / "answers.json").read_text())

    with Service(tmp_path) as service:
        for path, answer in recorded["answers"].items():
            assert_holds(service.call("GET", path), answer, path)
        for name, estimates in recorded["estimates"].items():
            assert traffic.estimates(service, name) == pytest.approx(estimates, abs=1e-4), name

        assert_old_ids_are_remembered(service, recorded["answers"])
        for name in recorded["estimates"]:
            assert_learns_on(service, name, recorded["estimates"][name])


def assert_old_ids_are_remembered(service, answers):
    at = traffic.START + 7000
    retried = service.decide("auto", arms=["tea"], decision_id="auto-pending", timestamp=at)
    assert_holds(answers["/decisions/auto-pending"], retried, "a retry")
    assert service.reward("auto-pending", 1, timestamp=at + 5) == "recorded"
    assert service.reward("live-pending", 1) == "recorded"

    order = {"subject": "shopper-0", "bandit": "shop", "reward_id": "order", "timestamp": at}
    arm = service.call("GET", "/decisions/shop-0")["arm"]
    assert service.reward(None, 10, arm=arm, **order) == "duplicate"
    assert (
        service.decide(
            "shop", arms=None, subject="shopper-0", slots=2, timestamp=traffic.START + 60
        )["decision_id"]
        == "shop-0"
    )


def assert_learns_on(service, name, before):
    """Coffee begins to pay more than anything did."""
    at = traffic.START + 7002
    clock = {} if name == "live" else {"timestamp": at}
    service.train(
        name,
        {"coffee": 20},
        count=20,
        arms=traffic.bare("coffee"),
        context=traffic.CONTEXT,
        **clock,
    )
    if name == "shop":
        service.call("POST", "/reward/batch", {"bandit": name, "complete_through": at + 3600})
    service.sync(name)
    assert traffic.estimates(service, name)["coffee"] > before["coffee"] + 0.5, name
    assert not any(service.stats(name)["set_aside"].values()), name
