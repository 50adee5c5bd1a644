"""Refuses requests when too many bytes of them are waiting, so that memory stays bounded."""

from belated.domain.errors import Unavailable
from belated.serving.offloader import MEDIUM_BYTES


class AdmissionControl:
    def __init__(self, limit: int) -> None:
        self._limit, self._reserved = limit, 0

    def reserve(self, more: int, held: int) -> None:
        """For a request that has `held` already. Large ones get half of the limit at most."""
        limit = self._limit if held + more <= MEDIUM_BYTES else self._limit // 2
        is_alone = self._reserved <= held
        if self._reserved + more > limit and not is_alone:
            raise Unavailable("Too many requests are waiting. Retry the same request")
        self._reserved += more

    def release(self, held: int) -> None:
        self._reserved -= held
