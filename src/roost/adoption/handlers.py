"""The operations. What reads transcripts is loaded when it is first needed."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from roost.adoption import api
from roost.core import config, naming
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.projects import rows as projects
from roost.sessions import names, rows, views
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow

if TYPE_CHECKING:
    from roost.adoption.finding import Found
    from roost.adoption.importing import Draft

UNFINISHED = "its history is being read"  # the hold that marks a hidden session as an adoption's

_KNOWN = "SELECT id FROM own_conversations UNION SELECT conversation FROM sessions WHERE NOT hidden"


class Adoption:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
        self._store = engine.store
        self._tasks = tasks
        self._under_way: dict[str, asyncio.Task[Exception | None]] = {}
        tasks.create_task(self._take_over())

    async def _take_over(self) -> None:
        """Its first step comes before any request."""
        sql = "SELECT id FROM sessions WHERE hidden AND hold = ?"
        for (id,) in self._store.run(sql, UNFINISHED).fetchall():
            self._discard(id)

    @handles(api.Discover)
    async def discover(self, request: api.Discover, call: Call) -> api.Discovered:
        if request.limit < 1:
            raise RoostError(Code.INVALID_INPUT, "--limit must be at least 1")
        known = {id for (id,) in self._store.run(_KNOWN)}

        def look() -> api.Discovered:
            from roost.adoption import finding

            return finding.discover(
                self._engine.home, self._settings(), request, call.origin, known
            )

        return await asyncio.to_thread(look)

    @handles(api.Adopt)
    async def adopt(self, request: api.Adopt, call: Call) -> api.Adopted:
        def look() -> "Found":
            from roost.adoption import finding

            return finding.one(
                self._engine.home, self._settings(), request.conversation, call.origin
            )

        earlier: api.Adopted | None = call.earlier()
        if earlier:
            return earlier
        found = await asyncio.to_thread(look)
        id = found.transcript.id
        while not (row := self._holder(id)):
            # The work belongs to the daemon, so that it goes on when its caller leaves.
            if own := id not in self._under_way:
                self._under_way[id] = self._tasks.create_task(self._attempt(found, request, call))
            if (error := await asyncio.shield(self._under_way[id])) and own:
                raise error
        # If this request's own attempt made the session, that attempt's reply stands.
        return call.commit(lambda: api.Adopted(views.session(self._store, row, brief=True), True))

    def _settings(self) -> config.Config:
        return config.load(self._engine.home.config)

    def _holder(self, conversation: str) -> SessionRow | None:
        sql = "SELECT * FROM sessions WHERE conversation = ? AND NOT hidden"
        return self._store.first(SessionRow, sql, conversation)

    async def _attempt(self, found: "Found", request: api.Adopt, call: Call) -> Exception | None:
        """Returns its error, which would otherwise end the daemon's other tasks."""
        try:
            await self._take_in(found, request, call)
        except Exception as error:
            return error
        finally:
            del self._under_way[found.transcript.id]
        return None

    async def _take_in(self, found: "Found", request: api.Adopt, call: Call) -> None:
        from roost.adoption import importing

        if request.name is not None:
            names.chosen(self._store, request.name)
        draft = await asyncio.to_thread(
            lambda: importing.draft(
                self._engine.home, self._settings(), found, request, call.origin
            )
        )
        row = draft.row
        row.name, row.folded, row.hidden, row.hold = row.id, row.id, True, UNFINISHED
        with self._store.transaction("adoption.begin"):
            self._store.insert("sessions", row)
        try:
            await importing.copy(self._engine, row, draft.transcript)
            await asyncio.to_thread(importing.require_untouched, found)
            if not self._holder(found.transcript.id):  # a terminal may have switched to it
                call.commit(lambda: self._reveal(draft, request.name, call))
        finally:
            if rows.session(self._store, row.id).hidden:
                self._discard(row.id)

    def _reveal(self, draft: "Draft", given: str | None, call: Call) -> api.Adopted:
        store, row = self._store, draft.row
        if given is None:
            name = names.made_from(store, draft.title, row.agent, call.origin.variables())
        else:
            name = names.chosen(store, given)
        shown = {"name": name, "folded": naming.fold(name), "hidden": False, "hold": ""}
        where = projects.notice(store, draft.plan.location) if draft.plan.location else {}
        columns = draft.plan.columns | shown | where | {"named": given is not None}
        store.update("sessions", row, model=draft.transcript.model, **columns)
        with self._engine.conversation(row) as conversation:
            self._engine.park(conversation, call.origin)
        session = views.session(store, row, brief=True)
        return api.Adopted(session, unreadable_lines=draft.transcript.unreadable)

    def _discard(self, id: str) -> None:
        # On a full disk it stays hidden, and the next daemon tries again.
        with suppress(RoostError), self._engine.change(id, "adoption.discard") as conversation:
            conversation.forget()
