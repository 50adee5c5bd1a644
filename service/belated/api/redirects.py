"""Makes the redirect for a trailing slash work behind a proxy."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class RelativeRedirects:
    """Middleware. Starlette's address is absolute, and so lacks a proxy's scheme and prefix."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_relative(message: Message) -> None:
            if message.get("status") == 307:
                headers = MutableHeaders(scope=message)
                path, query = urlsplit(headers["location"])[2:4]
                to_root = "../" * (scope["raw_path"].count(b"/") - 1)
                headers["location"] = f"./{to_root}{path[1:]}{query and '?'}{query}"
            await send(message)

        await self._app(scope, receive, send_relative)
