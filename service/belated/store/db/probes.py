"""A write that changes nothing that matters."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, update

from belated.store.db.tables import probes


def write(connection: Connection, requests: Sequence[None]) -> Sequence[None]:
    connection.execute(update(probes).values(time=time.time()))
    return requests
