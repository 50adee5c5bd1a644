"""`belated serve`: prepares the data folder, then runs the API beside a learner."""

import logging
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import filelock
import uvicorn
from sqlalchemy.exc import DatabaseError

from belated.api.app import create_app
from belated.cli.supervisor import Supervisor
from belated.config import Config
from belated.domain.errors import BelatedError
from belated.snapshots.folder import SnapshotFolder
from belated.store import bandits, deletion, migrations
from belated.store.database import Database

log = logging.getLogger(__name__)

_GRACE_SECONDS = 5


def serve(config: Config, host: str, port: int) -> None:
    server = uvicorn.Server(
        uvicorn.Config(
            create_app(config),
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=int(config.sync_timeout_seconds) + _GRACE_SECONDS,
        )
    )
    # uvicorn raises a signal again once it has drained, which would skip stopping the learner.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: setattr(server, "should_exit", True))

    with _listen(host, port) as listener, _prepared(config.data_dir), Supervisor(config.data_dir):
        address = f"[{host}]" if ":" in host else host
        log.info("Serving on http://%s:%d (see /docs), data in %s", address, port, config.data_dir)
        server.run([listener])
    if not server.started and not server.should_exit:
        raise BelatedError("the API failed to start")
    log.info("Stopped")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise BelatedError(f"cannot listen: {error.strerror}. Change --host or --port") from error


@contextmanager
def _prepared(data_dir: Path) -> Iterator[None]:
    """Claims the folder, migrates it and clears up after a crash."""
    with ExitStack() as stack:
        try:
            data_dir.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(data_dir / "serve.lock", timeout=1))
            with closing(Database(data_dir)) as database:
                migrations.upgrade(database)
                deletion.finish_interrupted(database)
                with database.read() as connection:
                    SnapshotFolder(data_dir).tidy(bandits.heads(connection))
        except filelock.Timeout:
            message = f"another belated is using {data_dir}. Stop it, or change --data-dir"
            raise BelatedError(message) from None
        except (OSError, DatabaseError) as error:
            cause = error.orig if isinstance(error, DatabaseError) else error
            raise BelatedError(f"cannot use --data-dir {data_dir}: {cause}") from error
        yield
