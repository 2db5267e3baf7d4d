"""What each frontend of a host is sent, and in which order.

The feed looks at the host, waits until the disk has what it saw, and only then moves its `head` and
gives out the snapshots that changed. A follower holds no records, only its place among them. Every
other message waits in its follower until the records that came before it have been sent.
"""

import asyncio
import itertools
import logging
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from roost.core import wire
from roost.frontends import pages
from roost.frontends.pages import Pages, Place
from roost.frontends.snapshots import Snapshots
from roost.runs import hosts
from roost.runs.engine import Runs
from roost.runs.hosts import HostRow

logger = logging.getLogger(__name__)

BEHIND = hosts.KEPT_PRINTED  # any further, and what it is still owed may have been deleted
USAGE_EVERY = 1.0
TOO_FAR = "too far behind; attach again"

_encode = msgspec.json.Encoder().encode


def message(type: str, **fields: object) -> bytes:
    return pages.framed([_encode({"type": type, **fields})])


class Owed(NamedTuple):
    after: Place
    frames: bytes
    reply: bool = False


class Feed:
    """It lasts while the host has frontends. `began` is called when it sees that a run has."""

    def __init__(
        self, runs: Runs, host: HostRow, tasks: asyncio.TaskGroup, began: Callable[[], None]
    ) -> None:
        self.runs = runs
        self.host = host  # as it was when last published
        self.head = Place(host.seq, host.size)
        self.pages = Pages(runs.store, host.id)
        self.snapshots: dict[str, bytes] = {}
        self.followers: list[Follower] = []
        self.closing = False  # the host is, and takes no more requests
        self._began = began
        self._builder = Snapshots(runs)
        self._publishing = asyncio.Lock()
        self._woken = asyncio.Event()
        self._stale = False
        self._usage_due = 0.0
        self._usage_timer: asyncio.TimerHandle | None = None
        works = self._watch(host.id), self._watch(host.standing), self._pump()
        self._tasks = list(map(tasks.create_task, works))

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def publish(self, stale: bool = True) -> None:
        """Hand every follower all that has happened. Unless `stale`, that is records and usage."""
        async with self._publishing:
            host = hosts.get(self.runs.store, self.host.id)
            built = self._builder.build(host, self._may_count(), stale)
            await self.runs.store.synced()
            if host.since != self.host.since or host.runs != self.host.runs:
                self._began()
            self.host, self.head = host, Place(host.seq, host.size)
            changed = {}
            for type, fields in built.items():
                if (frame := message(type, **fields)) != self.snapshots.get(type):
                    self.snapshots[type] = changed[type] = frame
            for follower in list(self.followers):
                follower.advance(self.head, changed)

    def tidy(self) -> None:
        if all(follower.place.seq >= self.head.seq for follower in self.followers):
            self.pages.forget()

    async def _watch(self, name: str) -> None:
        while True:
            self._stale |= name == self.host.standing
            self._woken.set()
            await self.runs.log.changed([name])

    async def _pump(self) -> None:
        while True:
            await self._woken.wait()
            self._woken.clear()
            stale, self._stale = self._stale, False
            try:
                await self.publish(stale)
            except Exception:  # one host's trouble must not end the daemon
                logger.exception("could not tell the frontends of %s", self.host.workspace)

    def _may_count(self) -> bool:
        """Whether usage may be counted again. If not, the feed wakes once when it may."""
        loop = asyncio.get_running_loop()
        if self._usage_timer:
            self._usage_timer.cancel()
        if loop.time() < self._usage_due:
            self._usage_timer = loop.call_at(self._usage_due + 0.001, self._woken.set)
            return False
        self._usage_due = loop.time() + USAGE_EVERY
        return True


class Follower:
    """One frontend's side of the socket. `cut_off` is called when it has fallen too far behind."""

    def __init__(
        self, feed: Feed, transport: asyncio.WriteTransport, cut_off: Callable[[], None]
    ) -> None:
        self.place = self._head = feed.head
        self._feed = feed
        self._transport = transport
        self._cut_off = cut_off
        self._owed: deque[Owed] = deque()
        self._owed_bytes = 0
        self._snapshots: dict[str, Owed] = {}  # after all that is owed; a newer replaces an older
        self._paused = False
        self._flush_due = False
        self._closing = False

    def greet(self, welcome: bytes, replay: bool) -> None:
        """All that hello sends. It does not suspend, so nothing can come between the parts."""
        feed = self._feed
        start = pages.replay(feed.runs.store, feed.host)
        self.place, self._head = start.place if replay else feed.head, feed.head
        self._owe(Owed(self.place, welcome + (start.front if replay else b"")))
        live = message("live", seq=self._head.seq, elided=start.elided)
        self._owe(Owed(self._head, b"".join([*feed.snapshots.values(), live])))
        feed.followers.append(self)

    def advance(self, head: Place, snapshots: dict[str, bytes]) -> None:
        self._head = head
        for type, frame in snapshots.items():
            self._snapshots.pop(type, None)
            self._snapshots[type] = Owed(head, frame)
        self._send()

    def reply(self, payload: bytes) -> None:
        self._settle_snapshots()
        self._owe(Owed(self._head, wire.in_parts(wire.MESSAGE, payload), reply=True))
        self._send()

    def leave(self) -> None:
        """Be given nothing more by the feed."""
        if self in self._feed.followers:
            self._feed.followers.remove(self)
            self._feed.tidy()

    def gone(self, why: str) -> None:
        self.reply(_encode({"type": "gone", "why": why}))

    def close(self) -> None:
        """Close the socket once everything has been sent."""
        self._closing = True
        self._send()

    def abandon(self) -> bytes:
        """For a socket that is to close now: the replies and the `gone` that are still unsent."""
        self._skip()
        frames = b"".join(owed.frames for owed in self._owed)
        self._owed.clear()
        return frames

    def hold(self, paused: bool) -> None:
        """Say whether the socket is full."""
        if self._paused and not paused:
            self._send_soon()  # asyncio cannot bear a close from within `resume_writing`
        self._paused = paused

    def _skip(self) -> None:
        """Give up the records and snapshots that are still unsent."""
        self.place = self._head
        self._snapshots.clear()
        self._owed = deque(owed for owed in self._owed if owed.reply)
        self._owed_bytes = sum(len(owed.frames) for owed in self._owed)

    def _owe(self, owed: Owed) -> None:
        self._owed.append(owed)
        self._owed_bytes += len(owed.frames)

    def _settle_snapshots(self) -> None:
        for owed in self._snapshots.values():
            self._owe(owed)
        self._snapshots.clear()

    def _send(self) -> None:
        """Write up to a page, and give the loop back before the next."""
        # By the store and not by the head, since rows are deleted as soon as others are added.
        if self.place.seq < self._head.seq or self._owed_bytes > BEHIND:
            size = hosts.get(self._feed.runs.store, self._feed.host.id).size
            if size - self.place.size > BEHIND or self._owed_bytes > BEHIND:
                self._skip()
                if self._owed_bytes > BEHIND:  # it reads not even its replies
                    return self._transport.abort()
                self._cut_off()
        if self._paused or self._flush_due or self._transport.is_closing():
            return
        parts, length = [], 0
        while length < pages.PAGE and (frames := self._next()) is not None:
            parts.append(frames)
            length += len(frames)
        self._transport.write(b"".join(parts))
        if length >= pages.PAGE:
            self._send_soon()
        elif self._closing:
            self._transport.close()
        else:
            self._feed.tidy()

    def _send_soon(self) -> None:
        if not self._flush_due:
            self._flush_due = True
            asyncio.get_running_loop().call_soon(self._go_on)

    def _go_on(self) -> None:
        self._flush_due = False
        self._send()

    def _next(self) -> bytes | None:
        owed = next(itertools.chain(self._owed, self._snapshots.values()), None)
        until = owed.after if owed else self._head
        if self.place.seq < until.seq:
            frames, self.place = self._feed.pages.after(self.place.seq, until)
            return frames
        if self._owed:
            self._owed_bytes -= len(self._owed[0].frames)
            return self._owed.popleft().frames
        return self._snapshots.pop(next(iter(self._snapshots))).frames if owed else None
