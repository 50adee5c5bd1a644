"""The snippets of docs/calling.md, each run as a program against a real service."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from belated_sim.servers import free_port
from tests.servers import require
from tests.test_docs import snippets

FALLBACK = {"arm": "plain", "decision_id": None}
# A busy machine must not decide a test.
PATIENT = {"DECIDE_SECONDS": 60, "REWARD_SECONDS": 60, "PAUSE_SECONDS": [0, 0]}
LANGUAGES = {
    "python": ([sys.executable, "-c"], "import json; print(json.dumps({}))"),
    "js": (["node", "--input-type=module", "--eval"], "console.log(JSON.stringify(await {}))"),
}


class Caller:
    def __init__(self, language):
        self.command, self.printing = LANGUAGES[language]
        self.source, self.example = snippets("docs/calling.md", language)

    def run(self, url, code, constants=PATIENT):
        source = self.source
        for name, value in (constants | {"URL": url}).items():
            source, found = re.subn(rf"\b{name} = [^;\n]+", f"{name} = {json.dumps(value)}", source)
            assert found == 1
        return subprocess.run(
            [*self.command, source + code],
            env=os.environ | {"no_proxy": "*"},
            capture_output=True,
            text=True,
            timeout=90,
            check=False,
        )

    def call(self, url, function, *arguments, constants=PATIENT):
        call = f"{function}({json.dumps(arguments)[1:-1]})"
        result = self.run(url, self.printing.format(call), constants)
        if result.returncode:
            raise RuntimeError(result.stderr)
        return json.loads(result.stdout)


@pytest.fixture(params=LANGUAGES)
def caller(request):
    if request.param == "js":
        require(shutil.which("node"), "Node.js")
    return Caller(request.param)


@contextmanager
def relay(service, mishaps=()):
    """Passes every call on. The first answers are lost, or replaced by a status."""
    mishaps, answers = list(mishaps), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = service.client.post(self.path, json=body)
            answers.append(answer.json())
            status = mishaps.pop(0) if mishaps else answer.status_code
            if status != "lost":
                self.send_response(status)
                self.end_headers()
                self.wfile.write(answer.content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", answers
        finally:
            server.shutdown()


def test_the_example_decides_and_rewards(caller, service):
    with relay(service) as (url, answers):
        assert caller.run(url, caller.example).stderr == ""
    decision = service.call("GET", f"/decisions/{answers[0]['decision_id']}")
    assert (decision["context"], decision["reward"]) == ({"device": "tablet"}, 24.5)


def test_a_retry_does_not_double_a_reward(caller, service, name):
    service.decide(name, decision_id=name)
    with relay(service, ["lost", 503]) as (url, answers):
        caller.call(url, "reward", name, "order", 3, time.time())
    assert [answer["status"] for answer in answers] == ["recorded", "duplicate", "duplicate"]
    assert service.call("GET", f"/decisions/{name}")["reward"] == 3


def test_a_refusal_is_explained_and_not_repeated(caller, service, name):
    with relay(service) as (url, answers), pytest.raises(RuntimeError, match="no decision has"):
        caller.call(url, "reward", name, "order", 3, time.time())
    assert len(answers) == 1


def test_with_the_service_down_the_fallback_is_shown_and_a_reward_fails(caller):
    url = f"http://127.0.0.1:{free_port()}"
    assert caller.call(url, "choose", "b", {}, ["a"], "plain") == FALLBACK
    assert caller.run(url, caller.example).returncode == 0  # no reward is sent for a fallback
    with pytest.raises(RuntimeError, match=r"ConnectError|ECONNREFUSED"):
        caller.call(url, "reward", "decision", "order", 3, time.time())


def test_a_frozen_service_is_not_waited_for_and_counts_the_reward_once(caller, service, name):
    service.decide(name, decision_id=name)
    reward = (service.url, "reward", name, "order", 3, time.time())
    [api] = service.api_processes()
    api.suspend()
    try:
        assert (
            caller.call(service.url, "choose", name, {}, ["a"], "plain", constants={}) == FALLBACK
        )
        with pytest.raises(RuntimeError, match=r"Timeout|AbortError"):
            caller.call(*reward, constants=PATIENT | {"REWARD_SECONDS": 0.05})
    finally:
        api.resume()
    caller.call(*reward)
    assert service.call("GET", f"/decisions/{name}")["reward"] == 3
