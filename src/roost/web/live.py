"""One tab's WebSocket, over which its list and its view are pushed.

tab → server   {visible}, with {url, visit, width} to look at a place, or with {next: true}
server → tab   {now}, with {list, banner, summary}, {view, visit}, or {go} or {said} for `next`

Each of the tab's messages is answered at once, by which it knows that the socket is alive.
"""

import asyncio
import logging
from contextlib import aclosing, suppress
from importlib import import_module
from typing import get_args

import msgspec
from msgspec import Struct
from starlette.websockets import WebSocket, WebSocketDisconnect

from roost.core import clock
from roost.core.errors import Code, RoostError
from roost.ui import everywhere, triage
from roost.ui.desk import Desk
from roost.ui.places import Place, View
from roost.web.page import Page, templates

logger = logging.getLogger(__name__)
VIEWS = {name: import_module(f"roost.web.views.{name}") for name in get_args(View)}
_GONE = (WebSocketDisconnect, RuntimeError)  # as a tab goes, and at any use of its socket after


class Said(Struct):
    """`visit` counts the tab's moves, so that it can drop what was drawn for an earlier one."""

    visible: bool
    url: str | None = None
    visit: int = 0
    width: int = 0
    next: bool = False


class Tab:
    def __init__(self, desk: Desk, socket: WebSocket) -> None:
        self._desk = desk
        self._socket = socket
        self._visible = asyncio.Event()
        self._place = Place()
        self._viewing: asyncio.Task[None] | None = None

    async def serve(self) -> None:
        await self._socket.accept()
        async with asyncio.TaskGroup() as tasks:
            listing = tasks.create_task(self._push_list())
            with suppress(msgspec.DecodeError, *_GONE):
                async for text in self._socket.iter_text():
                    await self._heed(msgspec.json.decode(text, type=Said), tasks)
            for task in filter(None, [listing, self._viewing]):
                task.cancel()

    async def _heed(self, said: Said, tasks: asyncio.TaskGroup) -> None:
        if said.visible:
            self._visible.set()
        else:
            self._visible.clear()
        if said.url is not None:
            if self._viewing:
                self._viewing.cancel()
            self._viewing = tasks.create_task(self._push_view(said.url, said.visit, said.width))
        if not said.next:
            await self._send()
        elif row := triage.next_needing(triage.grouped(self._desk), self._place.id):
            await self._send(go=row.place.url)
        else:
            await self._send(said=triage.CALM)

    async def _push_list(self) -> None:
        desk, page = self._desk, Page(self._desk, Place(), self._visible)
        async for _ in desk.changes():
            groups, actions = triage.grouped(desk), everywhere.actions(desk)
            await self._send(
                list=page.draw("list.html", groups=groups, titles=triage.TITLES, actions=actions),
                banner=templates.get_template("banner.html").render(banner=everywhere.banner(desk)),
                summary={
                    "title": triage.title(groups),
                    "waiting": len(groups.get("needs", [])),
                    "stale": bool(desk.trouble),
                },
            )

    async def _push_view(self, url: str, visit: int, width: int) -> None:
        """A view that fails says why in its own place, and leaves the rest of the tab working."""
        page, last = Page(self._desk, Place(), self._visible, width), None
        try:
            page.place = self._place = Place.at(url)
            async with aclosing(VIEWS[page.place.view].show(page)) as drawings:
                async for html in drawings:
                    if html != last:
                        await self._send(view=(last := html), visit=visit)
            return
        except RoostError as error:
            refusal = error
        except Exception as error:
            logger.exception("a view failed")
            refusal = RoostError(Code.INTERNAL, f"this view failed: {error!r}")
        await self._send(view=page.draw("refused.html", error=refusal), visit=visit)

    async def _send(self, **message: object) -> None:
        message["now"] = clock.now()
        with suppress(*_GONE):  # as `serve` will see
            await self._socket.send_text(msgspec.json.encode(message).decode())
