"""A run's task, which does all that cannot be done inside a transaction.

It checks agents, launches them, looks up prices and keeps time. Like a session's runner, it works
from the store alone, so a new daemon's conductor carries on wherever the last one was cut off.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from roost.core import config
from roost.core.calls import Origin
from roost.core.errors import Code, RoostError
from roost.core.setbacks import Setbacks
from roost.runs import budgets, casting, life, members, progress, protocol, rows, worktrees
from roost.runs.protocol import Failure, Halt
from roost.runs.rows import MemberRow, RunRow, StepRow
from roost.runs.scene import Scene
from roost.sessions import drafts, launches, resuming
from roost.sessions import rows as sessions
from roost.sessions.change import Change
from roost.sessions.keepers import Place
from roost.sessions.launches import Plan
from roost.sessions.rows import SessionRow
from roost.usage import prices

if TYPE_CHECKING:
    from roost.runs.engine import Runs


class Conductor:
    def __init__(self, runs: "Runs", run: str, retire: Callable[[], object]) -> None:
        self._runs = runs
        self._store = runs.store
        self._run = run
        self._retire = retire
        self._bell = f"{run}:conductor"
        self._woken = False

    def wake(self) -> None:
        self._woken = True
        self._runs.log.wake(self._bell)

    async def run(self) -> None:
        setbacks = Setbacks("a run", run=self._run)
        while run := rows.get(self._store, self._run):
            self._woken = False
            try:
                if models := budgets.unknown_models(self._store, run):
                    found = await _prices(models)
                    with self._runs.change(run.id, "run.price") as scene:
                        budgets.note_prices(scene, found)
                elif not run.going:
                    break
                elif run.state == "starting" and run.roles and not self._held():
                    await self._admit(run)
                else:
                    await self._advance(run)
            except Exception as error:
                if rows.get(self._store, run.id):  # else its removal is what went wrong
                    await setbacks.bear(error)
        self._retire()

    async def _admit(self, run: RunRow) -> None:
        try:
            origin = self._origin()
            terms, models = await asyncio.to_thread(casting.cast, self._runs.home, run, origin)
        except RoostError as error:
            with self._runs.change(run.id, "run.refuse") as scene:
                if _same(scene.run, run):
                    life.refuse(scene, error)
            return
        if run.sprout:  # only now, so that a run which is refused leaves no worktree
            with self._runs.change(run.id, "run.worktree") as scene:
                if _same(scene.run, run):
                    worktrees.plant(scene, origin)
            return
        found = await _prices(models if run.agreed().budget.cost is not None else [])
        with self._runs.change(run.id, "run.admit") as scene:
            if _same(scene.run, run):
                life.admit(scene, terms)
                budgets.note_prices(scene, found)

    async def _advance(self, run: RunRow) -> None:
        with self._store.transaction("run.advance"):
            launching = progress.advance(scene := Scene(self._runs, run))
        for step in launching:
            await self._launch(run, step)
        if launching or self._woken:
            return await asyncio.sleep(0)
        timers = budgets.time_left(scene) + life.time_left(scene.run)
        # That an agent is ready is no event, so the sessions of forks are watched.
        forks = [step.session for step in scene.steps("fork") if step.session]
        with suppress(TimeoutError):
            async with asyncio.timeout(min(timers, default=None) if scene.admitted else None):
                await self._runs.log.changed([self._bell, *forks])

    async def _launch(self, run: RunRow, step: StepRow) -> None:
        wanted = step.wants()
        assert isinstance(wanted, protocol.Turn | protocol.Fork)
        member = rows.member_for(self._store, run.id, wanted.conversation)
        if member and sessions.generation(self._store, member.id):
            return  # for another branch's turn, or by a person
        planned: tuple[SessionRow, Plan] | RoostError
        try:
            planned = await self._plan(run, wanted)
        except RoostError as error:
            planned = error
        with self._runs.change(run.id, "run.launch", step.key) as scene:
            now = rows.step(self._store, run.id, step.key)
            if not (_same(scene.run, run) and now and not now.position and scene.allows(now.hook)):
                return
            if not isinstance(planned, RoostError):
                self._start(scene, now, wanted, *planned)
            elif isinstance(wanted, protocol.Fork):
                scene.finish(now, failure=Failure("turn", f"could not fork: {planned.message}"))
            else:
                scene.halt(Halt("interrupted", f"{wanted.role} cannot start: {planned.message}"))

    async def _plan(
        self, run: RunRow, wanted: protocol.Turn | protocol.Fork
    ) -> tuple[SessionRow, Plan]:
        store, home, origin = self._store, self._runs.home, self._origin()
        if member := rows.member_for(store, run.id, wanted.conversation):
            row = sessions.session(store, member.id)
            resuming.require_no_other_process(row, self._runs.engine.strays.claiming(row.id))
        elif isinstance(wanted, protocol.Turn):
            row = await asyncio.to_thread(casting.draft, home, run, wanted, origin)
        else:
            row = drafts.copy(sessions.session(store, self._source(wanted).id), None)
        plan = await asyncio.to_thread(
            lambda: launches.plan(home, config.load(home.config), row, origin)
        )
        if member:
            resuming.require_same_settings(row, plan.columns["settings"])
        return row, plan

    def _start(
        self,
        scene: Scene,
        step: StepRow,
        wanted: protocol.Turn | protocol.Fork,
        row: SessionRow,
        plan: Plan,
    ) -> None:
        store, run = self._store, scene.run
        if member := rows.member_for(store, run.id, wanted.conversation):
            now = sessions.get(store, member.id)
            if not now or (now.id, now.generation) != (row.id, row.generation):
                return  # someone launched or removed it meanwhile
            if Change.of(now) != Change.of(row):
                return
            row = now
        elif row.generation:
            return
        else:
            role = wanted.role if isinstance(wanted, protocol.Turn) else self._source(wanted).role
            members.enrol(scene, row, wanted.conversation, role)
        if isinstance(wanted, protocol.Fork):
            store.update("steps", step, cut=None)
        store.update("steps", step, session=row.id)
        with scene.engine.conversation(row) as conversation:
            scene.engine.launch(conversation, plan)

    def _held(self) -> bool:
        return bool(sessions.session(self._store, self._run).hold)

    def _source(self, fork: protocol.Fork) -> MemberRow:
        source = rows.member_for(self._store, self._run, fork.source)
        assert source, "without one, there is nothing to launch"
        return source

    def _origin(self) -> Origin:
        """That of whoever started this execution."""
        held = sessions.generation(self._store, self._run)
        with suppress(OSError):
            if held:
                kept = Place(self._runs.home, held.id).origin.read_bytes()
                return msgspec.json.decode(kept, type=Origin)
        raise RoostError(Code.FAILED, "the environment that the run was started in is gone")


def _same(now: RunRow, before: RunRow) -> bool:
    return (now.execution, now.state) == (before.execution, before.state)


async def _prices(models: list[str]) -> dict[str, prices.Rates | None]:
    return {model: await asyncio.to_thread(prices.look_up, model) for model in models}
