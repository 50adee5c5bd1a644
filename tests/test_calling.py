"""The snippets of docs/calling.md, against a real service. tests/client has more for Python."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import time

import pytest

from belated_sim.servers import free_port
from benchmarks.servers import suspended
from tests.relay import LOST, relay
from tests.servers import require
from tests.test_docs import snippets

FALLBACK = {"arm": "plain", "decision_id": None}
# A busy machine must not decide a test.
PATIENT = {"DECIDE_SECONDS": 60, "REWARD_SECONDS": 60, "PAUSE_SECONDS": [0, 0]}


class NodeCaller:
    def __init__(self):
        self.source, self.example = snippets("docs/calling.md", "js")

    def run(self, url, code, constants=PATIENT):
        source = self.source
        for name, value in (constants | {"URL": url}).items():
            source, found = re.subn(rf"\b{name} = [^;\n]+", f"{name} = {json.dumps(value)}", source)
            assert found == 1
        return subprocess.run(
            ["node", "--input-type=module", "--eval", source + code],
            env=os.environ | {"no_proxy": "*"},
            capture_output=True,
            text=True,
            timeout=90,
            check=False,
        )

    def call(self, url, function, *arguments, constants=PATIENT):
        call = f"{function}({json.dumps(arguments)[1:-1]})"
        result = self.run(url, f"console.log(JSON.stringify(await {call}))", constants)
        if result.returncode:
            raise RuntimeError(result.stderr)
        return json.loads(result.stdout)


@pytest.fixture
def caller():
    require(shutil.which("node"), "Node.js")
    return NodeCaller()


def test_the_python_examples_decide_and_reward(service, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    source, names = "\n".join(snippets("docs/calling.md", "python")), {}
    with relay(service) as (url, answers):
        exec(source.replace('"http://localhost:8000"', f'"{url}", fallback_timeout=60'), names)
        assert asyncio.run(names["banner_for"]("phone")) in ("newsletter", "voucher")
    decision = service.call("GET", f"/decisions/{answers[0]['decision_id']}")
    assert (decision["context"], decision["reward"]) == ({"device": "tablet"}, 24.5)


def test_the_example_decides_and_rewards(caller, service):
    with relay(service) as (url, answers):
        assert caller.run(url, caller.example).stderr == ""
    decision = service.call("GET", f"/decisions/{answers[0]['decision_id']}")
    assert (decision["context"], decision["reward"]) == ({"device": "tablet"}, 24.5)


def test_a_retry_does_not_double_a_reward(caller, service, name):
    service.decide(name, decision_id=name)
    with relay(service, [LOST, 503]) as (url, answers):
        caller.call(url, "reward", name, "order", 3, time.time())
    assert [answer["status"] for answer in answers] == ["recorded", "duplicate", "duplicate"]
    assert service.call("GET", f"/decisions/{name}")["reward"] == 3


def test_a_refusal_is_explained_and_not_repeated(caller, service, name):
    with relay(service) as (url, answers), pytest.raises(RuntimeError, match="no decision has"):
        caller.call(url, "reward", name, "order", 3, time.time())
    assert len(answers) == 1
    with pytest.raises(RuntimeError, match="arms"):
        caller.call(service.url, "choose", name, {}, [], "plain")


def test_with_the_service_down_the_fallback_is_shown_and_a_reward_fails(caller):
    url = f"http://127.0.0.1:{free_port()}"
    assert caller.call(url, "choose", "b", {}, ["a"], "plain") == FALLBACK
    assert caller.run(url, caller.example).returncode == 0  # no reward is sent for a fallback
    with pytest.raises(RuntimeError, match="ECONNREFUSED"):
        caller.call(url, "reward", "decision", "order", 3, time.time())


def test_a_frozen_service_is_not_waited_for_and_counts_the_reward_once(caller, service, name):
    service.decide(name, decision_id=name)
    reward = (service.url, "reward", name, "order", 3, time.time())
    with suspended(*service.api_processes()):
        assert (
            caller.call(service.url, "choose", name, {}, ["a"], "plain", constants={}) == FALLBACK
        )
        with pytest.raises(RuntimeError, match=r"Timeout|AbortError"):
            caller.call(*reward, constants=PATIENT | {"REWARD_SECONDS": 0.05})
    caller.call(*reward)
    assert service.call("GET", f"/decisions/{name}")["reward"] == 3
