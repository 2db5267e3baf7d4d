"""One work inside a transaction: every move of its tasks and attempts, with its event."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec

from roost.core import clock
from roost.core.alarms import Alarm
from roost.core.calls import Caller
from roost.core.style import line
from roost.sessions import rows as sessions
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow
from roost.teamwork import actors, messaging
from roost.teamwork.work import access, api, deliveries, rows, texts
from roost.teamwork.work.rows import AttemptRow, SubmissionRow, TaskRow, WorkRow
from roost.teamwork.work.states import ATTEMPT, SUBMISSION, TASK, TO_DO, WORK

ROOST = Caller("roost")  # does what time and sessions bring about
SLICE = 200  # tasks that are opened in one transaction; the alarm sees to any more
REASON_CELLS = 200


class Graphs:
    def __init__(self, engine: Engine, alarm: Alarm) -> None:
        self.engine, self.store = engine, engine.store
        self.alarm = alarm

    @contextmanager
    def change(self, work: WorkRow, caller: Caller = ROOST) -> Iterator["Graph"]:
        """`work` must have been read in this transaction. Uses of one work must not nest."""
        access.require_open(work)
        yield (graph := Graph(self.engine, work, caller))
        counts = msgspec.json.encode(+graph.counts)
        self.store.update("works", work, revision=work.revision, counts=counts)
        self.engine.log.touch(work.id)
        self.alarm.reset()

    @contextmanager
    def attempt(self, id: str, caller: Caller) -> Iterator[tuple["Graph", AttemptRow]]:
        """A live one, with its work."""
        work = access.owning(self.store, caller, "attempt", id)
        attempt = rows.find_attempt(self.store, work, id)
        with self.change(work, caller) as graph:
            access.require_live(self.store, attempt)
            yield graph, attempt

    def can_work(self, session: SessionRow) -> bool:
        """A run launches its sessions when it has a turn for them."""
        with self.engine.conversation(session) as conversation:
            return conversation.going or session.run is not None


class Graph:
    def __init__(self, engine: Engine, work: WorkRow, caller: Caller) -> None:
        self.engine, self.store = engine, engine.store
        self.work = work
        self.caller = caller
        self.by = actors.name_of(self.store, caller)
        self.counts = work.counted()

    def record(self, kind: str, task: TaskRow | None = None, text: str = "", **data: Any) -> None:
        work = self.work
        work.revision += 1
        event = api.WorkEvent(
            type="event",
            work=work.id,
            seq=work.revision,
            at=clock.now(),
            kind=kind,
            by=self.by,
            text=text,
            data=data,
        )
        if task:
            event.task, event.state, event.reason = task.id, task.state, task.reason
            event.attempt, event.holder = task.attempt, task.holder
            self.store.update("tasks", task, changed=event.seq)
        sql = "INSERT INTO work_events VALUES (?, ?, ?, ?)"
        self.store.run(sql, work.id, event.seq, event.task, msgspec.json.encode(event))

    def words(self, text: str, what: str) -> str:
        """The caller's, fit to be stored."""
        return texts.bounded(actors.masked(self.engine, self.caller, text), what)

    def enrol(self, session: SessionRow) -> None:
        sql = "INSERT OR IGNORE INTO work_members VALUES (?, ?)"
        if self.store.run(sql, self.work.id, session.id).rowcount:
            self.record("joined", text=session.name, session=session.id)

    def add(self, task: TaskRow) -> None:
        task.state = "ready" if _may_open(task) else "waiting"
        task.due = _due(task)
        self.store.insert("tasks", task)
        self.counts[task.state] += 1
        self.record("task_added", task, task.title)

    def move(self, task: TaskRow, move: str, reason: str = "", **columns: object) -> None:
        self.counts[task.state] -= 1
        state = TASK.after(task.state, move)
        self.store.update("tasks", task, state=state, reason=line(reason, REASON_CELLS), **columns)
        self.counts[task.state] += 1
        if (due := _due(task)) != task.due:
            self.store.update("tasks", task, due=due)

    def catch_up(self, task: TaskRow) -> None:
        """Do what has fallen due for a task."""
        if task.deadline and task.deadline <= clock.now():
            self.end_task(task, "fail", "its deadline passed")
        elif task.state == "waiting" and _may_open(task):
            self.move(task, "open")
            self.record("task_ready", task)
        else:
            self.store.update("tasks", task, due=_due(task))

    def end_task(self, task: TaskRow, move: str, reason: str) -> None:
        if attempt := rows.attempt(self.store, task.attempt):
            self._close(task, attempt, move, reason)
        self.move(task, move, reason, attempt=None, holder=None)
        self.record("task_ended", task, reason)

    def claim(self, task: TaskRow, session: SessionRow, lease: float) -> AttemptRow:
        fence, expires = task.fence + 1, clock.now() + lease
        id = f"{task.id}.{fence}"
        attempt = AttemptRow(
            id, task.id, task.work, fence, session.id, session.name, lease, expires
        )
        self.store.insert("attempts", attempt)
        self.move(task, "claim", fence=fence, attempt=id, holder=session.name)
        self.record("claimed", task, session=session.id, fence=fence)
        return attempt

    def step(self, attempt: AttemptRow, move: str, reason: str = "") -> None:
        """Only a working attempt has a lease: what has been submitted outlasts its session."""
        state = ATTEMPT.after(attempt.state, move)
        expires = clock.now() + attempt.lease if state == "working" else None
        self.store.update(
            "attempts",
            attempt,
            state=state,
            live=state in ATTEMPT.table,
            reason=line(reason, REASON_CELLS),
            expires=expires,
            merged=attempt.merged and state != "working",
        )
        if state not in TO_DO:
            deliveries.take_back(self.engine, attempt)

    def resume(self, attempt: AttemptRow) -> None:
        task = rows.task(self.store, attempt.task)
        self.step(attempt, "resume")
        self.store.update("tasks", task, reason="")
        self.record("reconciled", task)

    def settle(self, submission: SubmissionRow, move: str, **columns: object) -> None:
        state = SUBMISSION.after(submission.state, move)
        self.store.update("submissions", submission, state=state, **columns)

    def end_attempt(self, attempt: AttemptRow, move: str, reason: str) -> None:
        """Its task is ready again, unless that has now failed too often."""
        task = rows.task(self.store, attempt.task)
        self._close(task, attempt, move, reason)
        failures = task.failures + (move in ("fail", "reject"))
        onward = "fail" if failures >= task.attempts else "reopen"
        why = f"{attempt.id} {attempt.state}: {reason}".removesuffix(": ")
        self.move(task, onward, why, failures=failures, attempt=None, holder=None)
        self.record("attempt_ended", task, reason, ended=attempt.id, how=attempt.state)

    def accept(self, task: TaskRow, attempt: AttemptRow, submission: SubmissionRow) -> None:
        self.settle(submission, "accept")
        self.step(attempt, "accept")
        self.move(task, "accept")

    def open_dependents(self, accepted: TaskRow) -> None:
        waiting = "id IN (SELECT task FROM dependents WHERE needed = ?)"
        self.store.run(
            f"""UPDATE tasks SET unmet = unmet - 1,
            due = iif(unmet = 1 AND state = 'waiting', 0, due) WHERE {waiting}""",
            accepted.id,
        )
        sql = f"SELECT * FROM tasks WHERE {waiting} AND +due = 0 LIMIT {SLICE}"
        for task in sorted(self.store.all(TaskRow, sql, accepted.id), key=lambda one: one.number):
            self.catch_up(task)

    def end(self, move: str, reason: str) -> None:
        """One event stands for all the tasks that this cancels."""
        work, state = self.work, WORK.after(self.work.state, move)
        sql = "SELECT * FROM attempts WHERE work = ? AND live"
        for attempt in self.store.all(AttemptRow, sql, work.id):
            self.end_task(rows.task(self.store, attempt.task), "cancel", "its work has ended")
        for before in ("waiting", "ready"):
            sql = "UPDATE tasks SET state = ?, due = NULL WHERE work = ? AND state = ?"
            self.store.run(sql, TASK.after(before, "cancel"), work.id, before)
            self.counts["cancelled"] += self.counts.pop(before, 0)
        self.store.update("works", work, state=state, reason=line(reason, REASON_CELLS))
        self.record("work_ended", text=reason, how=state)

    def tell(self, session: str, text: str, steer: bool = False) -> str:
        """Send a member a message, or raise having changed nothing. Returns its turn."""
        target = sessions.session(self.store, session)
        if self.caller.session:
            sender = sessions.session(self.store, self.caller.session)
            if more := messaging.excess(self.engine, sender, target):
                raise actors.forbidden(f"direct {target.name}, which {more}")
        return messaging.deliver(self.engine, target, text, f"work:{self.work.id}", steer).id

    def _close(self, task: TaskRow, attempt: AttemptRow, move: str, reason: str) -> None:
        if attempt.state == "checking":
            self.store.after_commit(partial(self.engine.jobs.call_off, attempt.session))
        if (open := rows.submission(self.store, task)) and open.state in SUBMISSION.table:
            self.settle(open, "withdraw")
        self.step(attempt, move, reason)


def _may_open(task: TaskRow) -> bool:
    return not task.unmet and (task.not_before or 0) <= clock.now()


def _due(task: TaskRow) -> float | None:
    """A submission that was in time can be reviewed after the deadline."""
    if task.state == "waiting" and not task.unmet:
        return task.not_before or 0
    return task.deadline if task.state in ("waiting", "ready", "claimed") else None
