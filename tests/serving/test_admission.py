import socket

from belated_sim.servers import wait_for
from tests.service import InProcessService


def test_a_full_queue_turns_large_requests_away_first_and_then_recovers(tmp_path):
    large = {"arms": ["a"], "context": {"text": "x" * 400_000}}
    head = b"POST /decide HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999\r\n\r\n"
    with InProcessService(tmp_path, max_queued_bytes=10**6, no_learner=True) as service:

        def refusal():
            response = service.client.post("/decide", json=large)
            return response.status_code == 503 and response.headers["retry-after"]

        with socket.create_connection(("127.0.0.1", service.port)) as stalled:
            stalled.sendall(head + b" " * 200_000)
            assert wait_for(refusal) == "1"
            assert service.decide("b")["probability"] == 0.5
        wait_for(lambda: not refusal())
