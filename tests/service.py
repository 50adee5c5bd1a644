"""A real `belated serve`, for tests to call, stop and kill."""

import sys
from pathlib import Path

from belated_sim.servers import wait_for
from benchmarks.servers import InspectedService, is_alive

BELATED = str(Path(sys.executable).with_name("belated"))
BELATED_SIM = str(Path(sys.executable).with_name("belated-sim"))

eventually = wait_for


class Service(InspectedService):
    """`api` is a client that never retries, and `client` its httpx client, for raw answers."""

    def __init__(self, data_dir, **variables):
        super().__init__(data_dir, **variables)
        key = self.environment.get("BELATED_ADMIN_KEYS", "").partition(",")[0]
        self.api = self.connect(key, retry=False)
        self.client = self.api.http

    def __exit__(self, *_):
        self.kill()

    def call(self, method, path, body=None):
        return self.api.request(method, path, body)

    def put(self, name, **settings):
        return self.api.put_bandit(name, **settings)

    def stats(self, name):
        return self.api.get_bandit(name)["stats"]

    def sync(self, name):
        return self.api.sync(name)

    def decide(self, name, **request):
        """Unlike the client's `decide`, it leaves the id to the service."""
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
        self.api.reward_batch(reports)


def has_ended(process):
    return not is_alive(process)
