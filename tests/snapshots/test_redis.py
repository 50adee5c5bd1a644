import subprocess
from contextlib import ExitStack, closing
from queue import SimpleQueue

import pytest

from belated.config import Config
from belated.domain.errors import InvalidInput
from belated.snapshots.redis import RedisTransport
from belated.store.db import migrations
from belated.store.db.database import connect
from belated.store.state.snapshots import transport_for
from belated_sim.servers import Server, free_port, wait_for
from benchmarks.proxy import Proxy


def transport(url):
    return RedisTransport(url, lambda: "")


def assert_apart(one, other):
    assert one.put(1, "5-one", b"one", keep_from=0)
    assert other.put(1, "9-other", b"other", keep_from=9)
    other.drop(1)
    assert one.get(1, "5-one") == b"one"

    heard = SimpleQueue()
    with one.subscribed("api", heard.put):
        wait_for(lambda: other.notify("api", 2) or one.notify("api", 1) or heard.qsize() > 2)
    assert {heard.get() for _ in range(3)} == {1}


def test_deployments_in_one_redis_database_share_nothing(tmp_path, redis_server):
    with ExitStack() as stack:

        def deploy(folder):
            folder.mkdir()
            migrations.upgrade(database := stack.enter_context(closing(connect(folder))))
            return transport_for(database, Config(redis_url=redis_server.url))

        assert_apart(deploy(tmp_path / "one"), deploy(tmp_path / "other"))


def test_upgraded_deployments_in_two_redis_databases_share_nothing(redis_server):
    server = redis_server.url.removesuffix("/0")
    assert_apart(transport(f"{server}/1"), transport(f"{server}?db=2"))


@pytest.mark.parametrize("options", ["ssl=false", "decode_responses=True", "socket_timeout=5"])
def test_options_that_work(redis_server, options):
    its = transport(f"{redis_server.url}?{options}")
    assert its.put(7, "1-a", b"\xff", keep_from=0)
    assert its.get(7, "1-a") == b"\xff"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("abortConnect=false", "abortConnect"),
        ("ssl_ca_certs=/ca.pem", "rediss://"),
        ("socket_timeout=soon", "socket_timeout"),
        ("ssl=true&ssl_cert_reqs=CERT_NONE", "CERT_NONE"),
    ],
)
def test_options_that_would_fail_later_are_refused(options, named):
    with pytest.raises(InvalidInput, match=named) as refusal:
        transport(f"redis://:hush@127.0.0.1:{free_port()}/0?{options}")
    assert "hush" not in str(refusal.value)


def test_ssl_true_means_tls(tmp_path, redis_server):
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", free_port()
    make = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=localhost"
    make += f" -addext subjectAltName=IP:127.0.0.1 -keyout {key} -out {certificate}"
    subprocess.run(make.split(), check=True, capture_output=True)
    serve = f"redis-server --bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no"
    serve += f" --tls-cert-file {certificate} --tls-key-file {key}"
    url = f"redis://127.0.0.1:{port}/0?ssl=True"
    with Server(serve.split(), cwd=tmp_path, stdout=subprocess.DEVNULL):
        trusting = f"{url}&ssl_ca_certs={certificate}"
        wait_for(lambda: transport(trusting).put(1, "1-a", b"model", keep_from=0), 20)
        assert transport(trusting).get(1, "1-a") == b"model"
        assert transport(url).get(1, "1-a") is None


def test_a_subscription_that_dies_silently_is_made_again(redis_server, monkeypatch):
    monkeypatch.setattr("belated.snapshots.redis._QUIET_SECONDS", 0.5)
    sender, heard = transport(redis_server.url), SimpleQueue()
    with (
        Proxy(redis_server.port) as proxy,
        transport(proxy.url_of(redis_server.url)).subscribed("api", heard.put),
    ):
        wait_for(lambda: sender.notify("api", 1) or heard.qsize(), 20)
        proxy.silence_connections()
        wait_for(lambda: sender.notify("api", 2) or (heard.qsize() and heard.get() == 2), 20)
