"""What time and the fate of sessions do to work: leases, deadlines, deliveries and deaths."""

import asyncio
from collections.abc import Sequence
from itertools import groupby

from roost.core import clock
from roost.core.alarms import Alarm
from roost.core.events import Event
from roost.sessions import rows as sessions
from roost.sessions.api import RuntimeChanged, TurnEnded
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow
from roost.teamwork.work import deliveries, releasing, rows
from roost.teamwork.work.api import IN_DOUBT
from roost.teamwork.work.graph import SLICE, Graphs
from roost.teamwork.work.rows import AttemptRow, SignalRow, TaskRow
from roost.teamwork.work.states import TO_DO

_DUE = """SELECT min(due) FROM (
    SELECT min(due) AS due FROM tasks WHERE due NOT NULL
    UNION ALL SELECT min(expires) FROM attempts WHERE expires NOT NULL
    UNION ALL SELECT 0 FROM works WHERE state = 'released')"""
_EXPECTS = """SELECT 1 FROM attempts WHERE session = ?1 AND turn NOT NULL
    UNION ALL SELECT 1 FROM signals WHERE recipient = ?1 AND turn NOT NULL"""


class Upkeep:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine, self._store = engine, engine.store
        alarm = Alarm("a lease or a deadline", lambda: self._store.value(_DUE), self._ring)
        self.graphs = Graphs(engine, alarm)
        engine.log.listeners.append(self._hear)
        engine.log.watchers.append(self._watch)
        engine.forgetting.append(self._forget)
        tasks.create_task(alarm.run())

    async def _ring(self) -> None:
        store, now = self._store, clock.now()
        with store.transaction("work.upkeep"):
            sql = f"SELECT * FROM tasks WHERE due <= ? ORDER BY due LIMIT {SLICE}"
            for work, tasks in groupby(store.all(TaskRow, sql, now), lambda task: task.work):
                with self.graphs.change(rows.work(store, work)) as graph:
                    for task in tasks:
                        graph.catch_up(task)
            sql = f"SELECT * FROM attempts WHERE expires <= ? ORDER BY expires LIMIT {SLICE}"
            for attempt in store.all(AttemptRow, sql, now):
                if self._at_work(attempt):
                    store.update("attempts", attempt, expires=now + attempt.lease)
                else:
                    self._expire(attempt, "its lease ran out")
            if released := store.value("SELECT id FROM works WHERE state = 'released'"):
                releasing.shred(store, released)

    def _at_work(self, attempt: AttemptRow) -> bool:
        """No agent can be counted on to renew a lease in the middle of its work."""
        if not (session := sessions.get(self._store, attempt.session)):
            return False
        with self._engine.conversation(session) as it:
            due = it.turns.open and not it.turns.where("unknown")  # which holds up its queue
            return it.going and bool(it.busy or due or session.activity == "working")

    def _expire(self, attempt: AttemptRow, why: str) -> None:
        with self.graphs.change(rows.work(self._store, attempt.work)) as graph:
            graph.end_attempt(attempt, "expire", why)

    def _hear(self, session: str, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, TurnEnded):
                sql = """UPDATE attempts SET expires = ? + lease
                    WHERE session = ? AND live AND state = 'working'"""
                self._store.run(sql, clock.now(), session)
            elif isinstance(event, RuntimeChanged) and event.state in ("ended", "lost"):
                self._store.before_commit(self._recover, session, event.state)

    def _recover(self, session: str, how: str) -> None:
        """The claims of a dead session go back at once, unless its run can launch it again."""
        self._note_deliveries(session)
        if (row := sessions.get(self._store, session)) and row.run:
            return
        for attempt in rows.held(self._store, session):
            if attempt.state == "working":
                gone = "was lost" if how == "lost" else "was stopped"
                self._expire(attempt, f"{attempt.session_name} {gone}")

    def _forget(self, session: SessionRow) -> None:
        self._store.before_commit(self._removed, session.id)

    def _removed(self, session: str) -> None:
        for attempt in rows.held(self._store, session):
            if attempt.state != "submitted":
                self._expire(attempt, f"{attempt.session_name} was removed")

    def _watch(self, session: str) -> None:
        if self._store.value(_EXPECTS, session):
            self._store.before_commit(self._note_deliveries, session)

    def _note_deliveries(self, session: str) -> None:
        store = self._store
        sql = "SELECT * FROM signals WHERE recipient = ? AND turn NOT NULL"
        for signal in store.all(SignalRow, sql, session):
            deliveries.note(store, signal)
        sql = "SELECT * FROM attempts WHERE session = ? AND turn NOT NULL"
        for attempt in store.all(AttemptRow, sql, session):
            if deliveries.note(store, attempt) and attempt.live:
                self._follow_brief(attempt)
            if attempt.state not in TO_DO:  # it was on its way when the attempt moved on
                deliveries.take_back(self._engine, attempt)

    def _follow_brief(self, attempt: AttemptRow) -> None:
        task = rows.task(self._store, attempt.task)
        with self.graphs.change(rows.work(self._store, attempt.work)) as graph:
            match attempt.state, attempt.delivery:
                case "working", "unknown":
                    graph.step(attempt, "doubt", IN_DOUBT)
                    self._store.update("tasks", task, reason=IN_DOUBT)
                    graph.record("uncertain", task)
                case "uncertain", "unknown":  # `session recover --abandon`
                    graph.end_attempt(attempt, "release", "its brief was abandoned")
                case "uncertain", _:  # `session recover --resend`
                    graph.resume(attempt)
                case _:
                    graph.record("delivery", task, delivery=attempt.delivery)
