"""The operations that list works, tasks and events, a bounded page at a time."""

import asyncio
import base64
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.sessions.engine import Engine
from roost.teamwork import actors
from roost.teamwork.work import access, api, briefs, polling, rows, views
from roost.teamwork.work.rows import SignalRow, TaskRow, WorkRow

MAX_PAGE = 2000  # rows, which are read on the loop
SIGNALS = 10  # the latest, of a work or a task
SIGNALS_ROOM = 64 << 10
MEMBERS = 200

_event = msgspec.json.Decoder(api.WorkEvent).decode
Number = Annotated[int, Meta(ge=0, le=1 << 48)]  # which SQLite can take


class Place(Struct, array_like=True):
    """Where a listing goes on. It holds what was true of the work when the first page was read."""

    of: str
    revision: Number
    position: Number
    state: api.WorkState = "open"
    counts: dict[api.TaskState, Number] = {}

    def written(self) -> str:
        return base64.urlsafe_b64encode(msgspec.msgpack.encode(self)).decode().rstrip("=")

    @classmethod
    def read(cls, page: str, of: str) -> "Place":
        with suppress(ValueError, msgspec.DecodeError):
            place = msgspec.msgpack.decode(base64.urlsafe_b64decode(f"{page}=="), type=cls)
            if place.of == of:
                return place
        why = "that page is not one of this listing"
        raise RoostError(Code.INVALID_INPUT, why, "Give the `next` of the page before it.")


class Reading:
    def __init__(self, engine: Engine) -> None:
        self._store, self._log = engine.store, engine.log

    @handles(api.List)
    async def works(self, request: api.List, call: Call) -> api.Works:
        store = self._store
        project = access.project(store, call.caller)
        if request.project is not None:
            project = (await actors.project_of(store, call, request.project)).id
        states = "state != 'released'" if request.all else "state = 'open'"
        where = f"""FROM works WHERE {states} AND (coalesce(project = ?, 1)
            OR id IN (SELECT work FROM work_members WHERE session = ?))"""
        sql = f"SELECT * {where} ORDER BY created DESC LIMIT {min(request.limit, MAX_PAGE)}"
        found = store.all(WorkRow, sql, project, call.caller.session)
        works = views.fitting(views.work(store, row) for row in found)
        total = store.value(f"SELECT count(*) {where}", project, call.caller.session)
        return api.Works(works, total - len(works))

    @handles(api.TakeSnapshot)
    def snapshot(self, request: api.TakeSnapshot, call: Call) -> api.Snapshot:
        store, row = self._store, access.work(self._store, call.caller, request.work)
        work, listing = views.work(store, row), f"tasks of {row.id}"
        place = Place(listing, work.revision, 0, work.state, work.counts)
        if request.page is not None:
            place = Place.read(request.page, listing)
            work.revision, work.state, work.counts = place.revision, place.state, place.counts
            work.reason = "" if place.state == "open" else work.reason
        total, limit = sum(place.counts.values()), min(request.limit, MAX_PAGE)
        sql = "SELECT * FROM tasks WHERE work = ? AND number > ? AND number <= ? ORDER BY number"
        found = store.all(TaskRow, sql, row.id, place.position, min(total, place.position + limit))
        room = views.ROOM - 2 * SIGNALS_ROOM  # the other is for the members
        tasks = views.fitting((_as_of(store, task, row, place) for task in found), room)
        place.position += len(tasks)
        snapshot = api.Snapshot(
            work=work,
            tasks=tasks,
            remaining=total - place.position,
            next=place.written() if place.position < total else None,
            cursor=views.cursor(row, place.revision),
        )
        if request.page is None:
            sql = """SELECT session, name FROM work_members JOIN sessions ON id = session
                WHERE work = ? ORDER BY work_members.rowid"""
            members = store.all(api.Member, sql, row.id)
            snapshot.members, snapshot.omitted_members = members[-MEMBERS:], len(members[:-MEMBERS])
            snapshot.signals, snapshot.omitted_signals = _signals(store, "work", row.id)
        return snapshot

    @handles(api.ShowTask)
    def task(self, request: api.ShowTask, call: Call) -> api.Detail:
        store = self._store
        work, task = access.task(store, call.caller, request.task)
        attempt = rows.attempt(store, f"{task.id}.{task.fence}")
        submission = rows.submission(store, task)
        detail = api.Detail(
            task=views.task(task),
            work=work.id,
            body=briefs.body(store, task),
            brief=briefs.brief(store, work, task) if request.brief else "",
            route=msgspec.json.decode(task.route, type=api.Route),
            not_before=task.not_before,
            deadline=task.deadline,
            check=task.gate or work.gate,
            reviews=task.reviews,
            attempts_left=task.attempts - task.failures,
            attempt=views.attempt(attempt) if attempt else None,
            submission=views.submission(store, submission) if submission else None,
            signals=[],
            omitted_signals=0,
        )
        room = min(views.ROOM - len(msgspec.json.encode(detail)), SIGNALS_ROOM)
        detail.signals, detail.omitted_signals = _signals(store, "task", task.id, room)
        return detail

    @handles(api.ShowHistory)
    def history(self, request: api.ShowHistory, call: Call) -> api.History:
        store = self._store
        work, task = access.task(store, call.caller, request.task)
        place = Place(task.id, work.revision, work.revision + 1)
        place = place if request.page is None else Place.read(request.page, task.id)
        earlier = "FROM work_events WHERE task = ? AND seq < ?"
        sql = f"SELECT body {earlier} ORDER BY seq DESC LIMIT {min(request.limit, MAX_PAGE)}"
        events = _events(store, sql, task.id, place.position)
        place.position = events[-1].seq if events else 0
        remaining = store.value(f"SELECT count(*) {earlier}", task.id, place.position)
        return api.History(events, remaining, place.written() if remaining else None)

    @handles(api.Events)
    async def events(self, request: api.Events, call: Call) -> api.Page:
        row = access.work(self._store, call.caller, request.work)
        after = _position(row, request.cursor)
        row = await self._until(row, request.wait, lambda now: now.revision > after)
        sql = "SELECT body FROM work_events WHERE work = ? AND seq > ? ORDER BY seq LIMIT ?"
        events = _events(self._store, sql, row.id, after, min(request.limit, MAX_PAGE))
        after += len(events)
        return api.Page(
            events, views.cursor(row, after), row.state != "open" and after == row.revision
        )

    @handles(api.Poll)
    async def poll(self, request: api.Poll, call: Call) -> api.Polled:
        store, caller = self._store, call.caller
        row, session = access.work(store, caller, request.work), None
        if request.session is not None or caller.session:
            session = actors.session_for(store, caller, request.session)
        place = Place(f"poll of {row.id} by {session and session.id}", row.revision, 0)
        if request.page is not None:
            if (place := Place.read(request.page, place.of)).revision != row.revision:
                why = f"the work {row.id} has changed since that page"
                raise RoostError(Code.CONFLICT, why, "Poll again from the start.")
        elif request.cursor is not None:
            after = _position(row, request.cursor)
            row = await self._until(row, request.wait, lambda now: now.revision > after)
        else:
            row = await self._until(row, request.wait, lambda now: polling.due(store, now, session))
        limit = min(request.limit, polling.MAX_LISTED)
        polled = polling.page(store, row, session, place.position, limit)
        if polled.omitted:
            shown = max(len(getattr(polled, name)) for name in polled.omitted)
            polled.next = Place(place.of, row.revision, place.position + shown).written()
        return polled

    async def _until(self, row: WorkRow, wait: float, due: Callable[[WorkRow], bool]) -> WorkRow:
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                while wait and row.state == "open" and not due(row):
                    await self._log.changed([row.id])
                    row = rows.work(self._store, row.id)
        return rows.work(self._store, row.id)


def _as_of(store: Reader, row: TaskRow, work: WorkRow, place: Place) -> api.Task:
    """The end of a work cancels its tasks with no event for each."""
    task = views.task(row)
    if row.changed > place.revision or work.state != place.state:
        sql = "SELECT body FROM work_events WHERE task = ? AND seq <= ? ORDER BY seq DESC LIMIT 1"
        for then in _events(store, sql, row.id, place.revision):
            task.state, task.reason = then.state or row.state, then.reason
            task.attempt, task.holder = then.attempt, then.holder
    return task


def _events(store: Reader, sql: str, *values: object) -> list[api.WorkEvent]:
    found = store.run(sql, *values)
    events = views.fitting(_event(body) for (body,) in found)
    found.close()
    return events


def _signals(
    store: Reader, column: str, id: str, room: int = SIGNALS_ROOM
) -> tuple[list[api.Signal], int]:
    """The latest in the order sent, and how many came before those."""
    sql = f"SELECT * FROM signals WHERE {column} = ? ORDER BY rowid DESC LIMIT {SIGNALS}"
    latest = views.fitting(map(views.signal, store.all(SignalRow, sql, id)), room)
    total = store.value(f"SELECT count(*) FROM signals WHERE {column} = ?", id)
    return latest[::-1], total - len(latest)


def _position(work: WorkRow, given: str | None) -> int:
    owner, _, seq = (given or "0").lower().rpartition(":")
    if owner not in ("", work.id) or not re.fullmatch(r"\d{1,18}", seq) or int(seq) > work.revision:
        why = f"{(given or '')[:80]} is not a cursor of the work {work.id}"
        raise RoostError(Code.INVALID_INPUT, why, "Use one that a snapshot, poll or events gave.")
    return int(seq)
