"""Noting what changes, so that a follower is told only that.

The notes are in memory. A new daemon has none, and tells each follower everything again.
"""

import asyncio
import itertools
import secrets
from collections.abc import Callable, Sequence

from roost.agents.api import Reasoning, Text
from roost.core.calls import Call, handles
from roost.core.events import Event
from roost.core.store import Reader
from roost.inbox import items
from roost.overview import api, triggers
from roost.overview.sizes import Sizes
from roost.runs import hosts
from roost.runs import rows as runs
from roost.runs import views as run_views
from roost.sessions import rows, views
from roost.sessions.api import WorkNote
from roost.sessions.engine import Engine

RECENT = 30  # stopped sessions, and ended runs, that a follower has
REMEMBERED = 2000  # ids; a follower that has missed more begins again
GATHERING = 0.02  # seconds, in which the commits of one happening become one reply
FEW = 50  # ids that can be read without holding up the loop

_OPEN = """SELECT id FROM sessions WHERE runtime != 'ended'
    UNION SELECT session FROM items INDEXED BY items_pending WHERE state = 'pending'
    UNION SELECT id FROM runs WHERE state != 'ended'"""
_LATEST = f"""SELECT * FROM (SELECT id FROM sessions
        WHERE runtime = 'ended' AND NOT hidden AND NOT archived
        ORDER BY updated DESC LIMIT {RECENT})
    UNION ALL SELECT * FROM (SELECT id FROM runs WHERE state = 'ended' AND how != 'refused'
        ORDER BY updated DESC LIMIT {RECENT})"""
_PROMPT = "SELECT substr(text, 1, 300) FROM messages WHERE turn = ?"


class Following:
    def __init__(
        self,
        engine: Engine,
        tasks: asyncio.TaskGroup,
        stalled: Callable[[], list[WorkNote]],
        listed: Callable[[], None],
    ) -> None:
        self._store = engine.store
        self._stalled = stalled
        self._listed = listed
        self._daemon = secrets.token_hex(4)
        self._count = self._forgotten = 0
        self._noted: dict[str, int] = {}  # the count at each id's last change, oldest first
        self._latest: set[str] = set()  # those that are over, and are still listed
        self._changed = asyncio.Event()
        self._sizes = Sizes(engine, tasks, self.note)
        engine.log.listeners.append(self._heard)
        engine.log.watchers += [self.note, self._sizes.stir]
        triggers.install(self._store, self.note)

    def note(self, id: str) -> None:
        self._count += 1
        self._noted.pop(id, None)
        self._noted[id] = self._count
        if len(self._noted) > REMEMBERED:
            self._forgotten = self._noted.pop(next(iter(self._noted)))
        self._changed.set()

    def _heard(self, session: str, events: Sequence[Event]) -> None:
        if not all(isinstance(event, Text | Reasoning) for event in events):
            self.note(session)
            self._sizes.stir(session)

    @handles(api.Follow)
    async def follow(self, request: api.Follow, call: Call) -> api.Changes:
        with self._sizes.followed():
            while request.cursor == self._cursor():
                self._changed.clear()
                await self._changed.wait()
                await asyncio.sleep(GATHERING)
        latest = {id for (id,) in self._store.run(_LATEST)}
        for id in latest ^ self._latest:
            self.note(id)
        self._latest = latest
        cursor, touched = self._cursor(), self._since(request.cursor)
        if touched is None:
            self._listed()
        if touched is not None and len(touched) <= FEW:
            changes = _read(self._store, cursor, touched, latest)
        else:
            changes = await self._store.read(lambda store: _read(store, cursor, touched, latest))
        is_work = "SELECT 1 FROM works WHERE id = ?"
        if changes.whole or any(self._store.value(is_work, id) for id in changes.touched):
            changes.stalled = self._stalled()
        self._sizes.fill(changes)
        return changes

    def _cursor(self) -> str:
        return f"{self._daemon}:{self._count}"

    def _since(self, cursor: str) -> list[str] | None:
        """None if that is not known."""
        daemon, _, count = cursor.partition(":")
        if daemon != self._daemon or not count.isdecimal():
            return None
        if not self._forgotten <= (seen := int(count[:18])) <= self._count:
            return None
        return list(itertools.takewhile(lambda id: self._noted[id] > seen, reversed(self._noted)))


def _read(store: Reader, cursor: str, touched: list[str] | None, latest: set[str]) -> api.Changes:
    ids = [*(id for (id,) in store.run(_OPEN)), *latest] if touched is None else touched
    found = {id: row for id in ids if (row := rows.get(store, id))}
    # What a run's session asks and spends shows in the run too.
    ids = list(dict.fromkeys([*ids, *(row.run for row in found.values() if row.run)]))
    asked = [items.view(store, row) for id in ids for row in items.pending(store, id)]
    kept = latest | {item.session for item in asked}
    sessions = [
        views.session(store, row, brief=True)
        for row in found.values()
        if not (row.hidden or row.archived) and (row.runtime != "ended" or row.id in kept)
    ]
    working = (one for one in sessions if one.state == "working" and not one.pauses)
    turns = {one.id: one.last_turn for one in working if one.last_turn}
    ran = filter(None, (runs.get(store, id) for id in ids))
    listed = (row for row in ran if row.state != "ended" or row.id in kept)
    return api.Changes(
        cursor=cursor,
        whole=touched is None,
        touched=ids,
        sessions=sessions,
        runs=[run_views.run(store, row, brief=True) for row in listed],
        items=asked,
        prompts={id: store.value(_PROMPT, turn.id) or "" for id, turn in turns.items()},
        stalled=None,
        away=hosts.everywhere(store).all,
    )
