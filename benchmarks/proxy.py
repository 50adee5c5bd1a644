"""A network between the service and PostgreSQL that is slow, goes silent, or mistreats commits."""

import random
import select
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Self

COMMIT = b"COMMIT\0"  # ends both the query and its reply
WROTE = b"INSERT 0 "  # begins the reply to an insert


class Proxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target_port: int) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.target_port, self.port = target_port, self.server_address[1]
        self.chance_of_loss = self.longest_delay = 0.0  # of a commit
        self.latency = 0.0  # of a round trip
        self.is_silent = self.refuses = False  # for new connections
        self.lost = self.overtaken = self.commits = self.round_trips = 0
        self.connections: set[Connection] = set()
        self.has_closed = False

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
        self.has_closed = True

    def url_of(self, target_url: str) -> str:
        return target_url.replace(f":{self.target_port}/", f":{self.port}/")

    def silence_connections(self) -> None:
        """Those that are open pass nothing on any more, not even that one end has closed."""
        for connection in list(self.connections):
            connection.is_silent = True


class Connection(BaseRequestHandler):
    server: Proxy
    has_written = False
    was_answered = True  # since the client last spoke

    def handle(self) -> None:
        if self.server.refuses:
            return
        self.is_silent = self.server.is_silent
        self.server.connections.add(self)
        address = "127.0.0.1", self.server.target_port
        with suppress(ConnectionError), socket.create_connection(address) as target:
            for end in (self.request, target):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self.relay(target)
        self.server.connections.discard(self)

    def relay(self, target: socket.socket) -> None:
        ends, replies = [self.request, target], deque[tuple[float, bytes]]()
        while (ends or replies) and not self.server.has_closed:
            pause = max(replies[0][0] - time.monotonic(), 0) if replies else 1
            for source in select.select(ends, [], [], pause)[0]:
                if not (data := source.recv(2**16)):
                    ends.remove(source)
                if self.is_silent:
                    continue
                if source is target:
                    replies.append((time.monotonic() + self.server.latency, data))
                elif not data:
                    return
                else:
                    self.server.round_trips += self.was_answered
                    self.was_answered = False
                    self.delay_a_commit(data)
                    target.sendall(data)
            while replies and replies[0][0] <= time.monotonic():
                if not (data := replies.popleft()[1]) or self.loses(data):
                    return
                self.was_answered = True
                self.request.sendall(data)

    def delay_a_commit(self, query: bytes) -> None:
        if COMMIT in query and self.has_written:
            before = self.server.commits
            time.sleep(random.random() * self.server.longest_delay)
            self.server.overtaken += self.server.commits > before

    def loses(self, reply: bytes) -> bool:
        self.has_written |= WROTE in reply
        if COMMIT not in reply or not self.has_written:
            return False
        self.has_written = False
        self.server.commits += 1
        lost = random.random() < self.server.chance_of_loss
        self.server.lost += lost
        return lost
