import subprocess

import numpy as np
import pytest

from belated_sim.servers import wait_for
from tests.service import BELATED, InProcessService


def shop(service, name, count=400, extra=lambda n: {}, report=lambda paid: paid or None, **fields):
    """Phones like b and the rest like a. `report` gives the reward to send, or None."""
    rng = np.random.default_rng(0)
    contexts = [
        {"device": ["phone", "laptop"][n % 2], "age": int(rng.integers(18, 80)), **extra(n)}
        for n in range(count)
    ]
    requests = [{"bandit": name, "arms": ["a", "b"], "context": each} for each in contexts]
    answers = service.call("POST", "/decide/batch", {"requests": requests})["results"]
    values = [
        report(int((answer["arm"] == "b") == (context["device"] == "phone") and rng.random() < 0.8))
        for answer, context in zip(answers, contexts, strict=True)
    ]
    rewards = [
        {"decision_id": answer["decision_id"], "reward": value, **fields}
        for answer, value in zip(answers, values, strict=True)
        if value is not None
    ]
    service.call("POST", "/reward/batch", {"rewards": rewards})


def findings(service, name):
    return service.call("GET", f"/bandits/{name}/findings")["findings"]


def codes(service, name):
    return [finding["code"] for finding in findings(service, name)]


@pytest.mark.parametrize(
    ("settings", "traffic", "expected"),
    [
        ({}, {}, []),
        ({"missing_reward": None}, {"report": lambda paid: paid}, []),
        ({}, {"extra": lambda n: {"zip": f"0{n % 50:04}", "os": str(n % 5), "price": n / 7}}, []),
        ({}, {"report": lambda _: None}, ["no_rewards"]),
        ({}, {"report": lambda paid: paid}, ["every_outcome_reported"]),
        ({"missing_reward": None}, {}, ["only_successes"]),
        ({}, {"occurred_at": "2100-01-01T00:00:00Z"}, ["late_rewards"]),
        ({}, {"extra": lambda n: {"visitor": f"v{n}"}}, ["id_as_feature"]),
        ({}, {"extra": lambda n: {"user": {"id": 9000 + n}}}, ["id_as_feature"]),
        ({}, {"extra": lambda n: {"price": f"{n % 20}.99"}}, ["number_as_string"]),
    ],
)
def test_each_mistake_raises_its_finding_and_no_other(service, name, settings, traffic, expected):
    service.put(name, policy="uniform", **settings)
    shop(service, name, **traffic)
    assert codes(service, name) == expected


def test_a_learner_that_is_absent_or_paused_is_named(tmp_path):
    with InProcessService(tmp_path, no_learner=True, max_lag_seconds=0.1) as service:
        service.decide("b")
        [finding] = wait_for(lambda: findings(service, "b"))
        assert (finding["code"], "No learner" in finding["remedy"]) == ("learner_behind", True)
        service.call("POST", "/bandits/b/pause")
        assert codes(service, "b") == ["paused"]


def test_the_feature_that_matters_is_found_and_status_prints_it_all_as_text(service, name):
    shop(service, name, count=1000, extra=lambda n: {"[/red]\x1b[2J": f"v{n}"})
    service.sync(name)
    report = service.call("GET", f"/bandits/{name}/features")
    device, *others = report["features"]
    assert (device["name"], device["changes_choice"]) == ("device", pytest.approx(0.5, abs=0.2))
    assert all(other["effect"] < device["effect"] / 4 for other in others)
    groups = report["segments"][0]["groups"]
    assert {group["value"]: group["arm"] for group in groups} == {"phone": "b", "laptop": "a"}

    command = [BELATED, "status", name, "--data-dir", service.data_dir]
    printed = subprocess.check_output(command, text=True)
    for expected in ("1,000 decisions", r"[/red]\x1b[2J looks like an id", "Half of", "phone → b"):
        assert expected in printed
