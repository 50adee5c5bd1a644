"""What the benchmarks add to the client."""

from collections.abc import Iterable
from typing import Any

from belated_client import ApiError, Client, Decision

LONG_SYNC_SECONDS = 3600  # The client asks again each time that the service gives up.


def decide_all(client: Client, requests: Iterable[Any]) -> list[Decision]:
    """A batch in which any failure is raised."""
    decisions = []
    for result in client.decide_batch(requests):
        if isinstance(result, ApiError):
            raise result
        decisions.append(result)
    return decisions
