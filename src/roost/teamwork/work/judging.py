"""From a holder's report, through its check, to a review of that exact revision."""

import asyncio
import os

import msgspec

from roost.core import clock
from roost.core.calls import Call, Origin, handles
from roost.core.errors import Code, RoostError
from roost.projects import rows as projects
from roost.projects.work.base import Work
from roost.projects.work.checking import Check
from roost.sessions import authority, launches, messages, origins
from roost.sessions import rows as sessions
from roost.sessions.jobs import Ended, key_of
from roost.sessions.rows import SessionRow
from roost.teamwork import actors
from roost.teamwork.work import access, api, rows, signals, texts, views
from roost.teamwork.work.graph import Graph, Graphs
from roost.teamwork.work.rows import AttemptRow, SubmissionRow, TaskRow

REVISE = "Revise revision {revision}, and report on {id} again:\n{notes}"


class Judging:
    def __init__(self, graphs: Graphs) -> None:
        self._graphs = graphs
        self._engine, self._store = graphs.engine, graphs.store
        self._engine.jobs.listeners.append(self._checked)

    @handles(api.Report)
    async def report(self, request: api.Report, call: Call) -> api.Judged:
        store = self._store
        work = access.owning(store, call.caller, "attempt", request.attempt)
        attempt = rows.find_attempt(store, work, request.attempt)
        texts.require_shallow(request.result)
        gated = work.gate or rows.task(store, attempt.task).gate
        if not gated or request.outcome != "done":
            return call.commit(lambda: self._report(request, call, None), finished=True)
        holder = sessions.get(store, attempt.session)
        origin = await asyncio.to_thread(self._surroundings, holder) if holder else None
        sent = call.commit(lambda: self._report(request, call, origin)).submission
        outcomes = await self._engine.jobs.outcomes(key_of(call), attempt.session)
        now = rows.find_attempt(store, rows.work(store, work.id), attempt.id)
        for error in filter(None, (finished.error for finished in outcomes)):
            access.require_live(store, now)  # a check is called off when its attempt ends
            again = f"Mend that, and report on {attempt.id} again."
            if not call.caller.session:
                again += " If the check itself is wrong, `roost work check` changes it."
            raise RoostError(Code.FAILED, error["message"], again, revision=sent and sent.revision)
        return views.judged(store, attempt.id)

    def _surroundings(self, holder: SessionRow) -> Origin | None:
        """A check runs its agent's code, so it has that agent's environment and authority."""
        if not (origin := origins.kept(self._engine.home, holder.id)):
            return None
        variables = launches.less_tokens(self._engine.home, holder.kind, origin.variables())
        block = "\0".join(map("=".join, (variables | {launches.SESSION: holder.id}).items()))
        return msgspec.structs.replace(origin, environment=os.fsencode(block))

    def _report(self, request: api.Report, call: Call, origin: Origin | None) -> api.Judged:
        said = [request.summary, request.evidence, request.result]
        summary, evidence, result = actors.masked(self._engine, call.caller, said)
        assert isinstance(summary, str) and isinstance(evidence, list)
        with self._graphs.attempt(request.attempt, call.caller) as (graph, attempt):
            access.require_holder(attempt, call.caller, "report on")
            access.require_working(attempt)
            task = rows.task(self._store, attempt.task)
            if request.outcome == "failed":
                graph.end_attempt(attempt, "fail", texts.required(summary, "the summary"))
            elif request.outcome == "progress":
                progress = texts.required(summary, "the summary")
                expires = clock.now() + attempt.lease
                self._store.update("attempts", attempt, progress=progress, expires=expires)
                graph.record("progress", task, progress)
            else:
                self._submit(graph, task, attempt, summary, evidence, result)
                if attempt.state == "checking":
                    self._begin_check(graph, task, attempt, call, origin)
        return views.judged(self._store, attempt.id)

    def _submit(
        self,
        graph: Graph,
        task: TaskRow,
        attempt: AttemptRow,
        summary: str,
        evidence: list[str],
        result: object,
    ) -> None:
        texts.required(summary, "the summary", api.MAX_TEXT)
        texts.bounded([summary, evidence, result], "the report", api.MAX_TEXT)
        if not (evidence := [one for one in evidence if one.strip()]):
            raise RoostError(
                Code.INVALID_INPUT,
                "a submission needs evidence",
                "Name a file, a commit, or a command and its result, as `evidence`.",
            )
        gated, revision = task.gate or graph.work.gate, task.revision + 1
        submission = SubmissionRow(
            id=None,
            task=task.id,
            revision=revision,
            attempt=attempt.id,
            at=clock.now(),
            state="checking" if gated else "pending",
            summary=summary,
            evidence=msgspec.json.encode(evidence),
            result=msgspec.json.encode(result),
        )
        self._store.insert("submissions", submission)
        graph.step(attempt, "check" if gated else "submit")
        graph.move(task, "submit", "its check is running" if gated else "", revision=revision)
        graph.record(
            "submitted", task, summary, revision=revision, evidence=evidence, result=result
        )

    def _begin_check(
        self, graph: Graph, task: TaskRow, attempt: AttemptRow, call: Call, origin: Origin | None
    ) -> None:
        holder = sessions.session(self._store, attempt.session)
        if not origin:
            raise messages.not_running(holder, "the check needs its environment")
        check = Check(
            name=holder.name,
            path=holder.cwd,
            root=projects.project(self._store, graph.work.project).root,
            command=task.gate or graph.work.gate or "",
            seconds=api.CHECK_SECONDS,
            attempt=attempt.id,
        )
        with self._engine.conversation(holder) as conversation:
            self._engine.jobs.begin(conversation, check, key_of(call), origin)

    def _checked(self, check: Work, ended: Ended) -> None:
        attempt = rows.attempt(self._store, check.attempt) if isinstance(check, Check) else None
        if not attempt or attempt.state != "checking":
            return
        task = rows.task(self._store, attempt.task)
        submission = rows.submission(self._store, task)
        assert submission
        with self._graphs.change(rows.work(self._store, attempt.work)) as graph:
            if error := ended.finished.error:
                graph.settle(submission, "return", output=error["message"])
                graph.step(attempt, "return", "its check failed")
                graph.move(task, "return", "its check failed")
            else:
                graph.settle(submission, "pass")
                graph.step(attempt, "submit")
                self._store.update("tasks", task, reason="")
            graph.record(
                "checked", task, submission.output, revision=task.revision, passed=not error
            )
            self._expire_if_orphaned(graph, attempt)

    @handles(api.Judge)
    def review(self, request: api.Judge, call: Call) -> api.Judged:
        store, caller, decision = self._store, call.caller, request.decision
        work, task = access.task(store, caller, request.task)
        access.require_member(store, work, caller, "review")
        with self._graphs.change(work, caller) as graph:
            notes = graph.words(request.notes, "the review")
            attempt, submission = self._under_review(task, request.revision, call)
            if decision != "accept" and not notes.strip():
                raise RoostError(Code.INVALID_INPUT, f"to {decision} it, say why in notes")
            review = api.Review(graph.by, caller.session, decision, notes, clock.now())
            sql = "INSERT INTO reviews VALUES (?, ?, ?, ?, ?, ?)"
            store.run(sql, submission.id, *msgspec.structs.astuple(review))
            given = store.value("SELECT count(*) FROM reviews WHERE submission = ?", submission.id)
            if decision == "revise":
                graph.settle(submission, "return")
                graph.step(attempt, "return", f"to be revised: {notes}")
                graph.move(task, "return", f"to be revised: {notes}")
            elif decision == "reject":
                graph.settle(submission, "reject")
            elif given >= task.reviews or not caller.session:
                graph.accept(task, attempt, submission)
            graph.record("reviewed", task, notes, revision=task.revision, decision=decision)
            if decision == "reject":
                graph.end_attempt(attempt, "reject", notes)
            elif task.state == "accepted":
                graph.open_dependents(task)
            self._expire_if_orphaned(graph, attempt)
            if attempt.state == "working" and attempt.delivery:  # dispatched, so it does not poll
                text = REVISE.format(revision=task.revision, id=attempt.id, notes=notes)
                signals.post(graph, sessions.session(store, attempt.session), task, text, "queue")
        return views.judged(store, attempt.id)

    def _under_review(
        self, task: TaskRow, revision: int, call: Call
    ) -> tuple[AttemptRow, SubmissionRow]:
        store, reviewer = self._store, call.caller.session
        attempt, submission = rows.attempt(store, task.attempt), rows.submission(store, task)
        if not submission:
            why = f"{task.id} is {task.state}, and has no submission"
            raise RoostError(Code.CONFLICT, why, "Poll the work for those that wait for a review.")
        if revision != submission.revision:
            why = f"the last submission of {task.id} is revision {task.revision}, not {revision}"
            raise RoostError(Code.CONFLICT, why, "Read that one, and review it.")
        if submission.state == "checking":
            why = f"revision {revision} of {task.id} is still being checked"
            raise RoostError(Code.CONFLICT, why, "Poll the work with a wait, and then review it.")
        if not attempt or submission.state != "pending":
            why = f"revision {revision} of {task.id} has been {submission.state}"
            raise RoostError(Code.CONFLICT, why, rows.look_at(task))
        # Its holder could tell a session that it started what to say.
        if store.value(f"{authority.LINE} SELECT ?2 IN line", reviewer, attempt.session):
            whose = "own submission" if reviewer == attempt.session else "parent's submission"
            raise actors.forbidden(f"review its {whose}", "Another member, or a person, must.")
        sql = "SELECT 1 FROM reviews WHERE submission = ? AND session = ?"
        if store.value(sql, submission.id, reviewer):
            raise RoostError(Code.CONFLICT, f"you have reviewed revision {revision} of {task.id}")
        return attempt, submission

    def _expire_if_orphaned(self, graph: Graph, attempt: AttemptRow) -> None:
        """Its session may have gone while it was submitted."""
        holder = sessions.get(self._store, attempt.session)
        if attempt.state == "working" and not (holder and self._graphs.can_work(holder)):
            graph.end_attempt(attempt, "expire", f"{attempt.session_name} has gone")
