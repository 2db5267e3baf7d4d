"""The operations on a session that has been started: send, withdraw, interrupt and stop."""

import asyncio
from contextlib import suppress
from functools import partial

from roost.core import log
from roost.core.calls import Call, handles
from roost.sessions import api, attachments, authority, limits, messages, rows, views
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow

HEED = 5.0  # how long `interrupt` waits to see the turn end


class Driving:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.store

    @handles(api.Send)
    async def send(self, request: api.Send, call: Call) -> api.Sent:
        row = self._controlled(request.session, call)
        authority.require_no_keyboard(call.caller, row)
        if request.schema is not None:
            messages.check_schema(request.schema)
        files: attachments.Files = ()
        if request.files:
            check = partial(messages.check, row, request.text, request.steer, request.schema)
            home, reach = self._engine.home, authority.reach(self._store, call.caller)
            files = await asyncio.to_thread(
                attachments.take, home, row.id, request.files, reach, check
            )
            row = rows.session(self._store, row.id)
        return call.commit(lambda: self.queue(row, request, files, call), finished=True)

    def queue(
        self, row: SessionRow, request: api.Send, files: attachments.Files, call: Call
    ) -> api.Sent:
        messages.check(row, request.text, request.steer, request.schema, files)
        cursor = log.cursor(row.id, log.last_seq(self._store, row.id))
        with self._engine.conversation(row) as conversation:
            messages.require_certainty(self._store, row, conversation.turns.open)
            messages.require_room(row, conversation.turns.open)
            generation = conversation.generation
            if not conversation.going or row.runtime in ("conflict", "incompatible"):
                raise messages.not_running(
                    row, (generation and generation.why) or row.runtime_reason
                )
            schema = row.chosen().schema if request.schema is None else request.schema
            turn = conversation.turns.add(
                request.text, call.caller.name, request.steer, schema, files
            )
            conversation.advance()
        return api.Sent(self._view(row), views.turn(self._store, turn), cursor)

    @handles(api.Withdraw)
    def withdraw(self, request: api.Withdraw, call: Call) -> api.TakenBack:
        row, why = self._controlled(request.session, call), f"withdrawn by {call.caller.name}"
        with self._engine.conversation(row) as conversation:
            turns = conversation.turns
            turn = messages.to_withdraw(self._store, row, turns.where("queued"), request.turn)
            turns.drop(turn, why)
            if turns.open and row.last_turn == turn.id:
                self._store.update("sessions", row, last_turn=turns.open[0].id)
            conversation.advance()
        text, files = rows.message(self._store, turn), [file.path for file in turn.files()]
        return api.TakenBack(self._view(row), views.turn(self._store, turn), text, files)

    @handles(api.Interrupt)
    async def interrupt(self, request: api.Interrupt, call: Call) -> api.One:
        def interrupt() -> api.One:
            row = self._controlled(request.session, call)
            with self._engine.conversation(row) as conversation:
                queued, why = conversation.turns.where("queued"), f"withdrawn by {call.caller.name}"
                # With the agent still starting, the turn to end is the first that it would get.
                first = [] if conversation.busy or not conversation.going else queued[:1]
                for turn in queued if request.all else first:
                    conversation.turns.drop(turn, why)
                limits.cancel(conversation, why, keep_pause=True)
                conversation.interrupt()
            return api.One(self._view(row))

        session = call.commit(interrupt).session
        if session.reason == rows.session(self._store, session.id).hold:
            await self._engine.jobs.cancel(session.id)
        with suppress(TimeoutError):
            async with asyncio.timeout(HEED):
                while session.last_turn and self._under_way(session.last_turn.id):
                    await self._engine.log.changed([session.id])
        return api.One(self._view(rows.session(self._store, session.id)))

    def _under_way(self, turn: str) -> bool:
        return rows.turn(self._store, turn).state in ("sent", "running")

    @handles(api.Stop)
    async def stop(self, request: api.Stop, call: Call) -> api.One:
        def stop() -> api.One:
            row = self._controlled(request.session, call)
            with self._engine.conversation(row) as conversation:
                conversation.halt(f"stopped by {call.caller.name}")
            return api.One(self._view(row))

        session = call.commit(stop).session
        await self._engine.jobs.cancel(session.id)
        await self._engine.outlive(session)
        row = rows.session(self._store, session.id)
        if left := row.left_over():
            raise messages.left_over(row, left)
        return api.One(self._view(row))

    def _controlled(self, name: str, call: Call) -> SessionRow:
        row = rows.find(self._store, name)
        authority.require_control(call.caller, row)
        return row

    def _view(self, row: SessionRow) -> api.Session:
        return views.session(self._store, row, brief=True)
