"""The operations that shape a work, from its making to its release."""

import asyncio
import hashlib
import os
import secrets

import msgspec

from roost.core import clock, naming
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.style import some
from roost.projects import rows as projects
from roost.projects.rows import ProjectRow
from roost.sessions import authority
from roost.sessions import rows as sessions
from roost.teamwork import actors
from roost.teamwork.work import access, api, batches, releasing, rows, texts, views
from roost.teamwork.work.batches import Draft
from roost.teamwork.work.graph import Graph, Graphs
from roost.teamwork.work.rows import TaskRow, WorkRow

HOW_TO_DROP = "with `roost work drop TASK` (tool: task.cancel)"


class Shaping:
    def __init__(self, graphs: Graphs) -> None:
        self._graphs = graphs
        self._engine, self._store = graphs.engine, graphs.store

    @handles(api.Create)
    async def create(self, request: api.Create, call: Call) -> api.Added:
        if request.check is not None:
            _require_owner_for_check(call)
        project = await actors.project_of(self._store, call, request.project)
        drafts = await self._drafts(request.tasks, call)
        return call.commit(lambda: self._create(request, project, drafts, call), finished=True)

    def _create(
        self, request: api.Create, project: ProjectRow, drafts: list[Draft], call: Call
    ) -> api.Added:
        store, caller = self._store, call.caller
        title = texts.title(actors.masked(self._engine, caller, request.title), "the work")
        project = projects.add(store, project.root)
        sql = "SELECT count(*) FROM works WHERE state = 'open' AND +project = ?"
        if store.value(sql, project.id) >= api.MAX_OPEN:
            why = f"{project.name} has {api.MAX_OPEN:,} open works, which is the limit"
            raise RoostError(Code.CONFLICT, why, "Complete or cancel some.")
        id, gate = self._fresh_id(), texts.command(request.check)
        row = WorkRow(id, project.id, title, naming.fold(title), caller.session, gate, clock.now())
        store.insert("works", row)
        with self._graphs.change(row, caller) as graph:
            graph.record("work_created", text=title)
            if caller.session:
                graph.enrol(sessions.session(store, caller.session))
            tasks = batches.add(graph, drafts)
        return views.added(store, row, tasks)

    def _fresh_id(self) -> str:
        sql = "SELECT 1 FROM works WHERE id = ?1 UNION SELECT 1 FROM tombstones WHERE id = ?1"
        while self._store.value(sql, id := secrets.token_hex(api.ID_BYTES)):
            pass
        return id

    @handles(api.Load)
    async def load(self, request: api.Load, call: Call) -> api.Added:
        from roost.teamwork.work import plans

        if request.plan == "-":
            why = "a plan cannot be read from stdin"
            raise RoostError(Code.INVALID_INPUT, why, "Save it as a .md or .toml file first.")
        path = await asyncio.to_thread(os.path.realpath, call.origin.directory(request.plan))
        plan = await asyncio.to_thread(plans.load, call.origin.directory(request.plan))
        check = request.check or plan.check
        if request.into is not None:
            if request.title or request.project:
                raise RoostError(Code.INVALID_INPUT, "--title and --project are for a new work")
            for task in plan.tasks:
                task.check = task.check or check
            return await self.add_batch(api.AddBatch(request.into, plan.tasks), call)
        create = api.Create(request.title or plan.title, plan.tasks, check)
        project = await actors.project_of(self._store, call, request.project)
        drafts = await self._drafts(plan.tasks, call)
        digest = hashlib.sha256(msgspec.json.encode(plan)).hexdigest()

        def load() -> api.Added:
            if request.reuse and (earlier := self._made_of(path, digest, project)):
                return earlier
            added = self._create(create, project, drafts, call)
            sql = "UPDATE works SET plan = ?, plan_digest = ? WHERE id = ?"
            self._store.run(sql, path, digest, added.work.id)
            return added

        return call.commit(load, finished=True)

    def _made_of(self, path: str, digest: str, project: ProjectRow) -> api.Added | None:
        sql = """SELECT * FROM works WHERE state = 'open' AND +project = ? AND plan = ?
            ORDER BY created DESC"""
        if not (row := self._store.first(WorkRow, sql, project.id, path)):
            return None
        if row.plan_digest != digest:
            raise RoostError(
                Code.CONFLICT,
                f"{path} has changed since the open work {row.id} was made of it",
                f"To go on with that work as it is, give {row.id} in place of the file. To begin "
                f"a new one, take what is done out of the plan, and `roost work cancel {row.id}`.",
            )
        note = f"Going on with the work {row.id}, which was made of this plan."
        return api.Added(views.work(self._store, row), [], [note])

    @handles(api.Add)
    async def add(self, request: api.Add, call: Call) -> api.OneTask:
        task = msgspec.convert(request, api.NewTask, from_attributes=True)
        task.after = [name for names in task.after for name in names.split(",") if name.strip()]
        drafts = await self._drafts([task], call)
        return call.commit(
            lambda: api.OneTask(self._add(request.work, drafts, call).tasks[0]), finished=True
        )

    @handles(api.AddBatch)
    async def add_batch(self, request: api.AddBatch, call: Call) -> api.Added:
        if not request.tasks:
            raise RoostError(Code.INVALID_INPUT, "there are no tasks to add")
        drafts = await self._drafts(request.tasks, call)
        return call.commit(lambda: self._add(request.work, drafts, call), finished=True)

    def _add(self, work: str, drafts: list[Draft], call: Call) -> api.Added:
        row = access.work(self._store, call.caller, work)
        access.require_coordinator(row, call.caller, "add tasks")
        with self._graphs.change(row, call.caller) as graph:
            tasks = batches.add(graph, drafts)
        return views.added(self._store, row, tasks)

    async def _drafts(self, tasks: list[api.NewTask], call: Call) -> list[Draft]:
        def draft() -> list[Draft]:
            words = actors.masked(self._engine, call.caller, [[t.title, t.body] for t in tasks])
            clean = [
                msgspec.structs.replace(task, title=title, body=body)
                for task, (title, body) in zip(tasks, words, strict=True)
            ]
            return batches.draft(self._engine.home, clean, call.origin.variables())

        if any(task.check is not None for task in tasks):
            _require_owner_for_check(call)
        return await asyncio.to_thread(draft) if tasks else []

    @handles(api.Join)
    def join(self, request: api.Join, call: Call) -> api.OneWork:
        """Members can be sent messages, so an agent enrols only those that it commands anyway."""
        store, caller = self._store, call.caller
        row = access.work(store, caller, request.work)
        session = actors.named_or_own(store, caller, request.session)
        if session.id != caller.session:
            access.require_coordinator(row, caller, "enrol others")
            authority.require_control(caller, session)
        with self._graphs.change(row, caller) as graph:
            graph.enrol(session)
        return api.OneWork(views.work(store, row))

    @handles(api.SetCheck)
    def set_check(self, request: api.SetCheck, call: Call) -> api.CheckInForce:
        store, caller = self._store, call.caller
        gate = texts.command(request.command.strip()) or None
        if rows.names_a_task(request.of):
            row, task = access.task(store, caller, request.of)
            with self._graphs.change(row, caller) as graph:
                _require_unfinished(task)
                store.update("tasks", task, gate=gate)
                graph.record("check_changed", task, gate or "")
            return api.CheckInForce(task.id, gate or row.gate)
        row = access.work(store, caller, request.of)
        with self._graphs.change(row, caller) as graph:
            store.update("works", row, gate=gate)
            graph.record("check_changed", text=gate or "")
        sql = """SELECT id FROM tasks WHERE work = ? AND gate != ''
            AND state NOT IN ('accepted', 'cancelled') ORDER BY number"""
        own = [id for (id,) in store.run(sql, row.id)]
        notes = [f"these keep a check of their own: {some(own)}"] if own else []
        return api.CheckInForce(row.id, gate, notes)

    @handles(api.Retry)
    def retry(self, request: api.Retry, call: Call) -> api.OneTask:
        row, task = access.task(self._store, call.caller, request.task)
        access.require_coordinator(row, call.caller, "retry a task")
        with self._graphs.change(row, call.caller) as graph:
            if task.state != "failed":
                why = f"{task.id} is {task.state}, and has not failed"
                raise RoostError(Code.CONFLICT, why, rows.look_at(task))
            overdue = task.deadline is not None and task.deadline <= clock.now()
            graph.move(task, "retry", failures=0, deadline=None if overdue else task.deadline)
            note = "its deadline had passed, so it now has none" if overdue else ""
            graph.record("task_retried", task, note)
            graph.catch_up(task)
        return api.OneTask(views.task(task), [note] if note else [])

    @handles(api.Drop)
    def drop(self, request: api.Drop, call: Call) -> api.OneTask:
        row, task = access.task(self._store, call.caller, request.task)
        access.require_coordinator(row, call.caller, "cancel a task")
        with self._graphs.change(row, call.caller) as graph:
            _require_unfinished(task)
            sql = """SELECT tasks.* FROM dependents JOIN tasks ON id = task
                WHERE needed = ? AND state != 'cancelled' LIMIT 100"""
            if waiting := [one.id for one in self._store.all(TaskRow, sql, task.id)]:
                why = f"{task.id} is needed by {some(waiting)}"
                raise RoostError(Code.CONFLICT, why, f"First drop those, {HOW_TO_DROP}.")
            graph.end_task(task, "cancel", graph.words(request.reason, "the reason"))
        return api.OneTask(views.task(task))

    @handles(api.Complete)
    def complete(self, request: api.Complete, call: Call) -> api.OneWork:
        return self._end(request, "complete", call)

    @handles(api.Fail)
    def fail(self, request: api.Fail, call: Call) -> api.OneWork:
        return self._end(request, "fail", call)

    @handles(api.Cancel)
    def cancel(self, request: api.Cancel, call: Call) -> api.OneWork:
        return self._end(request, "cancel", call)

    def _end(self, request: api.Ending, move: str, call: Call) -> api.OneWork:
        row = access.work(self._store, call.caller, request.work)
        access.require_coordinator(row, call.caller, "end the work")
        with self._graphs.change(row, call.caller) as graph:
            if move == "complete":
                _require_finished(graph)
            graph.end(move, graph.words(request.reason, "the reason"))
        return api.OneWork(views.work(self._store, row))

    @handles(api.Release)
    def release(self, request: api.Release, call: Call) -> api.Released:
        row = access.work(self._store, call.caller, request.work)
        access.require_coordinator(row, call.caller, "release the work")
        if row.state == "open":
            why = f"the work {row.id} is still open"
            raise RoostError(Code.CONFLICT, why, "Complete, fail or cancel it first.")
        if request.revision not in (None, row.revision):
            why = f"the work {row.id} is at revision {row.revision}, and not {request.revision}"
            raise RoostError(Code.CONFLICT, why)
        if not request.acknowledge_data_loss:
            raise RoostError(
                Code.INVALID_INPUT,
                f"releasing {row.id} deletes its tasks, submissions and history for good",
                "To go on, add --acknowledge-data-loss, or `acknowledge_data_loss` in JSON.",
            )
        stone = releasing.release(self._store, row, actors.name_of(self._store, call.caller))
        self._engine.log.touch(row.id)
        self._graphs.alarm.reset()
        return api.Released(stone)


def _require_unfinished(task: TaskRow) -> None:
    if task.state in ("accepted", "cancelled"):
        raise RoostError(Code.CONFLICT, f"{task.id} has already been {task.state}")


def _require_finished(graph: Graph) -> None:
    left = [
        f"{number:,} {state}"
        for state, number in graph.counts.items()
        if number and state not in ("accepted", "cancelled")
    ]
    if left:
        why = f"the work {graph.work.id} has tasks that are not accepted: {', '.join(left)}"
        cure = f"Finish those, or drop them {HOW_TO_DROP}. Or else fail the work."
        raise RoostError(Code.CONFLICT, why, cure)


def _require_owner_for_check(call: Call) -> None:
    if call.caller.session:
        raise actors.forbidden("set a check, which is a command that runs with no approval")
