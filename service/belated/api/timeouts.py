"""uvicorn's HTTP, with deadlines for clients. uvicorn has one only between requests."""

import asyncio
from typing import Any

import orjson
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from belated.api import problems

_MIN_BYTES_A_SECOND = 16 * 1024


class TimeoutProtocol(HttpToolsProtocol):
    """Ends a connection whose request or answer has hardly moved between two checks."""

    def __init__(self, check_seconds: float, grace_seconds: float, **options: Any) -> None:
        super().__init__(**options)
        self._check_seconds, self._grace_seconds = check_seconds, grace_seconds
        self._is_receiving, self._received = False, 0
        self._last_check: tuple[object, bool, int] = None, False, 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(self._check_seconds, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._is_receiving = True
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._is_receiving = False
        super().on_message_complete()

    def shutdown(self) -> None:
        super().shutdown()
        self._timer.cancel()
        detail = "The server is stopping. Retry the same request"
        self._timer = self.loop.call_later(self._grace_seconds, self._end, 503, detail)

    def _check(self) -> None:
        self._timer = self.loop.call_later(self._check_seconds, self._check)
        unsent = self.transport.get_write_buffer_size()
        is_clients_turn = unsent > 0 or (self._is_receiving and not self.flow.read_paused)
        moved = self._received - unsent
        request, was_clients_turn, moved_before = self._last_check
        self._last_check = self.scope, is_clients_turn, moved
        if is_clients_turn and was_clients_turn and request is self.scope:
            if abs(moved - moved_before) < _MIN_BYTES_A_SECOND * self._check_seconds:
                self._end(408, "The request stalled before it was complete. Send it again")
        elif not (self._is_receiving or self._is_answering or self.timeout_keep_alive_task):
            # uvicorn starts this only with an answer, and any byte stops it.
            self.timeout_keep_alive_task = self.loop.call_later(
                self.timeout_keep_alive, self.timeout_keep_alive_handler
            )

    @property
    def _is_answering(self) -> bool:
        return bool(self.cycle) and not self.cycle.response_complete

    def _end(self, status: int, detail: str) -> None:
        if self.transport.is_closing() or self.transport.get_write_buffer_size():
            self.transport.abort()  # Closing would wait for the client to read.
            return
        if not (self.cycle and self.cycle.scope is self.scope and self.cycle.response_started):
            body = orjson.dumps(problems.problem(status, detail))
            head = f"content-type: {problems.MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\n"
            head += "retry-after: 1\r\nconnection: close\r\n\r\n"
            self.transport.write(STATUS_LINE[status] + head.encode() + body)
        self.transport.close()
