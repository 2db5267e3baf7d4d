"""A page's terminal, attached to a keeper as any viewer is. No daemon is between them.

    page → server   bytes: keys · {cols, rows}: first, and when it changes · {taken}: bytes drawn
    server → page   bytes: output · {over}: why there will be no more

The keeper is handed one end of a socket pair for its terminal. While the page has much left to
draw, the other end is not read, and so the keeper passes it over and repaints it later.
"""

import asyncio
import socket
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec import Struct
from starlette.routing import BaseRoute, Mount, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket, WebSocketDisconnect

from roost.core import viewing, wire
from roost.core.errors import Code, RoostError
from roost.core.style import safe
from roost.terminals import api
from roost.ui.desk import Desk
from roost.web.racing import first

CHUNK = 1 << 16
UNDRAWN = 256 << 10  # the most bytes that a page is sent ahead


class Note(Struct):
    cols: int = 0
    rows: int = 0
    taken: int = 0


def routes(desk: Desk) -> list[BaseRoute]:
    async def view(page: WebSocket) -> None:
        await page.accept()
        with suppress(WebSocketDisconnect, OSError, msgspec.DecodeError):
            await Viewer(desk, page).run()
            await page.close()

    nicegui = find_spec("nicegui")  # which is installed only for these files, and slow to import
    assert nicegui and nicegui.origin
    xterm = StaticFiles(directory=Path(nicegui.origin).with_name("elements") / "xterm" / "dist")
    return [WebSocketRoute("/live/terminal/{session}", view), Mount("/static/xterm", xterm)]


class Viewer:
    def __init__(self, desk: Desk, page: WebSocket) -> None:
        self._desk = desk
        self._page = page
        self._session: str = page.path_params["session"]
        self._undrawn = 0
        self._drawn = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    async def run(self) -> None:
        size = msgspec.json.decode(await self._receive(), type=Note)
        try:
            attached = await self._desk.call(api.Attach(self._session))
            if not (way_in := attached.viewing()):
                raise RoostError(Code.CONFLICT, f"{attached.session.name} is not a terminal")
        except RoostError as error:
            if error.code != Code.UNAVAILABLE:  # which may pass, and the page tries again
                await self._show_remains(error.message)
            return
        window, theirs = socket.socketpair()
        with window, socket.socket(socket.AF_UNIX) as keeper:
            window.setblocking(False)
            keeper.setblocking(False)
            with theirs:
                await self._loop.sock_connect(keeper, way_in[0])
                hello = viewing.hello(way_in[1], cols=size.cols, rows=size.rows)
                socket.send_fds(keeper, [hello], [theirs.fileno()])
            why = await first(self._show(window, keeper), self._hear(window, keeper))
        if why:
            await self._page.send_json({"over": why[0].upper() + why[1:]})

    async def _show(self, window: socket.socket, keeper: socket.socket) -> str:
        """Until the keeper lets go. Returns why, or nothing if attaching again may help."""
        with suppress(ConnectionResetError):  # it left some keys unread
            while output := await self._loop.sock_recv(window, CHUNK):
                self._undrawn += len(output)
                await self._page.send_bytes(output)
                while self._undrawn > UNDRAWN:
                    self._drawn.clear()
                    await self._drawn.wait()
        frames = wire.Frames()
        while data := await self._loop.sock_recv(keeper, CHUNK):
            for kind, payload in frames.feed(data):
                if kind == wire.GONE:
                    return payload.decode()
        return ""

    async def _hear(self, window: socket.socket, keeper: socket.socket) -> str:
        """Until the page leaves. If the keeper has, it is `_show` that says so."""
        while True:
            heard = await self._receive()
            with suppress(ConnectionError):
                if isinstance(heard, bytes):
                    await self._loop.sock_sendall(window, heard.replace(viewing.DETACH, b""))
                elif (note := msgspec.json.decode(heard, type=Note)).taken:
                    self._undrawn -= note.taken
                    self._drawn.set()
                else:
                    size = viewing.message(cols=note.cols, rows=note.rows)
                    await self._loop.sock_sendall(keeper, size)

    async def _receive(self) -> str | bytes:
        if (message := await self._page.receive())["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        return message.get("text") or message.get("bytes") or b""

    async def _show_remains(self, why: str) -> None:
        with suppress(RoostError):
            left = await self._desk.call(api.Read(self._session, ansi=True))
            await self._page.send_bytes("\r\n".join(left.lines).encode())
        await self._page.send_json({"over": safe(why)})
