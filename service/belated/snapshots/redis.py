"""The transport for several hosts: a Redis hash for each bandit, and wake-ups by pub/sub."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import redis
import structlog

from belated.snapshots.transport import Role, older_than

log = structlog.get_logger(__name__)

_TIMEOUT_SECONDS = 1
_BACKOFF_SECONDS = 3  # after a failure, so that a frozen server is not waited for again and again
_EXPIRY_SECONDS = 7 * 86_400


class RedisTransport:
    def __init__(self, url: str) -> None:
        self._redis = redis.Redis.from_url(
            url,
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
            health_check_interval=10,
        )
        self._retry_at = 0.0
        self._is_down = False

    def put(self, bandit_id: int, label: str, snapshot: bytes, keep_from: int) -> bool:
        def put(server: Any) -> bool:
            key = _key(bandit_id)
            labels = (each.decode(errors="replace") for each in server.hkeys(key))
            with server.pipeline(transaction=False) as steps:
                if old := older_than(keep_from, labels):
                    steps.hdel(key, *old)
                steps.hset(key, label, snapshot).expire(key, _EXPIRY_SECONDS).execute()
            return True

        return bool(self._attempt(put))

    def get(self, bandit_id: int, label: str) -> bytes | None:
        return self._attempt(lambda server: server.hget(_key(bandit_id), label))

    def has(self, bandit_id: int, label: str) -> bool:
        return bool(self._attempt(lambda server: server.hexists(_key(bandit_id), label)))

    def drop(self, bandit_id: int, label: str | None = None) -> None:
        key = _key(bandit_id)
        self._attempt(lambda server: server.hdel(key, label) if label else server.delete(key))

    def notify(self, role: Role, bandit_id: int) -> None:
        self._attempt(lambda server: server.publish(_channel(role), bandit_id))

    @contextmanager
    def subscribed(self, role: Role, callback: Callable[[int], object]) -> Iterator[None]:
        stopping = threading.Event()

        def listen(server: Any) -> None:
            with closing(server.pubsub(ignore_subscribe_messages=True)) as subscription:
                subscription.subscribe(_channel(role))
                while not stopping.is_set():
                    message = subscription.get_message(timeout=_TIMEOUT_SECONDS)
                    if message and message["data"].isdigit() and not stopping.is_set():
                        callback(int(message["data"]))

        def keep_listening() -> None:
            while not stopping.is_set():
                self._attempt(listen)
                stopping.wait(_TIMEOUT_SECONDS)

        threading.Thread(target=keep_listening, name="notifications", daemon=True).start()
        try:
            yield
        finally:
            stopping.set()

    def _attempt(self, command: Callable[[redis.Redis], Any]) -> Any:
        """None if Redis fails."""
        if time.monotonic() < self._retry_at:
            return None
        try:
            result = command(self._redis)
        except (redis.RedisError, OSError) as error:
            self._retry_at = time.monotonic() + _BACKOFF_SECONDS
            if not self._is_down:
                log.warning("redis_unavailable", cause=type(error).__name__)
            self._is_down = True
            return None
        if self._is_down:
            log.info("redis_available")
        self._is_down = False
        return result


def _key(bandit_id: int) -> str:
    return f"belated:snapshots:{bandit_id}"


def _channel(role: Role) -> str:
    return f"belated:wake:{role}"
