import time
from concurrent.futures import ThreadPoolExecutor

from belated_sim.servers import wait_for
from tests.helpers import probabilities


def total(service, decision_id):
    return service.call("GET", f"/decisions/{decision_id}")["reward"]


def test_retries_second_orders_and_refunds(service, name):
    service.decide(name, decision_id=name)
    steps = [
        ({"reward": 1}, "recorded", 1),
        ({"reward": 1}, "duplicate", 1),
        ({"reward": 20, "reward_id": 5}, "recorded", 21),
        ({"reward": 0, "reward_id": "5"}, "recorded", 1),
    ]
    for report, status, expected in steps:
        assert (service.reward(name, **report), total(service, name)) == (status, expected)
    assert service.stats(name)["rewarded_decisions"] == 1


def test_a_late_reward_is_shown_but_is_in_no_total_and_no_model(service, name):
    service.put(name, reward_window_seconds=1, missing_reward=None)
    service.decide(name, decision_id=name)
    assert service.reward(name, 1, occurred_at=time.time() + 60) == "late"
    stored = service.call("GET", f"/decisions/{name}")
    assert (stored["reward"], [reward["late"] for reward in stored["rewards"]]) == (None, [True])
    assert service.sync(name) == service.stats(name)["rewarded_decisions"] == 0


def test_times_may_be_rfc_3339(service, name):
    service.put(name, replay=True, reward_window_seconds=3600)
    service.decide(name, decision_id=name, timestamp="2026-03-01T12:00:00Z")
    next_day = {"timestamp": "2026-03-02T00:00:00Z"}
    assert service.reward(name, 1, **next_day, occurred_at="2026-03-01T13:30:00Z") == "late"
    assert (
        service.reward(name, 1, **next_day, occurred_at="2026-03-01T13:30:00+01:00") == "recorded"
    )


def test_a_batch_answers_in_order_and_an_unknown_id_spoils_nothing(service, name):
    service.decide(name, decision_id=name)
    reports = [{"decision_id": each, "reward": 2} for each in (name, "nobody", name)]
    assert service.call("POST", "/reward/batch", {"rewards": reports})["results"] == [
        {"decision_id": name, "status": "recorded"},
        {"decision_id": "nobody", "status": "unknown_decision"},
        {"decision_id": name, "status": "duplicate"},
    ]
    assert total(service, name) == 2


def test_a_batch_with_a_bad_item_records_nothing(service, name):
    service.decide(name, decision_id=name)
    good = {"decision_id": name, "reward": 1}
    response = service.client.post(
        "/reward/batch", json={"rewards": [good, good | {"timestamp": 1}]}
    )
    assert response.status_code == 422
    assert response.json()["detail"].startswith("rewards.1.timestamp")
    assert total(service, name) is None


def test_racing_retries_are_recorded_once(service, name):
    service.decide(name, decision_id=name)
    with ThreadPoolExecutor(16) as pool:
        statuses = list(pool.map(lambda _: service.reward(name, 1), range(32)))
    assert statuses.count("recorded") == 1


def test_a_caller_who_only_reports_clicks_sees_it_learn_with_no_sync(service, name):
    def visit():
        answers = {device: service.decide(name, context={"device": device}) for device in "ab"}
        for device, answer in answers.items():
            if answer["arm"] == device:
                service.reward(answer["decision_id"], 1)
        return all(probabilities(answer)[device] > 0.9 for device, answer in answers.items())

    assert wait_for(visit)
