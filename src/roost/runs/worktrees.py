"""A run's worktree, and those of its conversations.

Each belongs to a session, as any worktree does: the run's to that of its flow's process, and a
conversation's to a member that is made with it, and launched at its first turn. So they are
reviewed, landed and removed by the operations on sessions.
"""

import asyncio
import time
from typing import TYPE_CHECKING

import msgspec

from roost.agents import accounts
from roost.core.calls import Call, Origin, handles
from roost.core.errors import Code, RoostError
from roost.core.style import some
from roost.projects import rows as projects
from roost.projects import settings
from roost.projects.locating import locate
from roost.projects.work.base import Work
from roost.projects.work.creating import Create
from roost.runs import api, casting, life, members, rows, views
from roost.runs.protocol import Turn
from roost.runs.rows import RunRow
from roost.runs.scene import Scene
from roost.sessions import rows as sessions
from roost.sessions.api import Branching
from roost.sessions.jobs import Ended, key_of
from roost.sessions.removing import Removing, require_idle
from roost.sessions.rows import SessionRow
from roost.sessions.worktrees import Sprout

if TYPE_CHECKING:
    from roost.runs.engine import Runs


async def plan(runs: "Runs", request: api.Start, process: SessionRow, call: Call) -> bytes | None:
    """A run's `sprout`. A flow's process is no writing agent, so no setting gives it one."""
    wish = msgspec.convert(request, Branching, from_attributes=True)
    sprout = await runs.worktrees.plan(wish, process, call)
    return msgspec.json.encode((sprout, key_of(call))) if sprout else None


def plant(scene: Scene, origin: Origin) -> None:
    sprout, key = msgspec.json.decode(scene.run.sprout or b"", type=tuple[Sprout, str])
    with scene.engine.conversation(sessions.session(scene.store, scene.run.id)) as process:
        scene.runs.worktrees.plant(process, sprout, key, origin)
        scene.update(sprout=None, workspace=process.session.cwd)


def job_ended(runs: "Runs", work: Work, ended: Ended) -> None:
    if not isinstance(work, Create) or not ended.conversation.session.is_flow:
        return
    scene = runs.scene(ended.job.session)
    run, name = scene.run, scene.run.name
    scene.update(began=time.time())  # setting up is not part of its duration
    scene.wake()
    if not ended.finished.error:
        return
    error = RoostError.from_json(ended.finished.error)
    if error.details.get(
        "undone"
    ):  # it never began, and must not be resumed in the user's checkout
        scene.update(workspace=run.source, earlier=None)
        if run.state == "ended":
            return scene.update(how="refused", why=error.message, name=run.id)
    else:
        error.recover = (
            f"Mend that with `roost exec {name} -- COMMAND`, then `roost runs resume {name}`; "
            f"or give up with `roost runs rm --force {name}`."
        )
    if run.state != "ended":
        scene.update(earlier=None)
        life.refuse(scene, error)


class RunWorktrees:
    """What flows ask for."""

    def __init__(self, runs: "Runs", removing: Removing) -> None:
        self._removing = removing
        self._runs = runs
        self._store = runs.store

    @handles(api.Plant)
    async def plant(self, request: api.Plant, call: Call) -> api.Planted:
        def plant() -> api.Planted:
            scene, step = self._runs.scene(run.id), rows.step(store, run.id, request.step)
            if not step or step.session or not scene.admitted:
                raise RoostError(Code.CONFLICT, f"{run.name} is not waiting for that worktree")
            members.enrol(scene, row, request.step, request.role)
            store.update("steps", step, session=row.id)  # so that they are forgotten together
            assert sprout
            with self._runs.engine.conversation(row) as conversation:
                self._runs.worktrees.plant(conversation, sprout, key_of(call), call.origin)
            checkout = projects.checkout(store, row.checkout)
            assert checkout and checkout.own
            return api.Planted(
                id=row.id,
                session=row.name,
                root=sprout.location.root,
                path=checkout.path,
                directory=row.cwd,
                branch=checkout.own,
            )

        store = self._store
        if not call.earlier():
            run, home = self._caller(call), self._runs.home
            turn = Turn(request.step, request.role, "", read_only=request.read_only)
            row = await asyncio.to_thread(casting.draft, home, run, turn, call.origin)
            wish: Branching[api.Planted] = Branching(worktree=True, base=request.base)
            sprout = await self._runs.worktrees.plan(wish, row, call)
        planted = call.commit(plant)
        try:
            planted.notes = await self._runs.worktrees.made(planted.id, call)
        except RoostError as error:
            kept = f"Its worktree stays until `roost rm --force {planted.session}`."
            error.recover = error.recover if error.details.get("undone") else kept
            raise
        return planted

    @handles(api.Enrol)
    async def enrol(self, request: api.Enrol, call: Call) -> api.Enrolled:
        def enrol() -> api.Enrolled:
            if member := rows.member_for(store, run.id, request.conversation):
                return api.Enrolled(sessions.session(store, member.id).name)
            members.enrol(self._runs.scene(run.id), row, request.conversation, request.role)
            store.update("sessions", row, **projects.notice(store, location))
            sql = "UPDATE steps SET session = ? WHERE run = ? AND key = ?"
            store.run(sql, row.id, run.id, request.step)  # so that they are forgotten together
            return api.Enrolled(row.name)

        store, run = self._store, self._caller(call)
        turn = Turn("", request.role, "", read_only=request.read_only, directory=request.directory)
        row = await asyncio.to_thread(casting.draft, self._runs.home, run, turn, call.origin)
        location = await asyncio.to_thread(locate, row.cwd)
        return call.commit(enrol)

    @handles(api.ShowRole)
    async def role(self, request: api.ShowRole, call: Call) -> api.Casting:
        run, turn = self._caller(call), Turn("", request.role, "")
        row = await asyncio.to_thread(casting.draft, self._runs.home, run, turn, call.origin)
        account, options = accounts.used(row.kind, row.account) or accounts.OWN, row.chosen()
        return api.Casting(row.agent, account, options.model, options.effort)

    @handles(api.Uproot)
    async def uproot(self, request: api.Uproot, call: Call) -> api.Uprooted:
        def uproot() -> api.Uprooted:
            others = sessions.sharing(store, row := sessions.session(store, request.session))
            if foreign := [one.name for one in others if not self._may_remove(one, call)]:
                raise RoostError(Code.CONFLICT, f"{some(foreign)} works in that worktree too")
            for one in [*others, row]:
                with engine.conversation(one) as conversation:
                    # What a run that is over had left to say to a stopped agent goes with it.
                    minded = one.run == call.caller.run or conversation.going or one.hold
                    if minded and not request.force:
                        require_idle(conversation)
                    asker = call.caller.name, key_of(call), call.origin
                    self._removing.take_out(conversation, *asker, request.force, accept=True)
            return api.Uprooted()

        store, engine = self._store, self._runs.engine
        if not call.earlier():
            row = sessions.session(store, request.session)
            if not self._may_remove(row, call) or not views.worktree_of(store, row.id):
                raise RoostError(Code.FORBIDDEN, f"{row.name} has no worktree of this run's")
            if not request.force:
                await self._removing.require_saved(row, call)
        uprooted = call.commit(uproot)
        for finished in await engine.jobs.outcomes(key_of(call), request.session):
            uprooted.saved = finished.unwrap().saved
        return uprooted

    @handles(api.FindCheck)
    async def check(self, request: api.FindCheck, call: Call) -> api.Check:
        location = await asyncio.to_thread(locate, self._caller(call).source)
        project = projects.known(self._store, location) or projects.at(self._store, location.root)
        found = await asyncio.to_thread(settings.load, self._runs.home, project)
        settings.require_trust(self._store, project, found, "check")
        return api.Check(found.values.check or "")

    def _may_remove(self, row: SessionRow, call: Call) -> bool:
        """A flow may clear up after its own run, and after one that is no longer going."""
        run = rows.get(self._store, row.run)
        return bool(run and not row.is_flow and (run.id == call.caller.run or not run.going))

    def _caller(self, call: Call) -> RunRow:
        if not call.caller.run:
            raise RoostError(Code.FORBIDDEN, "only a flow can ask for that")
        return rows.run(self._store, call.caller.run)
