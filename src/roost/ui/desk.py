"""A frontend's one line to the daemon: what it has been pushed, and its requests."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from roost.core.api import Describe
from roost.core.errors import RoostError
from roost.core.operations import Operation, R
from roost.core.paths import Home
from roost.core.style import Style
from roost.inbox.api import Item
from roost.overview.api import Changes, Follow, Size
from roost.runs.api import Run
from roost.sdk.client import Client, NoDaemon
from roost.sdk.io import Suspending
from roost.sessions.api import Session, WorkNote

KNOCKING = 0.25  # seconds between tries while there is no daemon
BREATH = 0.05  # seconds between pushes, so that a busy hour leaves time for drawing


class Desk:
    """`run` keeps it current. What it holds is by the id of a session or a run."""

    def __init__(self, home: Home, kind: str, style: Style) -> None:
        self.home = home
        self.style = style  # with no colour: for the words, paths and times of renderers
        self.client = Client(home, Suspending(), kind=kind)
        self.sessions: dict[str, Session] = {}
        self.runs: dict[str, Run] = {}
        self.items: dict[str, list[Item]] = {}
        self.prompts: dict[str, str] = {}
        self.sizes: dict[str, Size] = {}
        self.stalled: list[WorkNote] = []
        self.away = False
        self.trouble = ""  # why what it holds may be out of date
        self._online = asyncio.Event()
        self._watchers: dict[asyncio.Event, set[str]] = {}

    async def run(self) -> None:
        """Never returns. Only at first does it start a daemon: one that was stopped stays so."""
        cursor, start = "", True
        while True:
            try:
                changes = await self.client.call(Follow(cursor), start=start)
            except RoostError as error:
                cursor = ""
                self._online.clear()
                if self.trouble != error.message:
                    self.trouble = error.message
                    self._tell(set())
            else:
                cursor = changes.cursor
                self._take(changes)
            start = False
            await asyncio.sleep(KNOCKING if self.trouble else BREATH)

    async def call(self, request: Operation[R], key: str | None = None) -> R:
        """A mutation starts a daemon if need be, as does `Describe`. The rest wait for one."""
        if request.mutates or isinstance(request, Describe):
            return await self.client.call(request, key)
        while True:
            await self._online.wait()
            with suppress(NoDaemon):
                return await self.client.call(request, start=False)
            await asyncio.sleep(KNOCKING)

    async def changes(self, *ids: str) -> AsyncIterator[None]:
        """Yields at once, and then whenever one of these has changed; with none, when any has.

        Changes that come while the caller is busy make one more round.
        """
        changed = asyncio.Event()
        self._watchers[changed] = set(ids)
        try:
            if not self._online.is_set() and not self.trouble:
                await changed.wait()  # nothing is known yet
            while True:
                changed.clear()
                yield
                await changed.wait()
        finally:
            del self._watchers[changed]

    def _take(self, changes: Changes) -> None:
        for held in (self.sessions, self.runs, self.items, self.prompts, self.sizes):
            for id in list(held) if changes.whole else changes.touched:
                held.pop(id, None)
        self.sessions |= {one.id: one for one in changes.sessions}
        self.runs |= {one.id: one for one in changes.runs}
        self.prompts |= changes.prompts
        self.sizes |= changes.sizes
        for item in changes.items:
            self.items.setdefault(item.session, []).append(item)
        self.stalled = self.stalled if changes.stalled is None else changes.stalled
        self.away, self.trouble = changes.away, ""
        self._online.set()
        self._tell(None if changes.whole else set(changes.touched))

    def _tell(self, touched: set[str] | None) -> None:
        for changed, ids in self._watchers.items():
            if touched is None or not ids or ids & touched:
                changed.set()
