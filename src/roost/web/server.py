"""Listening, and putting the guard, the API and the page together."""

import asyncio
import errno
import logging
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from uvicorn.protocols.http.h11_impl import H11Protocol

from roost.core import websites
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.style import Style
from roost.ui.desk import Desk
from roost.web import answers, calling, pages, uploads, viewer
from roost.web.guard import MAX_BODY, Guard
from roost.web.held import Held
from roost.web.passes import Passes
from roost.web.visitors import Visitor, Visitors

HOST = "127.0.0.1"
KEEP_ALIVE = 300  # seconds; each new connection costs a search for its process
LEAVING = 2  # seconds for requests to notice that they were cut off


class Connection(H11Protocol):
    """ASGI knows only requests. Those of one connection share a `state.visitor`."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.app_state = self.app_state | {"visitor": Visitor(transport)}
        super().connection_made(transport)


class Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again, and so leave no time to tidy."""
        for heeded in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(heeded) != signal.SIG_IGN:  # as under nohup
                signal.signal(heeded, self.handle_exit)
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Streams and waits never end by themselves."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


def serve(home: Home, port: int, style: Style, ready: Callable[[str, Passes], None]) -> None:
    """Until a signal says to stop. `ready` is given the address."""
    desk, passes = Desk(home, "web", style), Passes(home)
    with _listen(home, port) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        with websites.announced(home, url):
            ready(url, passes)
            uploads.tidy(home)
            asyncio.run(_serve(desk, passes, listener))


async def _serve(desk: Desk, passes: Passes, listener: socket.socket) -> None:
    api = [*Held(desk.client).routes(), *calling.routes(desk.client), *viewer.routes(desk)]
    app = Starlette(routes=[*api, *pages.routes(desk)], exception_handlers={RoostError: _refuse})
    config = uvicorn.Config(
        Guard(app, desk.home, passes, Visitors(desk.client)),
        http=Connection,
        ws="websockets-sansio",
        ws_max_size=MAX_BODY,
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        log_level=logging.ERROR,  # its notes quote addresses, which may hold the token
        timeout_keep_alive=KEEP_ALIVE,
        timeout_graceful_shutdown=LEAVING,
    )
    async with asyncio.TaskGroup() as tasks:
        following = tasks.create_task(desk.run())
        await Server(config).serve([listener])
        following.cancel()


async def _refuse(request: Request, error: Exception) -> Response:
    assert isinstance(error, RoostError)
    return answers.refusal(request, error)


def _listen(home: Home, port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        cure = "Choose another with --port; 0 takes a free one."
        if getattr(error, "errno", None) != errno.EADDRINUSE:
            raise RoostError(
                Code.INVALID_INPUT, f"cannot listen on port {port}: {error}", cure
            ) from None
        for other in websites.serving(home):
            if other.url.endswith(f":{port}"):
                why = f"`roost web` is already serving {other.url}, as process {other.pid}"
                cure = "Open that. For a new token, stop it and start it again."
                raise RoostError(Code.CONFLICT, why, cure) from None
        raise RoostError(Code.CONFLICT, f"another program has port {port}", cure) from None
