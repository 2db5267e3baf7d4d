"""One frontend's connection to a host, which any number of posts and streams share.

A stream may come long after the hello, so the link keeps what the daemon would replay. Each stream
is only a place in that: a slow one costs no memory, and holds up nobody.
"""

import asyncio
import itertools
from bisect import bisect_right
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import msgspec
from msgspec import Struct

from roost.agents.api import Json
from roost.core import wire
from roost.core.errors import Code, RoostError
from roost.sdk.client import framed
from roost.sdk.link import WENT_AWAY

SNAPSHOTS = (
    *("clients", "claims", "away", "run", "sessions"),
    *("calls", "waiting", "pending", "usage", "board"),
)
KEPT, SLACK = 32 << 20, 8 << 20  # bytes of records, as in a replay; and more, between trims
PAGE = 200  # records in one write
QUIET = 20.0  # seconds, after which a stream shows proxies that it lives
TOO_FAR = "too far behind; attach again"


class Head(Struct):
    type: str
    seq: Any = None
    elided: int = 0


class Link(asyncio.Protocol):
    def __init__(self) -> None:
        self.last_word = b""  # the event that ends its streams, once it is over
        self._frames = wire.Frames(join_parts=True)
        self._ids = itertools.count(1)
        self._waiting: dict[str, asyncio.Future[Json]] = {}
        self._welcome = b""
        self._snapshots: dict[str, bytes] = {}
        self._records: list[tuple[int, bytes]] = []
        self._size = 0
        self._head = 0  # the seq of the last record
        self._floor = 0  # of the last that is no longer kept
        self._before_run = 0  # of the last before the latest run
        self._elided = 0  # of that run's records, by the daemon
        self._news = asyncio.Event()
        self._users = 0
        self._closing: asyncio.TimerHandle | None = None

    @contextmanager
    def used(self, linger: float) -> Iterator[None]:
        """It closes, and so gives up its claims, this many seconds after its last use."""
        self._users += 1
        if self._closing:
            self._closing.cancel()
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                self._closing = asyncio.get_running_loop().call_later(linger, self.close)

    def close(self) -> None:
        self._end(_event("again", why=WENT_AWAY))
        self._transport.close()

    async def ask(self, request: Json) -> Json:
        """The reply, or the refusal, as the daemon worded it."""
        if self._transport.is_closing():
            raise RoostError(Code.UNAVAILABLE, WENT_AWAY)
        self._transport.write(framed(request | {"id": (id := f"r{next(self._ids)}")}))
        self._waiting[id] = asyncio.get_running_loop().create_future()
        try:
            return await self._waiting[id]
        finally:
            del self._waiting[id]

    async def events(self, after: int) -> AsyncIterator[bytes]:
        """Server-sent events: what a hello would bring but the records up to `after`, and on."""
        place = max(after if after <= self._head else 0, self._before_run, self._floor)
        elided = self._elided + max(self._floor - self._before_run, 0)
        told: dict[str, bytes] = {}
        yield self._welcome
        while True:
            news, start = self._news, bisect_right(self._records, place, key=lambda one: one[0])
            if place < self._floor:
                yield _event("gone", why=TOO_FAR)
                return
            if page := self._records[start : start + PAGE]:
                place = page[-1][0]
                yield b"".join(event for _, event in page)
            elif new := [one for type, one in self._snapshots.items() if told.get(type) is not one]:
                new += [] if told else [_event("live", seq=self._head, elided=elided)]
                told = dict(self._snapshots)
                yield b"".join(new)
            elif self.last_word:
                yield self.last_word
                return
            elif not await _comes(news):
                yield b":\n\n"

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self.close()
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_exception(RoostError(Code.UNAVAILABLE, WENT_AWAY))

    def data_received(self, data: bytes) -> None:
        for kind, payload in self._frames.feed(data):
            if kind == wire.MESSAGE:
                self._take(msgspec.json.decode(payload, type=Head), payload)
        self._tell()

    def _take(self, head: Head, payload: bytes) -> None:
        match head.type:
            case "reply":
                reply = msgspec.json.decode(payload, type=Json)
                if (waiting := self._waiting.get(reply.pop("to"))) and not waiting.done():
                    waiting.set_result({name: reply[name] for name in reply if name != "type"})
            case "welcome":
                self._welcome = b"retry: 1000\n" + _sent("standing", payload)
            case "live":
                self._head, self._elided = head.seq, head.elided
            case "gone":
                self._end(_sent("gone", payload))
            case type if type in SNAPSHOTS:
                self._snapshots[type] = _sent("standing", payload)
            case type:
                if type == "started":
                    self._before_run, self._elided = head.seq - 1, 0
                self._keep(head.seq, b"id: %d\n%s" % (head.seq, _sent("record", payload)))

    def _keep(self, seq: int, event: bytes) -> None:
        self._records.append((seq, event))
        self._head, self._size = seq, self._size + len(event)
        if self._size > KEPT + SLACK:
            dropped = 0
            while self._size > KEPT:
                self._floor, oldest = self._records[dropped]
                self._size, dropped = self._size - len(oldest), dropped + 1
            del self._records[:dropped]

    def _end(self, last_word: bytes) -> None:
        self.last_word = self.last_word or last_word
        self._tell()

    def _tell(self) -> None:
        self._news.set()
        self._news = asyncio.Event()


async def _comes(news: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(QUIET):
            await news.wait()
    return news.is_set()


def _event(type: str, **fields: object) -> bytes:
    name = "standing" if type == "live" else type
    return _sent(name, msgspec.json.encode({"type": type, **fields}))


def _sent(name: str, payload: bytes) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), payload)
