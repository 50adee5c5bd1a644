"""A real `belated serve`, for tests to call, stop and kill."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from belated_sim.local_service import free_port, wait_until_ready

BELATED = str(Path(sys.executable).with_name("belated"))
BELATED_SIM = str(Path(sys.executable).with_name("belated-sim"))


class Service:
    def __init__(self, data_dir, **variables):
        self.data_dir = data_dir
        self.environment = os.environ | {
            f"BELATED_{name.upper()}": str(value) for name, value in variables.items()
        }

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.port = free_port()
        command = [BELATED, "serve", "--port", str(self.port), "--data-dir", str(self.data_dir)]
        self.process = subprocess.Popen(command, env=self.environment, start_new_session=True)
        try:
            self.url = wait_until_ready(f"http://127.0.0.1:{self.port}", self.process)
        except BaseException:
            self.kill()
            raise
        key = self.environment.get("BELATED_ADMIN_KEYS", "").partition(",")[0]
        headers = {"Authorization": f"Bearer {key}"} if key else None
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=90, trust_env=False)

    def kill(self):
        """`kill -9` of every process."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def learner(self):
        return eventually(lambda: self.children("belated.worker"))[0]

    def children(self, module):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if not has_ended(child) and module in child.cmdline()]

    def call(self, method, path, body=None):
        response = self.client.request(method, path, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def put(self, name, **settings):
        return self.call("PUT", f"/bandits/{name}", settings)

    def stats(self, name):
        return self.call("GET", f"/bandits/{name}")["stats"]

    def sync(self, name):
        return self.call("POST", f"/bandits/{name}/sync")["model_version"]

    def decide(self, name, **request):
        return self.call("POST", "/decide", {"bandit": name, "arms": ["a", "b"], **request})

    def decide_many(self, name, count, **request):
        requests = [{"bandit": name, "arms": ["a", "b"], **request}] * count
        return self.call("POST", "/decide/batch", {"requests": requests})["results"]

    def reward(self, decision_id, reward, **request):
        body = {"decision_id": decision_id, "reward": reward, **request}
        return self.call("POST", "/reward", body)["status"]

    def teach(self, name, pays, count=100, arms=("a", "b"), context=None, **request):
        """Makes decisions, and rewards each with what its arm pays."""
        reports = [
            {"decision_id": answer["decision_id"], "reward": pays[answer["arm"]], **request}
            for answer in self.decide_many(name, count, arms=arms, context=context, **request)
        ]
        self.call("POST", "/reward/batch", {"rewards": reports})


def eventually(attempt, seconds=60):
    """The first true result of `attempt`. It backs off, to leave the CPU to what is awaited."""
    began = time.monotonic()
    while not (result := attempt()):
        waited = time.monotonic() - began
        assert waited < seconds, "it never happened"
        time.sleep(min(0.02 + waited / 10, 1))
    return result


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
