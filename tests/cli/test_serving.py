import os
import signal
import socket
import subprocess
from contextlib import closing

import pytest

from belated.store.db.database import connect
from belated_sim.servers import Server, free_port, wait_for
from tests import commands
from tests.service import BELATED, InProcessService, Service, has_ended


def refusal(port, data_dir, **variables):
    command = [BELATED, "serve", "--port", str(port), "--data-dir", str(data_dir)]
    result = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=60, check=False
    )
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.parametrize(
    "stop",
    [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGTERM)],
    ids=["Ctrl-C", "SIGTERM"],
)
def test_stopping_finishes_what_is_in_flight_and_leaves_no_process(tmp_path, stop):
    body = b'{"bandit": "b", "decision_id": "in-flight", "arms": ["a"]}'
    head = (
        b"POST /decide HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
    )
    with Service(tmp_path) as service:
        service.put("b")
        service.sync("b")
        learner = service.learner()
        with socket.create_connection(("127.0.0.1", service.port), timeout=60) as connection:
            connection.sendall(head)
            assert b"100 Continue" in connection.recv(1000)
            stop(service.process.pid)
            wait_for(lambda: refuses_connections(service.port))
            connection.sendall(body)
            assert b"200 OK" in connection.recv(1000)
        assert service.process.wait(60) == 0
        assert has_ended(learner)

    with InProcessService(tmp_path, no_learner=True) as service:
        assert service.call("GET", "/decisions/in-flight")["arm"] == "a"


def test_the_learner_does_not_outlive_a_killed_server(tmp_path):
    with Service(tmp_path) as service:
        learner = service.learner()
        service.process.kill()
        assert wait_for(lambda: has_ended(learner))


def test_a_second_server_is_told_what_is_taken(service, tmp_path):
    assert "--port" in refusal(service.port, tmp_path)
    assert "another belated is using" in refusal(free_port(), service.data_dir)


def test_a_bad_folder_or_variable_is_named(tmp_path):
    (tmp_path / "belated.db").write_text("not a database, but worth keeping" * 10)
    assert "not a database" in refusal(free_port(), tmp_path)
    assert (tmp_path / "belated.db").read_text().startswith("not a database")
    assert "--data-dir" in refusal(free_port(), tmp_path / "belated.db")
    assert "BELATED_MAX_ARMS" in refusal(free_port(), tmp_path, BELATED_MAX_ARMS="many")


@pytest.mark.parametrize(
    ("names", "error"),
    [
        (["ADMIN_KEY"], "Did you mean BELATED_ADMIN_KEYS?"),
        (["APIKEYS"], "Did you mean BELATED_API_KEYS?"),
        (["DATABASE_URI"], "Did you mean BELATED_DATABASE_URL?"),
        (["API_KEY", "API_KEYS", "KEY", "SIM_KEY", "URL", "SERVICE_HOST"], "--port"),
    ],
)
def test_a_misspelt_variable_is_not_passed_over(service, tmp_path, monkeypatch, names, error):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    for name in names:
        monkeypatch.setenv(f"BELATED_{name}", "hush")
    result = commands.run("serve", "--port", service.port, "--data-dir", tmp_path)
    assert (result.exit_code, error in result.stderr, "hush" in result.stderr) == (1, True, False)


def test_with_no_keys_only_loopback_is_served(service, tmp_path):
    # The port is taken, so nothing would be opened even if the check failed.
    assert "--insecure" in refusal(service.port, tmp_path, BELATED_HOST="0.0.0.0")


def test_a_bad_url_is_named_without_its_password(tmp_path):
    for url in ("mysql://me:hush@localhost/db", f"postgresql://me:hush@127.0.0.1:{free_port()}/db"):
        message = refusal(free_port(), tmp_path, BELATED_DATABASE_URL=url)
        assert "DATABASE_URL" in message or "--database-url" in message
        assert "hush" not in message


def test_a_redis_option_that_could_never_work_is_named(tmp_path):
    url = f"redis://127.0.0.1:{free_port()}/0?tls=yes"
    assert "'tls'" in refusal(free_port(), tmp_path, BELATED_REDIS_URL=url)


def test_sigterm_ends_a_wait_to_upgrade(tmp_path, postgres_url):
    command = [BELATED, "serve", f"--port={free_port()}", f"--database-url={postgres_url}"]
    with (
        closing(connect(tmp_path, postgres_url)) as database,
        database.upgrading() as connection,
        Server(command) as server,
    ):
        wait_for(
            lambda: connection.exec_driver_sql("SELECT 1 FROM pg_locks WHERE NOT granted").all()
        )
        server.process.terminate()
        assert server.process.wait(20) == 0
