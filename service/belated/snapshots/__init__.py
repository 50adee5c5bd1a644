"""The archive format, and how models and wake-ups travel between learners and API processes.

A transport, the data folder or Redis, holds nothing that cannot be made again.
It may import `config` and the packages below that.
"""

from collections.abc import Callable

from belated.config import Config
from belated.snapshots.folder import FolderTransport
from belated.snapshots.transport import Transport


def open_transport(config: Config, namespace: Callable[[], str]) -> Transport:
    """`namespace` keeps deployments apart in Redis. It is asked at first use."""
    if config.redis_url:
        from belated.snapshots.redis import RedisTransport  # slow to import

        return RedisTransport(config.redis_url, namespace)
    return FolderTransport(config.data_dir, is_shared=not config.database_url)
