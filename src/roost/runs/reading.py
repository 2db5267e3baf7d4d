"""The operations that only look at runs: list, show, wait, lanes, and pages of history."""

import asyncio
from contextlib import closing, suppress

from msgspec import Raw

from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.log import PAGE_BYTES
from roost.inbox import items
from roost.inbox.render import required
from roost.runs import api, budgets, lanes, render, rows, views
from roost.runs.engine import Runs
from roost.runs.rows import RunRow
from roost.sessions import authority

RECENT = 20  # ended runs that a list shows
TAIL = 200  # records


class RunReading:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._store = runs.store

    @handles(api.ListRuns)
    def list_runs(self, request: api.ListRuns, call: Call) -> api.Runs:
        sql = """SELECT * FROM runs WHERE state = 'ended' AND how != 'refused'
            ORDER BY created DESC LIMIT ?"""
        ended = self._store.all(RunRow, sql, -1 if request.all else RECENT)
        found = rows.unended(self._store)[::-1] + ended
        may_read = authority.readable_by(self._store, call.caller)
        found = [row for row in found if may_read(row.id)]
        return api.Runs([views.run(self._store, row, brief=True) for row in found])

    @handles(api.Show)
    async def show(self, request: api.Show, call: Call) -> api.Shown:
        run = await self._priced(rows.find(self._store, request.run).id)
        authority.require_reading(self._store, call.caller, run.id)
        presence = self._runs.presence(run.host)
        claims = presence.holders()
        yours = [role for role in claims if presence.may(call.caller, role)]
        return await self._store.read(
            lambda store: views.shown(store, rows.run(store, run.id), claims, yours)
        )

    @handles(api.ShowLanes)
    async def show_lanes(self, request: api.ShowLanes, call: Call) -> api.Lanes:
        run = rows.find(self._store, request.run)
        authority.require_reading(self._store, call.caller, run.id)
        return await self._store.read(lambda store: lanes.lanes(store, run))

    @handles(api.Tail)
    def tail(self, request: api.Tail, call: Call) -> api.Page:
        run, records, last, gap = rows.find(self._store, request.run), list[bytes](), 0, False
        authority.require_reading(self._store, call.caller, run.id)
        sql = "SELECT id, body FROM history WHERE run = ? ORDER BY id DESC"
        room = PAGE_BYTES
        with closing(self._store.run(sql, run.id)) as found:
            newest_first = ((id, one) for id, body in found for one in body.splitlines()[::-1])
            for id, record in newest_first:
                if gap := len(records) == TAIL or room < 0:
                    break
                records.append(record)
                last, room = max(last, id), room - len(record)
        return api.Page(list(map(Raw, records[::-1])), str(last), not run.going, gap)

    @handles(api.Await)
    async def wait(self, request: api.Await, call: Call) -> api.One:
        store, id = self._store, rows.find(self._store, request.run).id
        with suppress(TimeoutError):
            async with asyncio.timeout(request.timeout):
                while rows.run(store, id).going:
                    authority.require_reading(store, call.caller, id)
                    asked = (one.item for one in rows.open_questions(store, id))
                    new = [items.get(store, item) for item in asked if item not in request.seen]
                    if new and not request.past_items:
                        raise required([items.view(store, row) for row in new if row], run=id)
                    await self._runs.log.changed([id])
        authority.require_reading(store, call.caller, id)
        if (row := await self._priced(id)).going:
            why = f"the time ran out waiting for {row.name}"
            raise RoostError(Code.TIMEOUT, why, "The work goes on.")
        if (run := views.run(store, row)).how != "done":
            raise render.unfinished(run)
        return api.One(run)

    async def _priced(self, id: str) -> RunRow:
        """A price that is still being looked up must not pass for one that nobody lists."""
        while budgets.unknown_models(self._store, run := rows.run(self._store, id)):
            self._runs.conduct(id)
            await self._runs.log.changed([id])
        return run

    @handles(api.History)
    async def history(self, request: api.History, call: Call) -> api.Page:
        store, id, cursor = self._store, rows.find(self._store, request.run).id, request.cursor
        if not (cursor := cursor or "0").isdecimal() or len(cursor) > 18:
            hint = "Use one that `runs watch --jsonl` gave."
            raise RoostError(Code.INVALID_INPUT, f"{cursor} is not a cursor of a run", hint)
        sql, after = (
            "SELECT id, body FROM history WHERE run = ? AND id > ? ORDER BY id",
            int(cursor),
        )
        with suppress(TimeoutError):
            async with asyncio.timeout(request.wait):
                while rows.run(store, id).going and not store.value(f"{sql} LIMIT 1", id, after):
                    await self._runs.log.changed([id])
        authority.require_reading(store, call.caller, id)
        run, page = rows.run(store, id), bytearray()
        gap = after < run.trimmed
        for row, body in (found := store.run(sql, id, after)):
            after = row
            page += body
            if len(page) > PAGE_BYTES:
                break
        found.close()
        over = not run.going and len(page) <= PAGE_BYTES
        return api.Page(list(map(Raw, bytes(page).splitlines())), str(after), over, gap)
