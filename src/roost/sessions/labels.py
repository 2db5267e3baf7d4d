"""The operations that help a person to find a session again: rename, note and archive."""

import shlex

from roost.core import naming
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.sessions import api, authority, messages, names, rows, views
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow


class Labels:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.store

    @handles(api.Rename)
    def rename(self, request: api.Rename, call: Call) -> api.One:
        row = self._own(request.session, call)
        name = names.chosen(self._store, request.name, row.id)
        self._store.update("sessions", row, name=name, folded=naming.fold(name))
        self._engine.renamed(row)
        return self._update(row, named=True)

    @handles(api.Note)
    def note(self, request: api.Note, call: Call) -> api.Noted:
        if request.text is None and not request.clear:
            row = authority.readable(self._store, call.caller, request.session)
            return api.Noted(views.session(self._store, row, brief=True), row.note)
        if request.text is not None and request.clear:
            raise RoostError(Code.INVALID_INPUT, "give a TEXT or --clear, not both")
        if len(note := (request.text or "").strip()) > api.MAX_NOTE:
            why = f"a note of {len(note):,} characters is over the limit of {api.MAX_NOTE:,}"
            raise RoostError(Code.INVALID_INPUT, why)
        return api.Noted(self._update(self._own(request.session, call), note=note).session, note)

    @handles(api.Archive)
    async def archive(self, request: api.Archive, call: Call) -> api.One:
        def archive() -> api.One:
            authority.require_control(call.caller, row := rows.find(self._store, request.session))
            with self._engine.conversation(row) as conversation:
                queued = conversation.going and conversation.turns.open
                if conversation.busy or queued or row.activity == "working" or row.hold:
                    name = shlex.quote(row.name)
                    cure = f"Run `roost wait {name}` or `roost stop {name}` first."
                    raise RoostError(Code.CONFLICT, f"{row.name} is working", cure)
                conversation.halt(f"archived by {call.caller.name}")
            return self._update(row, archived=True)

        await self._engine.outlive(session := call.commit(archive).session)
        if left := (row := rows.session(self._store, session.id)).left_over():
            raise messages.left_over(row, left)
        return api.One(views.session(self._store, row, brief=True))

    @handles(api.Unarchive)
    def unarchive(self, request: api.Unarchive, call: Call) -> api.One:
        return self._update(self._own(request.session, call), archived=False)

    def _own(self, name: str, call: Call) -> SessionRow:
        """An agent may label itself, as well as those that it started."""
        row = rows.find(self._store, name)
        if call.caller.session != row.id:
            authority.require_control(call.caller, row)
        return row

    def _update(self, row: SessionRow, **columns: object) -> api.One:
        self._store.update("sessions", row, **columns)
        self._engine.log.touch(row.id)
        return api.One(views.session(self._store, row, brief=True))
