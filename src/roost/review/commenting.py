"""Comments on lines. They are rows, so all frontends share them and one commit sends and clears."""

import secrets

import msgspec

from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.operations import Done
from roost.review import api
from roost.sessions import authority, rows
from roost.sessions.api import Send, Sent
from roost.sessions.driving import Driving
from roost.sessions.engine import Engine


class Commenting:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._store = engine, engine.store

    @handles(api.ListComments)
    def listed(self, request: api.ListComments, call: Call) -> api.Comments:
        id = rows.find(self._store, request.session).id
        found = self._store.run("SELECT body FROM comments WHERE session = ? ORDER BY rowid", id)
        return api.Comments([msgspec.json.decode(body, type=api.Comment) for (body,) in found])

    @handles(api.SetComment)
    def set(self, request: api.SetComment, call: Call) -> Done:
        id = rows.find(self._store, request.session).id
        self._delete(id, request.replaces)
        if text := request.text.rstrip():
            comment = api.Comment(secrets.token_hex(8), request.spot, text)
            body = msgspec.json.encode(comment)
            self._store.run("INSERT INTO comments VALUES (?, ?, ?)", comment.id, id, body)
        self._engine.log.touch(id)
        return Done()

    @handles(api.SendComments)
    def send(self, request: api.SendComments, call: Call) -> Sent:
        row = rows.find(self._store, request.session)
        authority.require_no_keyboard(call.caller, row)
        if not all(self._delete(row.id, id) for id in request.comments):
            why = "some of these comments have been sent or changed meanwhile"
            raise RoostError(Code.CONFLICT, why, "Look at those that are left, and send again.")
        text = f"{request.text}\n\n{request.remark}".strip()
        self._engine.log.touch(row.id)
        return Driving(self._engine).queue(row, Send(row.id, text), (), call)

    def _delete(self, session: str, id: str) -> bool:
        sql = "DELETE FROM comments WHERE session = ? AND id = ?"
        return bool(self._store.run(sql, session, id).rowcount)
