"""The operations that only look: ls, inbox, inspect, show and events."""

import asyncio
import itertools
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import msgspec
from msgspec import Raw

from roost.agents.api import Reasoning, Text
from roost.core import log
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.events import Event
from roost.core.store import Reader, Store
from roost.inbox import items
from roost.projects import rows as projects
from roost.sessions import api, authority, rows, seeing, views
from roost.sessions.rows import SessionRow

MAX_PAGE = 10_000
RECENT_ANSWERS = 50
# Listing fewer than this holds up the loop for about as long as a thread takes to open the store.
_MANY = "SELECT 1 FROM sessions WHERE runtime != 'ended' LIMIT 1 OFFSET 100"


class Reading:
    def __init__(
        self,
        store: Store,
        log: log.Log,
        interrupted: Callable[[], list[api.RunNote]],
        stalled: Callable[[], list[api.WorkNote]],
        listed: Callable[[], None],
    ) -> None:
        self._listed = listed
        self._interrupted = interrupted
        self._stalled = stalled
        self._store = store
        self._log = log

    @handles(api.List)
    async def list_sessions(self, request: api.List, call: Call) -> api.Many:
        self._listed()
        listing = partial(views.listing, ended=request.all, archived=request.archived)
        many = request.all or request.archived or self._store.value(_MANY)
        found = await self._store.read(listing) if many else listing(self._store)
        if request.project is not None:
            name = projects.find(self._store, request.project).name
            found = [session for session in found if session.project == name]
        may_read = authority.readable_by(self._store, call.caller)
        return api.Many([one for one in found if may_read(one.id)])

    @handles(api.ListInbox)
    async def inbox(self, request: api.ListInbox, call: Call) -> api.Waiting:
        if request.all:
            waiting = await self._store.read(lambda store: _waiting(store, True))
        else:
            waiting = _waiting(self._store, False)
        may_read = authority.readable_by(self._store, call.caller)
        waiting.items = [one for one in waiting.items if may_read(one.session)]
        waiting.sessions = [one for one in waiting.sessions if may_read(one.id)]
        waiting.runs = [one for one in self._interrupted() if may_read(one.id)]
        waiting.works = [] if call.caller.session else self._stalled()
        return waiting

    @handles(api.Inspect)
    def inspect(self, request: api.Inspect, call: Call) -> api.Inspected:
        row = authority.readable(self._store, call.caller, request.session)
        return views.inspection(self._store, row)

    @handles(api.Events)
    async def events(self, request: api.Events, call: Call) -> api.Page:
        id = authority.readable(self._store, call.caller, request.session).id
        after = log.position(self._store, id, request.cursor)
        with suppress(TimeoutError):
            async with asyncio.timeout(request.wait):
                while request.wait and log.last_seq(self._store, id) == after:
                    await self._log.changed([id])
                    rows.session(self._store, id)  # says so, if it was removed meanwhile
        authority.require_reading(self._store, call.caller, id)
        page = self._log.page(id, after, min(request.limit, MAX_PAGE))
        return api.Page(list(map(Raw, page)), log.cursor(id, after + len(page)))

    @handles(api.Show)
    async def show(self, request: api.Show, call: Call) -> api.Shown:
        store, row = self._store, authority.readable(self._store, call.caller, request.session)
        first, last = self._chosen(row, request)
        turns = rows.numbered_turns(store, row.id, first, last)
        following = rows.numbered_turns(store, row.id, last + 1, last + 1)
        # A turn's stretch runs up to the next turn, which takes in its background subagents.
        start = (turns[0].first_seq or 1) - 1 if turns and not request.all else 0
        end = (following[0].first_seq or 1) - 1 if following else log.last_seq(store, row.id)
        shown = api.Shown(
            views.session(store, row),
            [views.turn(store, turn, follow=False) for turn in turns],
            [],
            log.cursor(row.id, end),
        )
        events: list[Event] = []
        while page := self._log.page(row.id, start, min(end - start, MAX_PAGE // 10)):
            events += joined(map(api.parse_event, page))
            start += len(page)
            await asyncio.sleep(0)  # a long history must not hold up the loop
        shown.events = [Raw(msgspec.json.encode(event)) for event in joined(events)]
        if turns and turns[-1].state == "done":  # as it was when `end` was fixed
            seeing.saw(store, self._log, call.caller, row.id, turns[-1].id)
        return shown

    def _chosen(self, row: SessionRow, request: api.Show) -> tuple[int, int]:
        begun = rows.turns_begun(self._store, row.id)
        if request.turn is None:
            return 1 if request.all else begun, begun
        if request.all:
            raise RoostError(Code.INVALID_INPUT, "give --turn or --all, not both")
        rows.require_turn(self._store, row, request.turn)
        return request.turn, request.turn


def _waiting(store: Reader, everything: bool) -> api.Waiting:
    closed = items.closed(store, RECENT_ANSWERS) if everything else []
    found = [items.view(store, row) for row in closed + items.pending(store)]
    sessions, more = views.in_inbox(store, everything)
    return api.Waiting(found, sessions, more=more)


def joined(events: Iterable[Event]) -> list[Event]:
    """The events, with the pieces of each message made one."""
    whole: list[Event] = []
    for _, group in itertools.groupby(events, _message):
        first, *rest = group
        if isinstance(first, Text | Reasoning):
            first.text += "".join(
                piece.text for piece in rest if isinstance(piece, Text | Reasoning)
            )
        whole.append(first)
    return whole


def _message(event: Event) -> object:
    return (event.kind, event.message) if isinstance(event, Text | Reasoning) else event.seq
