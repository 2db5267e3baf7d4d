"""The operations on schedules."""

import asyncio
import secrets
from typing import Any

from msgspec.structs import asdict, replace

from roost.core import clock, config, naming, zones
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.schedules import api, rows
from roost.schedules.firing import Firing
from roost.schedules.rows import ScheduleRow
from roost.sessions import authority, messages, names
from roost.sessions import rows as sessions
from roost.sessions.engine import Engine


class Schedules:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
        self._store = engine.store
        self._firing = Firing(engine, tasks)

    @handles(api.Add)
    async def add(self, request: api.Add, call: Call) -> api.One:
        if (request.every is None) == (request.cron is None):
            raise RoostError(Code.INVALID_INPUT, "give either --every DURATION or --cron EXPR")
        settings = await asyncio.to_thread(config.load, self._engine.home.config)
        zone = zones.of_client(request.timezone or settings.timezone, call.origin.variables())
        return call.commit(lambda: self._add(request, zone), finished=True)

    def _add(self, request: api.Add, timezone: str | None) -> api.One:
        store, now = self._store, clock.now() // 1
        if (session := sessions.find(store, request.session)).run:
            why = f"{session.name} belongs to a run, whose flow decides when it works"
            raise RoostError(Code.CONFLICT, why, "Schedule a fork of it instead.")
        sql = "SELECT count(*), total(session = ?) FROM schedules"
        in_all, own = store.run(sql, session.id).fetchone()
        if own >= api.MAX_OF_SESSION or in_all >= api.MAX_SCHEDULES:
            limits = f"{api.MAX_OF_SESSION} for a session, and {api.MAX_SCHEDULES:,} in all"
            why = f"there is no room for another schedule: the limits are {limits}"
            raise RoostError(Code.CONFLICT, why, "Remove one with `roost schedule rm`.")
        self._check_prompt(session.id, request.text)
        if request.name is None:
            name = naming.free(
                session.name[: names.SLUG_LENGTH], lambda name: rows.named(store, name)
            )
        else:
            name = self._chosen(request.name)
        row = ScheduleRow(
            id=secrets.token_hex(4),
            session=session.id,
            name=name,
            folded=naming.fold(name),
            revision=1,
            every=request.every,
            cron=_tidy(request.cron),
            timezone=timezone,
            anchor=now,
            handled=now,
            due=None,
            turn=None,
            created=now,
            prompt=request.text,
        )
        due = row.after(now)
        row.due = None if request.paused else due
        store.insert("schedules", row)
        self._firing.alarm.reset()
        return rows.detail(store, row)

    @handles(api.List)
    async def list_schedules(self, request: api.List, call: Call) -> api.Many:
        session = request.session and sessions.find(self._store, request.session).id
        may_read = authority.readable_by(self._store, call.caller)

        def listed(store: Reader) -> api.Many:
            found = (row for row in rows.listed(store, session) if may_read(row.session))
            return api.Many([rows.view(store, row, brief=True) for row in found])

        return await self._store.read(listed)

    @handles(api.Show)
    def show(self, request: api.Show, call: Call) -> api.One:
        row = rows.find(self._store, request.schedule)
        authority.require_reading(self._store, call.caller, row.session)
        return rows.detail(self._store, row)

    @handles(api.Edit)
    def edit(self, request: api.Edit, call: Call) -> api.One:
        row, now = self._current(request.schedule, request), clock.now() // 1
        if request.every is not None and request.cron is not None:
            raise RoostError(Code.INVALID_INPUT, "give --every or --cron, not both")
        if {request.text, request.every, request.cron, request.timezone, request.name} == {None}:
            hint = "Give a TEXT, --every, --cron, --timezone or --name."
            raise RoostError(Code.INVALID_INPUT, "there is nothing to change", hint)
        new = replace(row, timezone=request.timezone or row.timezone)
        if request.every not in (None, row.every):
            new.every, new.cron, new.anchor = request.every, None, now
        if request.cron is not None:
            new.every, new.cron = None, _tidy(request.cron)
        if new != row:
            due = new.after(now)
            new.due = row.due and due
        if request.name is not None:
            new.name = self._chosen(request.name, row.id)
            new.folded = naming.fold(new.name)
        if request.text is not None:
            self._check_prompt(row.session, request.text)
            new.prompt = request.text
        if (new.prompt, new.name) != (row.prompt, row.name):
            self._firing.reword(new)
        return self._change(row, new)

    @handles(api.Pause)
    def pause(self, request: api.Pause, call: Call) -> api.One:
        row = self._current(request.schedule, request)
        self._firing.call_off(row, "its schedule was paused")
        return self._change(row, replace(row, due=None))

    @handles(api.Resume)
    def resume(self, request: api.Resume, call: Call) -> api.One:
        row = self._current(request.schedule, request)
        return self._change(row, replace(row, due=row.due or row.after(clock.now())))

    @handles(api.Remove)
    def remove(self, request: api.Remove, call: Call) -> api.Removed:
        row = self._current(request.schedule, request)
        self._firing.call_off(row, "its schedule was removed")
        self._store.run("DELETE FROM schedules WHERE id = ?", row.id)
        return api.Removed(rows.view(self._store, replace(row, due=None)))

    def _current(self, name: str, request: api.Changing[Any]) -> ScheduleRow:
        row = rows.find(self._store, name)
        if request.revision not in (None, row.revision):
            raise RoostError(
                Code.CONFLICT,
                f"{row.name} is at revision {row.revision}, not {request.revision}",
                "See what it is now with `roost schedule show`, and try again.",
                revision=row.revision,
            )
        return row

    def _change(self, row: ScheduleRow, new: ScheduleRow) -> api.One:
        if new != row:
            self._store.update("schedules", row, **asdict(replace(new, revision=row.revision + 1)))
            self._firing.alarm.reset()
        return rows.detail(self._store, row)

    def _chosen(self, name: str, own: str = "") -> str:
        name = naming.checked(name, "schedule")
        if (other := rows.named(self._store, name)) and other.id != own:
            why = f"there is already a schedule named {name}"
            raise RoostError(
                Code.CONFLICT, why, "Choose another name, or `roost schedule edit` it."
            )
        return name

    def _check_prompt(self, session: str, text: str) -> None:
        if (size := len(text.encode())) > api.MAX_PROMPT:
            why = f"a prompt of {size:,} bytes is over the limit of {api.MAX_PROMPT >> 10} KiB"
            raise RoostError(Code.INVALID_INPUT, why, "Put it in a file that the prompt names.")
        messages.check(sessions.session(self._store, session), text)


def _tidy(cron: str | None) -> str | None:
    return cron and " ".join(cron.split())
