"""Firing schedules when they are due, or asking a person where the session is not running."""

import asyncio
import shlex
from collections.abc import Sequence

from roost.agents.adapter import Reply
from roost.agents.api import Request
from roost.agents.signals import Ask
from roost.core import clock
from roost.core.alarms import Alarm
from roost.core.calls import Call
from roost.core.errors import Code, RoostError
from roost.core.events import Event
from roost.schedules import rows
from roost.schedules.rows import ScheduleRow
from roost.sessions import messages, origins
from roost.sessions import rows as sessions
from roost.sessions.api import RuntimeChanged
from roost.sessions.conversation import Conversation
from roost.sessions.engine import Engine

KEPT = 10  # firings of each schedule
SETTLE = 10.0  # seconds to wait for word of whether a session outlived the last daemon
# A clock that goes back further than this was wrong, and waiting for it could take years.
CORRECTION = 86400


class Firing:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
        self._store = engine.store
        self.alarm = Alarm("a schedule", self._due, self._ring)
        engine.inbox.askers[rows.ASKER] = self._answered
        engine.log.listeners.append(self._heed)
        tasks.create_task(self.alarm.run())

    def _due(self) -> float | None:
        if self._ahead():
            return 0
        due: float | None = self._store.value("SELECT min(due) FROM schedules WHERE due NOT NULL")
        return due

    def _ahead(self) -> ScheduleRow | None:
        sql = "SELECT * FROM schedules WHERE handled > ? LIMIT 1"
        return self._store.first(ScheduleRow, sql, clock.now() + CORRECTION)

    async def _ring(self) -> None:
        store = self._store
        if row := self._ahead():
            with store.transaction("schedule.correct"):
                row.handled = now = clock.now()
                store.update("schedules", row, handled=now, due=row.due and row.after(now))
            return
        sql = "SELECT * FROM schedules WHERE due <= ? ORDER BY due LIMIT 1"
        if not (row := store.first(ScheduleRow, sql, clock.now())):
            return
        await self._engine.settled([row.session], SETTLE)
        if rows.get(store, row.id) == row and (due := row.due):
            with self._engine.change(row.session, "schedule.fire") as conversation:
                now = max(clock.now(), due)
                store.update("schedules", row, handled=now, due=row.after(now))
                if self._reachable(conversation):
                    self._fire(conversation, row, due)
                elif not rows.item(store, row):
                    self._ask(row, due)

    def _reachable(self, conversation: Conversation) -> bool:
        """After a reboot, a parked session may have yet to be found without its environment."""
        held = conversation.generation or origins.kept(self._engine.home, conversation.session.id)
        return conversation.going and bool(held)

    def _fire(self, conversation: Conversation, row: ScheduleRow, due: float) -> None:
        turns = conversation.turns
        if any(turn.id == row.turn for turn in turns.open):
            self._record(row, due, None, "its last message was not finished")
        elif len(turns.open) >= messages.MAX_QUEUED:
            self._record(row, due, None, "the session's queue was full")
        else:
            schema = conversation.session.chosen().schema
            turn = turns.add(row.prompt, f"schedule:{row.name}", schema=schema)
            self._store.update("schedules", row, turn=turn.id)
            self._record(row, due, turn.id, "")
            conversation.advance()

    def _record(self, row: ScheduleRow, due: float, turn: str | None, skipped: str) -> None:
        sql = "INSERT INTO firings VALUES (?, ?, ?, ?, ?)"
        self._store.run(sql, row.id, due, clock.now(), turn, skipped)
        self._store.run(
            """DELETE FROM firings WHERE rowid IN
            (SELECT rowid FROM firings WHERE schedule = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)""",
            *(row.id, KEPT),
        )

    def _ask(self, row: ScheduleRow, due: float) -> None:
        request = Request(
            kind="approval",
            title=f"Resume for the schedule {row.name}",
            text=row.prompt,
            note="It is due, and its session is not running. Approving resumes "
            "that in your environment and sends this. Denying skips it once; "
            f"`roost schedule pause {shlex.quote(row.name)}` stops it.",
        )
        self._engine.inbox.ask(row.session, None, Ask(row.key, request, due))

    def _answered(self, reply: Reply, call: Call) -> None:
        row, due = rows.get(self._store, reply.key.rpartition(":")[2]), reply.handle
        assert row, "removing a schedule withdraws its item"
        if reply.answer.decision == "deny":
            self._record(row, due, None, f"denied by {call.caller.name}")
            return
        with self._engine.conversation(sessions.session(self._store, row.session)) as conversation:
            if conversation.generation:
                why = f"{conversation.session.name} is still being stopped"
                raise RoostError(Code.CONFLICT, why, "Try again in a moment.")
            self._engine.park(conversation, call.origin)
            self._fire(conversation, row, due)

    def _heed(self, session: str, events: Sequence[Event]) -> None:
        changed = any(isinstance(event, RuntimeChanged) for event in events)
        if changed and self._store.value("SELECT 1 FROM schedules WHERE session = ?", session):
            self._store.before_commit(self._on_resuming, session)

    def _on_resuming(self, session: str) -> None:
        """A session that runs again gets the firings that were waiting for it."""
        for row in rows.listed(self._store, session):
            if item := rows.item(self._store, row):
                with self._engine.conversation(sessions.session(self._store, session)) as it:
                    if self._reachable(it):
                        self._engine.inbox.withdraw(session, "its session was resumed", row.key)
                        self._fire(it, row, float(item.handle))

    def call_off(self, row: ScheduleRow, why: str) -> None:
        """Take back a firing that has not reached the agent."""
        self._engine.inbox.withdraw(row.session, why, row.key)
        with self._engine.conversation(sessions.session(self._store, row.session)) as conversation:
            for turn in conversation.turns.where("queued"):
                if turn.id == row.turn:
                    conversation.turns.drop(turn, why)

    def reword(self, row: ScheduleRow) -> None:
        """Give a firing that has not reached the agent the new prompt, and ask about that one."""
        sql = """UPDATE messages SET text = ?1 WHERE turn = ?2
            AND (SELECT state FROM turns WHERE id = ?2) = 'queued'"""
        self._store.run(sql, row.prompt, row.turn)
        if item := rows.item(self._store, row):
            self._engine.inbox.withdraw(row.session, "its schedule was edited", row.key)
            self._ask(row, float(item.handle))
