"""Runs the services of docker-compose.yml as local processes, for want of a Docker engine."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psycopg
import yaml

from belated_sim.servers import free_port, wait_for

ROOT = Path(__file__).parent.parent.parent
PORTS = {
    "api": "8000",
    "postgres": "5432",
    "prometheus": "9090",
    "redis": "6379",
    "simulator": "8001",
}
FOLDERS = r"(?<!\w)/(data|tmp|etc|prometheus)\b"


def compose_config(env_file, *flags):
    command = ["docker-compose", "--env-file", env_file, *flags, "config"]
    environment = {"PATH": os.environ["PATH"]}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def read_services(env_file):
    result = compose_config(env_file, "--profile", "simulator")
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout)["services"]


def mounted_folders(service):
    """The repository's folders, by their paths in the container."""
    mounts = [volume.split(":")[:2] for volume in service.get("volumes", [])]
    return {inside: Path(source) for source, inside in mounts if source.startswith("/")}


class LocalStack:
    """Only hosts, ports and paths differ from the file. Each service gets a folder as its root."""

    def __init__(self, services, folder, postgres):
        self._services, self._folder, self._postgres = services, folder, postgres
        self._ports = {port: free_port() for port in PORTS.values()}
        self._ports[PORTS["postgres"]] = postgres.port
        self._processes = {}
        self.url = f"http://127.0.0.1:{self.port('api')}"

    def __enter__(self):
        self._set_up_postgres()
        return self

    def __exit__(self, *_):
        for process in self._processes.values():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def up(self, name):
        """Starts a service once those that it depends on are healthy."""
        for other in self._services[name].get("depends_on", {}):
            self.up(other)
            self.wait_until_healthy(other)
        if name != "postgres" and name not in self._processes:
            service = self._services[name]
            command = shlex.split(
                self._local(name, service.get("entrypoint") or service["command"])
            )
            self._mount(name)
            options = self._options(name)
            self._processes[name] = subprocess.Popen(command, start_new_session=True, **options)

    def stop(self, name):
        """Returns the exit status."""
        process = self._processes[name]
        process.send_signal(signal.Signals[self._services[name].get("stop_signal", "SIGTERM")])
        return process.wait(120)

    def run(self, name, command):
        """A list of arguments or a line of shell, as if in the service's container."""
        local, options = self._local(name, command), self._options(name)
        shell = isinstance(command, str)
        return subprocess.run(local, shell=shell, capture_output=True, text=True, **options)

    def healthy(self, name):
        test = self._services[name]["healthcheck"]["test"]
        return self.run(name, test[1:] if test[0] == "CMD" else test).returncode == 0

    def wait_until_healthy(self, name):
        def check():
            assert name == "postgres" or self._processes[name].poll() is None, f"{name} exited"
            return self.healthy(name)

        wait_for(check, seconds=120)

    def path(self, name, inside):
        return self._folder / name / inside.lstrip("/")

    def port(self, name):
        return self._ports[PORTS[name]]

    def _mount(self, name):
        for inside, source in mounted_folders(self._services[name]).items():
            self.path(name, inside).mkdir(parents=True)
            for file in source.iterdir():
                (self.path(name, inside) / file.name).write_text(
                    self._local(name, file.read_text())
                )

    def _options(self, name):
        for inside in ("/data", "/tmp"):
            self.path(name, inside).mkdir(parents=True, exist_ok=True)
        of_image = dict(re.findall(r"(BELATED_\w+)=(\S+)", (ROOT / "Dockerfile").read_text()))
        variables = self._local(name, of_image | self._services[name]["environment"])
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        inherited = {"PATH": path, "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        return {"env": inherited | variables, "cwd": self.path(name, "/data")}

    def _local(self, name, value):
        text = json.dumps(value).replace("0.0.0.0", "127.0.0.1")
        for host, port in re.findall(r'[/@"]([a-z]+):(\d+)\b', text):
            assert PORTS[host] == port
            text = text.replace(f"{host}:{port}", f"127.0.0.1:{port}")
        text = re.sub(r"\b\d{4}\b", lambda found: str(self._ports.get(found[0], found[0])), text)
        text = re.sub(FOLDERS, lambda found: str(self.path(name, found[0])), text)
        return json.loads(text)

    def _set_up_postgres(self):
        """Does with its variables what the image's entry point does."""
        variables = self._services["postgres"]["environment"]
        user, password, database = (variables[f"POSTGRES_{v}"] for v in ("USER", "PASSWORD", "DB"))
        with psycopg.connect(self._postgres.new_database(), autocommit=True) as connection:
            connection.execute(f"ALTER ROLE {user} PASSWORD '{password}'")
            connection.execute(f"CREATE DATABASE {database}")
            [rules] = connection.execute("SHOW hba_file").fetchone()
            Path(rules).write_text("host all all all scram-sha-256\n")
            connection.execute("SELECT pg_reload_conf()")
