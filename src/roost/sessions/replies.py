"""Dealing with a session that is in the inbox without an item: by a message, or with none."""

import shlex

from roost.agents.api import Answer
from roost.core import clock
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.operations import Done
from roost.inbox import api as inbox
from roost.inbox import items
from roost.inbox.api import Item
from roost.sessions import api, messages, render, rows, seeing, views
from roost.sessions.driving import Driving
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow

YES = "Yes, go ahead."
NO = "No, do not go ahead with that."


class Replies:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.store

    def reply(self, name: str, answer: Answer, call: Call, turn: str | None) -> Item | None:
        """Send an answer as a message, and return the exchange as if it had been an item.

        None says that there is no such session, or that this answer is none that it waits for.
        With `turn`, that must still be its last.
        """
        try:
            row = rows.find(self._store, name)
        except RoostError:
            return None
        session = views.session(self._store, row, brief=True)
        if turn and session.last_turn and session.last_turn.id != turn:
            sender = rows.turn(self._store, session.last_turn.id).sender
            why = f"{row.name} has moved on" + (f" with a message from {sender}" if sender else "")
            raise RoostError(Code.CONFLICT, f"{why}, so nothing was sent")
        if call.caller.run or not (text := self._message(row, session, answer)):
            return None
        if row.runtime == "lost" and row.mode == "structured" and not row.run:
            with self._engine.conversation(row) as conversation:
                messages.require_certainty(self._store, row, conversation.turns.open)
                if not conversation.generation:
                    self._engine.park(conversation, call.origin)  # the message launches it
        if session.in_prose and row.asking not in (None, row.last_turn):
            text = f"Earlier you wrote: {session.reason}\n\n{text}"  # other turns came between
        sent = Driving(self._engine).queue(row, api.Send(row.id, text), (), call)
        return Item(
            kind="question" if answer.decision == "answer" else "approval",
            title=session.reason or render.latest(session),
            text=session.reason,
            format="markdown",
            id=row.id,
            session=row.id,
            session_name=row.name,
            run=row.run,
            turn=sent.turn.id if sent.turn else None,
            options=[],
            state="answered",
            asked_at=session.waiting_since or row.updated,
            closed_at=clock.now(),
            answer=answer,
            by=call.caller.name,
            why=render.held(sent.session),
        )

    def _message(self, row: SessionRow, session: api.Session, answer: Answer) -> str:
        name, asks = shlex.quote(row.name), session.in_prose and session.state in api.NEEDS_YOU
        if answer.decision == "answer":
            stranded = session.state in ("needs_action", "aborted") and not row.is_program
            if not (session.in_prose or stranded):
                return ""
            self._require_no_secret(row)
            messages.check(row, text := str(answer.values.get("text", "")))
            return text
        if not asks:
            return ""
        if answer.decision == "deny":
            return f"{NO} {answer.reason}".strip()
        if session.state != "needs_approval":
            raise RoostError(
                Code.INVALID_INPUT,
                f"{row.name} asks for more than plain consent: {session.reason}",
                f"Read it with `roost show {name}`, then run `roost answer {name} TEXT`.",
            )
        if answer.decision == "always":
            raise RoostError(
                Code.INVALID_INPUT,
                f"{row.name} asked in prose, so there is nothing to allow always",
                f"Run `roost approve {name}`.",
            )
        return YES

    def _require_no_secret(self, row: SessionRow) -> None:
        """An answer that comes too late for its item must not end up in the transcript."""
        sql = "SELECT * FROM items WHERE session = ? AND turn = ?"
        for item in self._store.all(items.ItemRow, sql, row.id, row.last_turn):
            if any(field.secret for field in item.asks().fields):
                raise RoostError(
                    Code.CONFLICT,
                    f"{row.name} no longer waits for its secret, and messages are recorded",
                    f"If this is no secret, run `roost send {shlex.quote(row.name)} TEXT`.",
                )

    @handles(inbox.Dismiss)
    def dismiss(self, request: inbox.Dismiss, call: Call) -> inbox.Dismissed:
        if request.finished == bool(request.sessions):
            raise RoostError(Code.INVALID_INPUT, "name sessions or give --finished, but not both")
        store = self._store
        if request.finished:
            unseen = f"SELECT sessions.id {views.UNSEEN}"
            sql = f"UPDATE sessions SET seen = last_turn WHERE id IN ({unseen}) RETURNING name"
            return inbox.Dismissed([name for (name,) in store.run(sql)])
        named = {row.id: row for row in (rows.find(store, name) for name in request.sessions)}
        for row in named.values():
            self._dismiss(row)
        return inbox.Dismissed([row.name for row in named.values()])

    def _dismiss(self, row: SessionRow) -> None:
        store, session = self._store, views.session(self._store, row, brief=True)
        if session.state in api.NEEDS_YOU and not session.in_prose:
            step = "roost inbox" if items.pending(store, row.id) else render.next_step(session)
            why = f"{row.name} cannot go on without you: {session.reason}"
            raise RoostError(Code.CONFLICT, why, f"Next: {step}", session=row.id)
        if session.in_prose:
            sql = "UPDATE turns SET verdict = 'done_followups' WHERE id = ? AND verdict IN"
            store.run(f"{sql} {api.NEEDS_YOU}", row.last_turn)
            store.update("sessions", row, seen=row.last_turn, asking=None)
            self._engine.log.touch(row.id)

    @handles(inbox.Saw)
    def saw(self, request: inbox.Saw, call: Call) -> Done:
        seeing.saw(self._store, self._engine.log, call.caller, request.session, request.turn)
        return Done()
