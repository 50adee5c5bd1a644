import pytest


def pages(service, **query):
    """The ids on each."""
    found = []
    while True:
        page = service.client.get("/decisions", params=query).json()
        found.append([each["decision_id"] for each in page["decisions"]])
        if page["next"] is None:
            return found
        query["before"] = page["next"]


def test_decisions_are_listed_by_bandit_and_by_subject(either_service):
    service = either_service
    for number, (bandit, subject) in enumerate(["xu", "yu", "xv", "xu", "zu", "xv"]):
        service.decide(bandit, decision_id=number, subject=subject, slots=2)
    service.call("DELETE", "/bandits/z")
    assert pages(service, bandit="x", limit=2) == [["5", "3"], ["2", "0"]]
    assert pages(service, subject="u", limit=2) == [["3", "1"], ["0"]]
    assert pages(service, subject="u", bandit="x") == [["3", "0"]]
    assert pages(service, subject="nobody\x00") == [[]]

    for arm, reward_id, value in (("a", "o-1", 0.1), ("a", "o-2", 0.2), ("b", "o-3", 5)):
        service.reward("5", value, arm=arm, reward_id=reward_id)
    service.reward("5", 0, arm="b", reward_id="o-3")
    newest, unrewarded = service.call("GET", "/decisions?subject=v")["decisions"]
    assert newest["reward"] == service.call("GET", "/decisions/5")["reward"] == 0.1 + 0.2
    assert (sorted(newest["shown"]), unrewarded["reward"]) == (["a", "b"], None)


@pytest.mark.parametrize(
    ("query", "status", "detail"),
    [
        ("", 422, "bandit: required"),
        ("bandit=no-such-bandit", 404, "bandit: none is named"),
        ("subject=u&before=no-such-id", 404, "no decision has the id"),
        ("subject=u&limit=201", 422, "limit: must be less than or equal to 200"),
        ("subjet=u", 422, "did you mean 'subject'"),
    ],
)
def test_a_bad_query_names_its_cause(service, query, status, detail):
    answer = service.client.get(f"/decisions?{query}")
    assert (answer.status_code, detail in answer.json()["detail"]) == (status, True)
