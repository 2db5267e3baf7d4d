"""One tab's WebSocket, over which its list and its view are pushed.

tab → server   {visible}, with {url, visit, width} to look at a place, or with {next: true}
server → tab   {list, title, now}; {view, visit}; {go} or {said}, in answer to `next`
"""

import asyncio
import logging
from contextlib import aclosing, suppress
from importlib import import_module

import msgspec
from msgspec import Struct
from starlette.websockets import WebSocket, WebSocketDisconnect

from roost.core import clock
from roost.core.errors import Code, RoostError
from roost.ui import everywhere, triage
from roost.ui.desk import Desk
from roost.ui.places import Place
from roost.web.page import Page

logger = logging.getLogger(__name__)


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
            with suppress(msgspec.DecodeError):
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
            return
        if row := triage.next_needing(triage.grouped(self._desk), self._place.id):
            await self._send(go=row.place.url)
        else:
            await self._send(said=triage.CALM)

    async def _push_list(self) -> None:
        desk, page = self._desk, Page(self._desk, Place(), self._visible)
        async for _ in desk.changes():
            html = page.draw(
                "list.html",
                groups=(groups := triage.grouped(desk)),
                titles=triage.TITLES,
                banner=everywhere.banner(desk),
                actions=everywhere.actions(desk),
            )
            await self._send(list=html, title=triage.title(groups), now=clock.now())

    async def _push_view(self, url: str, visit: int, width: int) -> None:
        """A view that fails says why in its own place, and leaves the rest of the tab working."""
        page, last = Page(self._desk, Place(), self._visible, width), None
        try:
            page.place = self._place = Place.at(url)
            view = import_module(f"roost.web.views.{page.place.view}")
            async with aclosing(view.show(page)) as drawings:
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
        with suppress(WebSocketDisconnect, RuntimeError):  # the tab has gone, as `_listen` will see
            await self._socket.send_text(msgspec.json.encode(message).decode())
