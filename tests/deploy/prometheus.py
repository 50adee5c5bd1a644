"""The committed rules, and a real Prometheus to ask."""

from contextlib import suppress

import httpx
import yaml

from belated_sim.servers import free_port
from benchmarks.servers import InstalledServer
from tests.deploy.compose import ROOT

FOLDER = ROOT / "deploy/prometheus"
RULES = [
    rule
    for group in yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
    for rule in group["rules"]
]


class Prometheus(InstalledServer):
    program = "prometheus"

    def __init__(self, folder):
        self.port = free_port()
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        super().__init__(folder, [*flags, f"--web.listen-address=127.0.0.1:{self.port}"])

    def is_ready(self):
        return is_ready(self.port)


def is_ready(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/-/ready", trust_env=False).is_success
    return False


def ask(port, path, **parameters):
    url = f"http://127.0.0.1:{port}/api/v1/{path}"
    response = httpx.get(url, params=parameters, timeout=60, trust_env=False)
    assert response.is_success, f"{parameters}: {response.text}"
    return response.json()["data"]


def query(port, expression):
    return ask(port, "query", query=expression)["result"]
