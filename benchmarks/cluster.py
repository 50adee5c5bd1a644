"""A whole service as real processes: two API workers, learners, and their stores."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx
import psutil
from sqlalchemy import Row, text

from belated.domain.errors import Unavailable
from belated.store.db.database import connect
from belated_sim.local_service import free_port
from benchmarks.servers import Postgres, Redis, kill_tree

T = TypeVar("T")

WORKERS = 2
PATIENCE_SECONDS = 180


def wait_for(attempt: Callable[[], T | None], pause: float = 0.05) -> T:
    """The first true result of `attempt`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := attempt()):
        if time.monotonic() > deadline:
            raise TimeoutError("it never happened")
        time.sleep(pause)
    return result


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def frozen(*processes: psutil.Process) -> Iterator[None]:
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


class Command:
    """One `belated` command, which can be started again after it has been killed."""

    def __init__(self, environment: dict[str, str], *arguments: str) -> None:
        self._environment, self._arguments = environment, arguments
        self.process: psutil.Popen | None = None

    def start(self) -> None:
        if self.process is None or self.process.poll() is not None:
            command = [sys.executable, "-P", "-m", "belated.cli", *self._arguments, "--quiet"]
            self.process = psutil.Popen(command, env=self._environment, stdin=subprocess.DEVNULL)

    def kill(self) -> None:
        if self.process and self.process.poll() is None:
            kill_tree(self.process.pid)
            self.process.wait()

    def family(self) -> list[psutil.Process]:
        if self.process is None or self.process.poll() is not None:
            return []
        return list(filter(is_alive, [self.process, *self.process.children()]))


class Cluster:
    """`belated serve` with `learners` times `belated learn`, or with a learner of its own."""

    postgres: Postgres
    redis: Redis

    def __init__(self, folder: Path, variables: dict[str, str], learners: int = 0) -> None:
        self.data_dir = folder / "data"
        self.data_dir.mkdir()
        self.variables = variables | {"BELATED_DATA_DIR": str(self.data_dir)}
        self.database = connect(self.data_dir, variables.get("BELATED_DATABASE_URL"))
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.client = self.new_client(limits=httpx.Limits(max_keepalive_connections=0))

        inherited = {k: v for k, v in os.environ.items() if not k.startswith("BELATED_")}
        environment = inherited | self.variables
        flags = ["--port", str(port), "--workers", str(WORKERS)]
        self._server = Command(environment, "serve", *flags, *["--no-learner"] * bool(learners))
        self._learners = [Command(environment, "learn") for _ in range(learners)]

    def new_client(self, **options: Any) -> httpx.Client:
        return httpx.Client(base_url=self.url, timeout=PATIENCE_SECONDS, trust_env=False, **options)

    def start(self) -> None:
        """Starts what is not running, and waits until every process is at work."""
        self._server.start()
        wait_for(self.is_ready)
        for learner in self._learners:
            learner.start()
        wait_for(lambda: len(self.workers()) == WORKERS and self._all_learners_have_joined())
        for worker in self.workers():
            self.client_of(worker).close()

    def kill(self) -> None:
        for command in [*self._learners, self._server]:
            command.kill()

    def close(self) -> None:
        self.kill()
        self.client.close()
        self.database.close()

    def is_ready(self) -> bool:
        with suppress(httpx.TransportError):
            return self.client.get("/readyz").is_success
        return False

    def processes(self) -> list[psutil.Process]:
        return [each for command in [self._server, *self._learners] for each in command.family()]

    def workers(self) -> list[psutil.Process]:
        return self._running("belated.api")

    def learners(self) -> list[psutil.Process]:
        return self._running("belated.worker")

    def learner_of(self, bandit: str) -> psutil.Process | None:
        holders = self.query(
            "SELECT learners.name FROM learners JOIN leases ON learner_id = learners.id"
            " WHERE bandit_id = :id",
            id=self.bandit_id(bandit),
        )
        return self._learners_by_name().get(holders[0].name) if holders else None

    def client_of(self, worker: psutil.Process) -> httpx.Client:
        """A client whose connection this worker holds, because no other could accept it."""
        client = self.new_client()
        with frozen(*(other for other in self.workers() if other != worker)):
            client.get("/healthz").raise_for_status()
        return client

    def call(
        self, method: str, path: str, body: Any = None, client: httpx.Client | None = None
    ) -> Any:
        """Tries again for as long as the service asks a caller to."""

        def attempt() -> httpx.Response | None:
            response = (client or self.client).request(method, path, json=body)
            return None if response.status_code in (503, 504) else response

        response = wait_for(attempt).raise_for_status()
        return response.json() if response.content else None

    def stats(self, bandit: str) -> Any:
        return self.call("GET", f"/bandits/{bandit}")["stats"]

    def sync(self, bandit: str) -> int:
        return self.call("POST", f"/bandits/{bandit}/sync")["model_version"]

    def bandit_id(self, bandit: str) -> int:
        return self.query("SELECT id FROM bandits WHERE name = :n AND NOT deleted", n=bandit)[0].id

    def query(self, sql: str, **values: Any) -> list[Row[Any]]:
        def run() -> list[Row[Any]]:
            with self.database.read() as connection:
                return list(connection.execute(text(sql), values))

        with suppress(Unavailable):  # The connection may be from before a restart.
            return run()
        return run()

    def _all_learners_have_joined(self) -> bool:
        joined = {row.name for row in self.query("SELECT name FROM learners")}
        return joined == set(self._learners_by_name()) and len(joined) >= (len(self._learners) or 1)

    def _learners_by_name(self) -> dict[str, psutil.Process]:
        if not self._learners:
            return dict(zip(["built-in"], self.learners(), strict=False))
        return {f"{socket.gethostname()}:{learner.pid}": learner for learner in self.learners()}

    def _running(self, module: str) -> list[psutil.Process]:
        found = []
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                if module in process.cmdline():
                    found.append(process)
        return found


@contextmanager
def on_sqlite(**variables: str) -> Iterator[Cluster]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Cluster(Path(folder), variables)) as cluster,
    ):
        cluster.start()
        yield cluster


@contextmanager
def on_servers(learners: int = 2, **variables: str) -> Iterator[Cluster]:
    """With a Redis of its own, and a PostgreSQL too unless the variables name a database."""
    with ExitStack() as stack:

        def new_folder() -> Path:
            return Path(stack.enter_context(tempfile.TemporaryDirectory()))

        postgres = None
        if "BELATED_DATABASE_URL" not in variables:
            postgres = stack.enter_context(Postgres(new_folder()))
            variables["BELATED_DATABASE_URL"] = postgres.new_database()
        redis = stack.enter_context(Redis(new_folder()))
        variables["BELATED_REDIS_URL"] = redis.url
        cluster = stack.enter_context(closing(Cluster(new_folder(), variables, learners)))
        cluster.redis = redis
        if postgres:
            cluster.postgres = postgres
        cluster.start()
        yield cluster
