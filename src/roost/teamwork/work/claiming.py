"""The operations that begin an attempt, keep it going, or give it up."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from roost.core import clock
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.style import some, span
from roost.sessions import messages
from roost.sessions import rows as sessions
from roost.sessions.rows import SessionRow
from roost.teamwork import actors, messaging
from roost.teamwork.work import access, api, briefs, deliveries, routes, rows, views
from roost.teamwork.work.graph import Graph, Graphs
from roost.teamwork.work.rows import AttemptRow, TaskRow

_FIRST_READY = """SELECT * FROM tasks INDEXED BY tasks_ready
    WHERE work = ? AND state = 'ready' AND route = ? ORDER BY number LIMIT 1"""


class Claims:
    def __init__(self, graphs: Graphs) -> None:
        self._graphs = graphs
        self._engine, self._store = graphs.engine, graphs.store

    @handles(api.Claim)
    def claim(self, request: api.Claim, call: Call) -> api.Claimed:
        return self._one(request, request.work, request.task, call)

    @handles(api.ClaimNext)
    def claim_next(self, request: api.ClaimNext, call: Call) -> api.Claimed:
        return self._one(request, request.work, None, call)

    def _one(
        self, request: api.Claiming[Any], work: str, named: str | None, call: Call
    ) -> api.Claimed:
        store = self._store
        with self._claiming(request, work, call) as (graph, session):
            if named is not None:
                task = rows.find_task(store, graph.work, named)
            elif open := routes.open_to(store, graph.work.id, session):
                firsts = (store.all(TaskRow, _FIRST_READY, graph.work.id, one)[0] for one in open)
                task = min(firsts, key=lambda one: one.number)
            else:
                return api.Claimed(None, notes=list(self._why_none(graph, session)))
            attempt = self._claim(graph, task, session, request)
            return api.Claimed(views.attempt(attempt), briefs.brief(store, graph.work, task))

    def _why_none(self, graph: Graph, session: SessionRow) -> Iterator[str]:
        if graph.counts["ready"]:
            yield f"the tasks that are ready are for other agents than {session.name}"
        if doubted := [one.id for one in rows.in_doubt(self._store, graph.work)]:
            yield f"in doubt, until `roost work reconcile` settles that: {some(doubted)}"

    @handles(api.ClaimBatch)
    def claim_batch(self, request: api.ClaimBatch, call: Call) -> api.ClaimedBatch:
        if not 0 < len(request.ids) <= api.MAX_CLAIMS:
            raise RoostError(Code.INVALID_INPUT, f"name 1 to {api.MAX_CLAIMS} tasks to claim")
        with self._claiming(request, request.work, call) as (graph, session):
            tasks = (rows.find_task(self._store, graph.work, name) for name in request.ids)
            attempts = [self._claim(graph, task, session, request) for task in tasks]
            return api.ClaimedBatch(list(map(views.attempt, attempts)))

    @contextmanager
    def _claiming(
        self, request: api.Claiming[Any], work: str, call: Call
    ) -> Iterator[tuple[Graph, SessionRow]]:
        store, caller = self._store, call.caller
        row = access.work(store, caller, work)
        session = actors.named_or_own(store, caller, request.session)
        access.require_member(store, row, caller, "claim")
        if caller.session not in (None, session.id):
            access.require_coordinator(row, caller, "claim for another")
            if not access.is_member(store, row, session):
                raise actors.forbidden(f"claim for {session.name}, which has not joined {row.id}")
        _require_lease(request.lease)
        if not self._graphs.can_work(session):
            raise messages.not_running(session, session.runtime_reason)
        with self._graphs.change(row, caller) as graph:
            yield graph, session

    def _claim(
        self, graph: Graph, task: TaskRow, session: SessionRow, request: api.Claiming[Any]
    ) -> AttemptRow:
        if task.state != "ready":
            raise RoostError(Code.CONFLICT, f"{task.id} is not ready: {self._why_not(task)}")
        if mismatch := routes.mismatch(task.route, session):
            raise RoostError(Code.FORBIDDEN, f"{task.id} {mismatch}")
        sql = "SELECT count(*) FROM attempts WHERE session = ? AND live"
        if self._store.value(sql, session.id) >= api.MAX_CLAIMS:
            why = f"{session.name} holds {api.MAX_CLAIMS} tasks, which is the limit"
            raise RoostError(Code.CONFLICT, why, "Have some reviewed, or give them back.")
        graph.enrol(session)
        attempt = graph.claim(task, session, request.lease)
        if request.dispatch:
            self._dispatch(graph, task, attempt)
        return attempt

    def _why_not(self, task: TaskRow) -> str:
        if task.state != "waiting":
            return f"it is {task.state}" + (f", as {task.holder}'s" if task.holder else "")
        if unmet := [id for id in task.needs() if rows.task(self._store, id).state != "accepted"]:
            return f"it comes after {some(unmet)}"
        return f"it begins in {span(max((task.not_before or 0) - clock.now(), 1))}"

    @handles(api.Dispatch)
    def dispatch(self, request: api.Dispatch, call: Call) -> api.OneAttempt:
        with self._graphs.attempt(request.attempt, call.caller) as (graph, attempt):
            access.require_coordinator(graph.work, call.caller, "dispatch")
            if (named := sessions.find(self._store, request.session)).id != attempt.session:
                why = f"{attempt.id} is held by {attempt.session_name}, and not by {named.name}"
                raise RoostError(Code.CONFLICT, why)
            if attempt.delivery:
                why = f"{attempt.id} has been dispatched, and its delivery is {attempt.delivery}"
                raise RoostError(Code.CONFLICT, why, "A signal can tell its holder more.")
            access.require_working(attempt)
            self._dispatch(graph, rows.task(self._store, attempt.task), attempt)
        return api.OneAttempt(views.attempt(attempt))

    def _dispatch(self, graph: Graph, task: TaskRow, attempt: AttemptRow) -> None:
        turn = graph.tell(attempt.session, briefs.brief(self._store, graph.work, task))
        delivery = messaging.delivery(self._store, turn)
        self._store.update("attempts", attempt, turn=turn, delivery=delivery)
        graph.record("dispatched", task, turn=turn)

    @handles(api.Renew)
    def renew(self, request: api.Renew, call: Call) -> api.OneAttempt:
        with self._own_or_coordinated(request.attempt, call, "renew") as (graph, attempt):
            access.require_working(attempt)
            _require_lease(lease := attempt.lease if request.lease is None else request.lease)
            self._store.update("attempts", attempt, lease=lease, expires=clock.now() + lease)
            graph.record("renewed", rows.task(self._store, attempt.task), lease=lease)
        return api.OneAttempt(views.attempt(attempt))

    @handles(api.Unclaim)
    def unclaim(self, request: api.Unclaim, call: Call) -> api.OneAttempt:
        with self._own_or_coordinated(request.attempt, call, "release") as (graph, attempt):
            if attempt.state == "uncertain":
                access.require_working(attempt)
            graph.end_attempt(attempt, "release", graph.words(request.reason, "the reason"))
        return api.OneAttempt(views.attempt(attempt))

    @contextmanager
    def _own_or_coordinated(
        self, id: str, call: Call, what: str
    ) -> Iterator[tuple[Graph, AttemptRow]]:
        with self._graphs.attempt(id, call.caller) as (graph, attempt):
            if not access.coordinates(graph.work, call.caller):
                access.require_holder(attempt, call.caller, what)
            yield graph, attempt

    @handles(api.Reconcile)
    def reconcile(self, request: api.Reconcile, call: Call) -> api.OneAttempt:
        with self._graphs.attempt(request.attempt, call.caller) as (graph, attempt):
            access.require_coordinator(graph.work, call.caller, "reconcile")
            if attempt.state != "uncertain":
                why = f"{attempt.id} is {attempt.state}, so there is no doubt to settle"
                raise RoostError(Code.CONFLICT, why)
            if request.outcome == "resume":
                deliveries.take_back(self._engine, attempt)
                graph.resume(attempt)
            else:
                graph.end_attempt(attempt, request.outcome, "its dispatch was in doubt")
        reply = api.OneAttempt(views.attempt(attempt))
        holder = sessions.get(self._store, attempt.session)
        if attempt.live and holder and not self._graphs.can_work(holder):
            name = shlex.quote(holder.name)
            reply.notes.append(f"{name} is not running: `roost resume {name}` brings it back")
        return reply


def _require_lease(seconds: float) -> None:
    if not 1 <= seconds <= api.MAX_LEASE:
        raise RoostError(Code.INVALID_INPUT, f"a lease is from 1s to {span(api.MAX_LEASE)}")
