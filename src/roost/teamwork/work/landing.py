"""Getting accepted tasks merged: which run sees to a work, and which results have landed."""

from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.projects.work.base import Work
from roost.projects.work.landing import Merge
from roost.sessions import rows as sessions
from roost.sessions.jobs import Ended
from roost.teamwork.work import access, api, rows, views
from roost.teamwork.work.graph import Graph, Graphs
from roost.teamwork.work.rows import AttemptRow

_UNMERGED = """SELECT * FROM attempts
    WHERE session = ? AND state IN ('submitted', 'accepted') AND NOT merged
    AND (SELECT state FROM works WHERE id = work) = 'open'"""


class Landing:
    def __init__(self, graphs: Graphs) -> None:
        self._graphs = graphs
        self._engine, self._store = graphs.engine, graphs.store
        self._engine.jobs.listeners.append(self._job_ended)

    @handles(api.Lead)
    def lead(self, request: api.Lead, call: Call) -> api.Led:
        store, run = self._store, call.caller.run
        if not run:
            raise RoostError(Code.FORBIDDEN, "only a flow can lead a work")
        work = access.work(store, call.caller, request.work)
        earlier = work.run if work.run != run else None
        if earlier and (process := sessions.get(store, earlier)):
            with self._engine.conversation(process) as conversation:
                if conversation.going:
                    why = f"the run {process.name} is still seeing to the work {work.id}"
                    how = f"Wait for it, or `roost runs stop {process.name}`."
                    raise RoostError(Code.CONFLICT, why, how)
        with self._graphs.change(work, call.caller) as graph:
            store.update("works", work, run=run)
            graph.record("led", run=run)
        return api.Led(views.work(store, work), run, earlier)

    @handles(api.MarkMerged)
    def mark_merged(self, request: api.MarkMerged, call: Call) -> api.OneTask:
        work, task = access.task(self._store, call.caller, request.task)
        attempt = rows.attempt(self._store, task.attempt)
        if not attempt or task.state != "accepted":
            raise RoostError(Code.CONFLICT, f"{task.id} is {task.state}, and has not been accepted")
        with self._graphs.change(work, call.caller) as graph:
            self._record(graph, attempt, None)
        return api.OneTask(views.task(task))

    def _job_ended(self, job: Work, ended: Ended) -> None:
        """A merge lands what every session in that worktree has submitted."""
        store, finished, session = self._store, ended.finished, ended.conversation.session
        if not isinstance(job, Merge) or finished.error or finished.outcome.conflicts:
            return
        for holder in [session, *sessions.sharing(store, session)]:
            for attempt in store.all(AttemptRow, _UNMERGED, holder.id):
                with self._graphs.change(rows.work(store, attempt.work)) as graph:
                    self._record(graph, attempt, finished.outcome.into)

    def _record(self, graph: Graph, attempt: AttemptRow, branch: str | None) -> None:
        self._store.update("attempts", attempt, merged=True)
        task = rows.task(self._store, attempt.task)
        graph.record("merged", task, f"into {branch}" if branch else "", into=branch)
