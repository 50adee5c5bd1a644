import json

import filelock
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.service import InProcessService

JSON = {"Content-Type": "application/json"}


def decide(fields):
    return "POST", "/decide", '{"bandit": "errors", "arms": ["a"], %s}' % fields  # noqa: UP031


def reward(fields):
    return "POST", "/reward", '{"decision_id": "nobody", %s}' % fields  # noqa: UP031


def put(body):
    return "PUT", "/bandits/errors", body


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


CASES = [
    (decide('"contxt": {}'), 422, "'contxt': did you mean 'context'"),
    (decide('"context": []'), 422, "context:"),
    (decide('"context": {"a": {"b": NaN}}'), 422, "context.a.b: must be a finite"),
    (decide('"context": {"v": [1, 1e999]}'), 422, "context.v: must be a finite"),
    (decide('"context": {"v": [null, NaN]}'), 422, "context.v: must be a finite"),
    (decide(f'"context": {{"n": {"9" * 400}}}'), 422, "context.n:"),
    (decide(r'"context": {"s": "\ud800"}'), 422, "context.s:"),
    (decide(r'"context": {"\ud800": 1}'), 422, "context."),
    (decide(r'"\ud800": 1'), 422, "unknown field"),
    (decide(f'"context": {nested(33)}'), 422, "nested more than 32"),
    (decide(f'"context": {nested(5000)}'), 422, "nested more than 32"),
    (decide(f'"context": {{"v": {[0] * 1_000_001}}}'), 413, "context: over the limit"),
    (decide('"arms": []'), 422, "arms:"),
    (decide('"arms": null'), 422, "arms:"),
    (decide('"arms": [1, "1"]'), 422, "arms: '1' appears twice"),
    (decide('"arms": ["a", true]'), 422, "arms.1.id:"),
    (decide('"arms": [{"id": "a", "price": 3}]'), 422, "arms.0: unknown field 'price'"),
    (decide('"arms": [{"id": "a", "features": {"x": NaN}}]'), 422, "arms.0.features.x:"),
    (decide(f'"arms": {list(range(5001))}'), 413, "arms: over the limit of 5,000"),
    (decide('"bandit": "../up"'), 422, "bandit:"),
    (decide('"bandit": "dot."'), 422, "bandit:"),
    (decide(r'"decision_id": "a\u0000"'), 422, "decision_id:"),
    (decide(f'"decision_id": "{"x" * 257}"'), 422, "decision_id:"),
    (decide('"top": 0'), 422, "top:"),
    (decide('"timestamp": 5'), 422, "timestamp: only for bandits with replay"),
    (reward('"reward": 1'), 404, "decision_id:"),
    (reward('"reward_id": "x"'), 422, "reward: field required"),
    (reward('"reward": "1"'), 422, "reward:"),
    (reward('"reward": true'), 422, "reward:"),
    (reward('"reward": NaN'), 422, "reward:"),
    (reward('"reward": 2e15'), 422, "reward:"),
    (reward('"reward": 1, "occurred_at": 1767225600000'), 422, "not milliseconds"),
    (reward('"reward": 1, "occurred_at": "2026-01-01T00:00:00"'), 422, "occurred_at: needs a time"),
    (reward('"reward": 1, "occurred_at": "yesterday"'), 422, "occurred_at:"),
    (put('{"policy": "neural_ts"}'), 422, "did you mean 'neural-ts'"),
    (put('{"policy": {"name": "lin-ucb", "gama": 1}}'), 422, "did you mean 'gamma'"),
    (put('{"policy": {"name": "neural-ts", "width": 0}}'), 422, "width:"),
    (put('{"policy": {"nu": 1}}'), 422, "policy:"),
    (put('{"policy": {"name": %s}}' % ("[" * 1010 + "]" * 1010)), 422, "policy:"),
    (put('{"policy": {"name": "eta1", "pi": "1/n"}}'), 422, "pi: must be like"),
    (put('{"policy": {"name": "neural-ts", "preset": "paper"}}'), 422, "missing_reward:"),
    (put('{"policy": {"name": "neural-ts", "network": "paper", "width": 3}}'), 422, "even"),
    (put('{"policy": {"name": "neural-ts", "design": "full", "depth": 3}}'), 422, "at most 4,096"),
    (decide(f'"context": {{"{"k" * 1000}": {[[1]] * 200_000}}}'), 413, "context: over the limit"),
    (put('{"policy": {"name": "neural-ts", "start": "initial"}}'), 422, "needs steps"),
    (put('{"policy": {"name": "neural-ts", "width": 1024, "depth": 9}}'), 422, "at most"),
    (put('{"min_exploration": 1.5}'), 422, "min_exploration:"),
    (put('{"arms": [{"id": "a", "features": {"x": NaN}}]}'), 422, "arms.0.features.x:"),
    (("PUT", "/bandits/two words", "{}"), 422, "name:"),
    (("PATCH", "/bandits/nobody", "{}"), 404, "bandit:"),
    (("DELETE", "/bandits/nobody", ""), 404, "bandit:"),
    (("POST", "/bandits/nobody/sync", ""), 404, "bandit:"),
    (("GET", "/decisions/%00%ff", ""), 404, "decision_id:"),
    (("GET", "/decide", ""), 405, "GET /decide"),
    (("POST", "/decide", '{"arms": '), 422, "body: not valid JSON"),
    (("POST", "/decide", b'{"arms": ["\xff"]}'), 422, "body: not valid JSON"),
    (("POST", "/decide", "[]"), 422, "body: must be a JSON object"),
    (("POST", "/decide", " " * (8 * 2**20 + 1)), 413, "body: over the limit"),
    (("POST", "/decide/batch", json.dumps({"requests": [{}] * 1001})), 413, "requests:"),
    (("POST", "/reward/batch", json.dumps({"rewards": [{}] * 1001})), 413, "rewards:"),
    (("POST", "/reward/batch", '{"rewards": [{"decision_id": 1}]}'), 422, "rewards.0.reward:"),
]


@pytest.mark.parametrize(
    ("call", "status", "detail"), CASES, ids=[ascii(call)[:100] for call, _, _ in CASES]
)
def test_bad_input_gets_a_problem_that_names_the_field(service, call, status, detail):
    method, path, body = call
    response = service.client.request(method, path, content=body, headers=JSON)
    assert response.status_code == response.json()["status"] == status
    assert response.headers["content-type"] == "application/problem+json"
    assert detail in response.json()["detail"]


def test_the_deepest_legal_nesting_is_accepted(service, name):
    assert service.decide(name, context=json.loads(nested(32)))["probability"] == 0.5


def test_a_body_of_undeclared_length_is_limited_too(service):
    chunks = (b" " * 2**20 for _ in range(9))
    assert service.client.post("/decide", content=chunks, headers=JSON).status_code == 413


def test_the_settings_arms_count_towards_the_size_of_a_call(service, name):
    service.put(name, arms=[{"id": "a", "features": {"text": "x" * 2**20}}])
    response = service.client.post("/decide/batch", json={"requests": [{"bandit": name}] * 100})
    assert (response.status_code, service.stats(name)["decisions"]) == (413, 0)


def test_a_full_design_that_cannot_fit_is_refused_with_the_reason(service, name):
    service.put(name, policy={"name": "neural-ucb", "design": "full", "width": 16})
    assert service.decide(name, context={"v": [1] * 100})["probability"] == 0.5
    request = {"bandit": name, "arms": ["a", "b"], "context": {"v": [1] * 784}}
    assert (
        "784 features and 2 arms" in service.client.post("/decide", json=request).json()["detail"]
    )


def test_a_form_post_is_told_which_header_to_send(service):
    response = service.client.post("/decide", data={"arms": "a"})
    assert response.status_code == 415
    assert "Content-Type: application/json" in response.json()["detail"]


def test_replay_needs_a_timestamp(service, name):
    service.put(name, replay=True)
    response = service.client.post("/decide", json={"bandit": name, "arms": ["a"]})
    assert response.json()["detail"].startswith("timestamp: required")


def test_a_refused_request_creates_no_bandit(service, name):
    assert service.client.post("/decide", json={"bandit": name}).status_code == 422
    assert service.client.get(f"/bandits/{name}").status_code == 404


def test_a_log_that_cannot_be_written_gives_503_and_a_retry_succeeds(tmp_path):
    with InProcessService(tmp_path) as service:
        service.put("b")
        with filelock.FileLock(tmp_path / "write.lock"):
            response = service.client.post("/decide", json={"bandit": "b", "arms": ["a"]})
            assert service.client.get("/healthz").is_success
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        assert service.decide("b")["probability"] == 0.5


anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(), max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["id", "features", "name", "x"]), inner, max_size=3)
    ),
    max_leaves=6,
)
VALID_BODIES = {
    "POST /decide": {"bandit": "fuzz", "context": {}, "arms": ["a"], "top": 1, "timestamp": None},
    "POST /reward": {"decision_id": "d", "reward": 1, "reward_id": "r", "occurred_at": 1},
    "POST /decide/batch": {"requests": []},
    "POST /reward/batch": {"rewards": []},
    "PUT /bandits/fuzz-settings": {"policy": "auto", "arms": None, "seed": 1, "missing_reward": 0},
}


@pytest.mark.parametrize(
    ("route", "field"), [(route, field) for route, body in VALID_BODIES.items() for field in body]
)
@given(value=anything)
def test_no_value_in_any_field_yields_a_500(service, route, field, value):
    body = json.dumps(VALID_BODIES[route] | {field: value})
    assert service.client.request(*route.split(), content=body, headers=JSON).status_code < 500
