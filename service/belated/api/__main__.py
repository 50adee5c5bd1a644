"""An API process, as `belated serve` starts it: with the number of a socket that listens."""

import gc
import signal
import socket
import sys
from functools import partial
from typing import Any, cast

import uvicorn

from belated.api.app import create_app
from belated.api.protocol import GatheringProtocol
from belated.config import Config, read_config
from belated.process import logs
from belated.process.supervision import when_orphaned

_SHARE_OF_SHUTDOWN = 0.35  # for requests in flight. The supervisor kills this process at a half.


def create_server(config: Config) -> uvicorn.Server:
    grace = _SHARE_OF_SHUTDOWN * config.shutdown_seconds
    protocol = partial(GatheringProtocol, config.client_timeout_seconds, grace)
    return uvicorn.Server(
        uvicorn.Config(
            create_app(config),
            http=cast(Any, protocol),
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=config.keep_alive_seconds,
            timeout_graceful_shutdown=int(grace) + 1,
        )
    )


def main(descriptor: int) -> None:
    # Ctrl-C is for the supervisor, which then stops its children in order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    config = read_config()
    logs.set_up(config, "api")
    server = create_server(config)
    when_orphaned(lambda: setattr(server, "should_exit", True))
    # The event loop waits this long for the interpreter, time and again, beside a large request.
    sys.setswitchinterval(0.0005)
    # Requests make few cycles, and by default the collector would look for them in each.
    gc.freeze()
    gc.set_threshold(20_000)
    server.run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    main(int(sys.argv[1]))
