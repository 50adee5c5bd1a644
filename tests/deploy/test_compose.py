import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx
import pytest
import yaml

from belated_sim.servers import wait_for
from benchmarks.servers import Postgres, Redis
from tests.deploy.compose import (
    PORTS,
    ROOT,
    LocalStack,
    compose_config,
    mounted_folders,
    read_services,
)
from tests.deploy.prometheus import Prometheus, is_ready, query
from tests.servers import require

SECRETS = ["POSTGRES_PASSWORD", "REDIS_PASSWORD", "GRAFANA_PASSWORD", "API_KEY", "ADMIN_KEY"]


def make_env(folder):
    subprocess.run(["make", "--silent", "-f", ROOT / "Makefile", ".env"], cwd=folder, check=True)
    return dict(line.split("=") for line in (folder / ".env").read_text().splitlines())


@pytest.fixture
def secrets(tmp_path):
    require(shutil.which("docker-compose"), "docker-compose")
    return make_env(tmp_path)


@pytest.fixture
def services(secrets, tmp_path):
    return read_services(tmp_path / ".env")


@pytest.fixture
def stack(services, tmp_path):
    require(Postgres.installed() and Redis.installed(), "PostgreSQL or Redis")
    require(Prometheus.installed(), "Prometheus")
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(Path(folder)) as postgres,
        LocalStack(services, tmp_path, postgres) as local,
    ):
        yield local


def test_secrets_are_random_private_and_made_once(tmp_path):
    made = make_env(tmp_path)
    assert len({value for value in made.values() if len(value) >= 32}) == len(SECRETS)
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
    assert make_env(tmp_path) == made


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(secrets, missing, tmp_path):
    lines = [f"{name}={value}\n" for name, value in secrets.items() if name != missing]
    (tmp_path / ".env").write_text("".join(lines))
    result = compose_config(tmp_path / ".env")
    assert result.returncode != 0
    assert "run make .env" in result.stderr


def test_ports_are_published_on_loopback_only_and_need_a_password(services):
    published = [port for service in services.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in published} == {"127.0.0.1"}
    assert {name for name, service in services.items() if "ports" in service} == {"api", "grafana"}


def test_the_image_has_the_torch_that_is_tested():
    [in_image], [pinned], [tested] = (
        re.findall(r"torch==\S+", (ROOT / name).read_text())
        for name in ("Dockerfile", "constraints.txt", "Makefile")
    )
    assert in_image == pinned == tested


def test_grafana_is_pointed_at_the_dashboards_and_at_prometheus(services):
    grafana = services["grafana"]
    folders = mounted_folders(grafana)
    provisioning = folders["/etc/grafana/provisioning"]
    [provider] = yaml.safe_load((provisioning / "dashboards/belated.yml").read_text())["providers"]
    [source] = yaml.safe_load((provisioning / "datasources/prometheus.yml").read_text())[
        "datasources"
    ]
    home = Path(grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    dashboard = json.loads((folders[provider["options"]["path"]] / home.name).read_text())

    assert str(home.parent) == provider["options"]["path"]
    assert {panel["datasource"]["uid"] for panel in dashboard["panels"]} == {source["uid"]}
    assert source["url"] == f"http://prometheus:{PORTS['prometheus']}"


def test_the_stack_learns_from_the_simulator_and_stops_cleanly(stack, secrets):
    def call(path, key, body=None):
        headers = {"Authorization": f"Bearer {secrets[key]}"} if key else {}
        method = "POST" if body else "GET"
        return httpx.request(method, stack.url + path, json=body, headers=headers, trust_env=False)

    def learning():
        bandits = call("/bandits", "ADMIN_KEY").json()["bandits"]
        return sum(bandit["stats"]["model_version"] > 50 for bandit in bandits) >= 2

    assert not any(stack.healthy(name) for name in ("redis", "api", "learner"))
    stack.up("prometheus")
    stack.up("simulator")
    assert call("/decide", None, {"arms": ["a", "b"]}).status_code == 401
    assert call("/decide", "API_KEY", {"arms": ["a", "b"]}).status_code == 200
    wait_for(learning, seconds=120)
    assert "belated:snapshots:" in stack.run("redis", "redis-cli -p 6379 --scan").stdout
    wait_for(lambda: is_ready(stack.port("prometheus")))
    wait_for(lambda: len(query(stack.port("prometheus"), "up == 1")) == 2)

    for name in ("prometheus", "simulator", "learner", "api", "redis"):
        assert stack.stop(name) == 0
    assert stack.path("simulator", "/data/clicks.png").exists()
    for read_only in ("api", "learner"):
        assert list(stack.path(read_only, "/data").iterdir()) == []

    assert stack.healthy("learner")
    os.utime(stack.path("learner", "/tmp/heartbeat"), (0, 0))
    assert not stack.healthy("learner")
