"""Listening, and putting the guard, the API and the page together."""

import asyncio
import errno
import logging
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.routing import Mount, Route
from uvicorn.protocols.http.h11_impl import H11Protocol

from roost.core import websites
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.style import Style
from roost.ui.desk import Desk
from roost.web import answers, calling, openapi, pages, uploads, viewer
from roost.web.guard import MAX_BODY, Guard
from roost.web.held import Held
from roost.web.passes import HANG_UP, Passes
from roost.web.racing import first
from roost.web.visitors import Visitor, Visitors

HOST, PORT = "127.0.0.1", 7667
KEEP_ALIVE = 300  # seconds; each new connection costs a search for its process
LEAVING = 2  # seconds for requests to notice that they were cut off

Ready = Callable[[websites.Serving], None]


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

    def hang_up(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.hang_up()  # streams and waits never end by themselves
        await super().shutdown(sockets)


def serve(home: Home, port: int | None, style: Style, ready: Ready) -> None:
    """Until a signal says to stop."""
    with _listen(home, port) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        uploads.tidy(home)
        asyncio.run(_serve(Desk(home, "web", style), listener, ready))


async def _serve(desk: Desk, listener: socket.socket, ready: Ready) -> None:
    server = Server(_configure(desk))
    asyncio.get_running_loop().add_signal_handler(HANG_UP, server.hang_up)
    with websites.announced(desk.home, f"http://{HOST}:{listener.getsockname()[1]}") as this:
        ready(this)
        await first(server.serve([listener]), desk.run())


def _configure(desk: Desk) -> uvicorn.Config:
    described = Route("/openapi.json", openapi.describe)
    api = [described, *Held(desk.client).routes(), *calling.routes(desk.client)]
    app = Starlette(
        routes=[Mount("/api", routes=api), *viewer.routes(desk), *pages.routes(desk)],
        exception_handlers={RoostError: answers.failed, HTTPException: answers.failed},
    )
    return uvicorn.Config(
        Guard(app, desk.home, Passes(desk.home, os.getpid()), Visitors(desk.client)),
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


def _listen(home: Home, port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(home, 0)
        cure = "Choose another with --port; 0 takes a free one."
        if getattr(error, "errno", None) != errno.EADDRINUSE:
            raise RoostError(
                Code.INVALID_INPUT, f"cannot listen on port {port}: {error}", cure
            ) from None
        for other in websites.serving(home):
            if other.url.endswith(f":{port}"):
                why = f"`roost web` is already serving {other.url}, as process {other.pid}"
                cure = "`roost web`, with no options, opens its page."
                raise RoostError(Code.CONFLICT, why, cure) from None
        raise RoostError(Code.CONFLICT, f"another program has port {port}", cure) from None
