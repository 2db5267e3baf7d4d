"""A session's conversation, through a window that holds as much whatever its length.

The window is at the end, and moves on with it. `?around=N` puts it around that event instead, and
`?seq=N` marks the event too. A window that reaches the end goes on from there.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from itertools import dropwhile
from typing import Any, TypeVar

from msgspec import Struct

from roost.agents.api import Reasoning, Text
from roost.core.errors import RoostError
from roost.core.events import Event
from roost.inbox.api import Saw
from roost.sessions import api
from roost.ui import sessions
from roost.ui.blocks import Block, gathered, path_to
from roost.ui.composing import Composer, composer
from roost.ui.desk import Desk
from roost.ui.folding import Fold
from roost.ui.places import Link, Place

STRETCH = 80  # the weight of the blocks that a window opens with, on each side of its event
FIRST_READ, MOST_READ = 64, 16_000  # events, read backwards to find that many blocks
PAGE = 1000  # events that are folded without giving the loop back
FRAME = 0.08  # seconds between drawings, at least
EASE = 3  # and at least this many times as long as the last one took
PATIENCE = 3600  # seconds that one request waits for an event
EMPTY = "Nothing has been said yet"

T = TypeVar("T")


class Window(Struct, frozen=True):
    """It ends with event `last`. `earlier` and `later` are the events to move it around."""

    blocks: list[Block]
    last: int
    earlier: int | None
    later: int | None


class Conversation(Struct, frozen=True, kw_only=True):
    """`sought` is the block to open at, after those that it is inside; `marked` is a search hit's.

    `doing` stands under the last block while the agent works.
    """

    heading: sessions.Heading
    composer: Composer
    blocks: list[Block]
    sought: tuple[str, ...]
    marked: tuple[str, ...]
    doing: str
    earlier: Link | None
    later: Link | None
    latest: Link


async def followed(
    desk: Desk, place: Place, visible: asyncio.Event
) -> AsyncGenerator[Conversation, None]:
    """Now and after each change. A turn's end counts as seen once it is drawn and `visible`."""
    inspections = sessions.followed(desk, place.id)
    now = await anext(inspections)
    windows = _windows(desk, now, _number(place, "around") or _number(place, "seq"))
    window = await anext(windows)
    inspecting, reading = _next(inspections), _next(windows)
    seen, seeing = "", asyncio.ensure_future(asyncio.sleep(0))
    try:
        while True:
            began, session = time.monotonic(), now.session
            yield _conversation(desk, place, now, window)
            turn = session.last_turn if session.unseen and window.last >= _last(now) else None
            if turn and turn.id != seen:
                seeing.cancel()
                seen = turn.id
                seeing = asyncio.create_task(_see(desk, Saw(session.id, seen), visible))
            await asyncio.sleep(max(FRAME, EASE * (time.monotonic() - began)))
            either: list[asyncio.Future[Any]] = [inspecting, reading]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if inspecting.done():
                now, inspecting = inspecting.result(), _next(inspections)
            if reading.done():
                window, reading = reading.result(), _next(windows)
    finally:
        tasks: list[asyncio.Future[Any]] = [inspecting, reading, seeing]
        for task in tasks:
            if not task.cancel() and not task.cancelled():
                task.exception()  # a removal fails both sources, and is told once


def _conversation(desk: Desk, place: Place, now: api.Inspected, window: Window) -> Conversation:
    session, blocks, seq = now.session, window.blocks, _number(place, "seq")
    held = (window.earlier or 0) <= seq <= window.last
    earlier, later = (place.having(around=at) for at in (window.earlier, window.later))
    working = session.state == "working" and not window.later and not session.pauses
    return Conversation(
        heading=sessions.heading(desk, session),
        composer=composer(now, desk.style),
        blocks=blocks,
        sought=path_to(blocks, _number(place, "around") or seq),
        marked=path_to(blocks, seq) if held else (),
        doing=f"Working… {session.reason}".strip() if working else "",
        earlier=Link("Earlier", earlier, "<") if window.earlier else None,
        later=Link("Later", later, ">") if window.later else None,
        latest=Link("Latest", Place("session", place.id), "G"),
    )


async def _windows(desk: Desk, now: api.Inspected, around: int) -> AsyncIterator[Window]:
    id, end = now.session.id, _last(now)
    last = min(around - 1, end) if around else end
    fold, start = await _leading_up_to(desk, now.session, last)
    while last < end and fold.weight < 2 * STRETCH:
        for event in await _read(desk, id, last, PAGE):
            if fold.weight < 2 * STRETCH or event.seq == around:
                fold.feed(event)
                last = event.seq
    while True:
        first = next((block.seq for block in fold.blocks.values()), start + 1)
        earlier = first if start or fold.trimmed else None
        later = last + 1 if last < end else None
        yield Window(gathered(fold.blocks.values()), last, earlier, later)
        if later:
            await asyncio.Event().wait()  # nothing that happens now is in this window
        wait = PATIENCE
        while events := await _read(desk, id, last, PAGE, wait):
            for event in events:
                fold.feed(event)
            if fold.weight > 4 * STRETCH:
                fold.trim(3 * STRETCH)
            last, wait = events[-1].seq, 0
            if len(events) < PAGE:
                break  # it has caught up


async def _leading_up_to(desk: Desk, session: api.Session, last: int) -> tuple[Fold, int]:
    """A stretch of blocks, and the event that it begins after. Each try reads twice as far back."""
    events: list[Event] = []
    start = last
    while True:
        lower, more = max(start - max(len(events), FIRST_READ), 0), list[Event]()
        while missing := start - lower - len(more):
            more += await _read(desk, session.id, lower + len(more), min(missing, PAGE))
        start, events = lower, more + events
        final = not start or len(events) >= MOST_READ
        fold = Fold(session, desk.style)
        # Markdown cannot be read from the middle of a message.
        for event in events if final else dropwhile(_is_prose, events):
            fold.feed(event)
            if not event.seq % PAGE:
                await asyncio.sleep(0)
        if final or fold.weight >= STRETCH:
            fold.trim(STRETCH)
            return fold, start


async def _read(desk: Desk, id: str, after: int, limit: int, wait: float = 0) -> list[Event]:
    page = await desk.call(api.Events(id, str(after), limit, wait))
    return list(map(api.parse_event, page.events))


async def _see(desk: Desk, saw: Saw, visible: asyncio.Event) -> None:
    await visible.wait()
    with suppress(RoostError):  # it has been removed meanwhile
        await desk.call(saw)


def _is_prose(event: Event) -> bool:
    return isinstance(event, Text | Reasoning)


def _next(source: AsyncIterator[T]) -> asyncio.Future[T]:
    return asyncio.ensure_future(anext(source))


def _last(now: api.Inspected) -> int:
    return int(now.cursor.rpartition(":")[2])


def _number(place: Place, name: str) -> int:
    given = place.query.get(name, "")
    return int(given[:18]) if given.isdecimal() else 0
