"""Ending the agents of idle sessions, and launching parked ones when they have something to do.

A session is *parked* when it has no process, yet needs nobody to give it one: its origin is kept.
Both directions begin with a commit (a generation's ending; a queued message, or `wanted`), so a new
daemon finds in the store whatever the last one left undone.
"""

import asyncio
import logging
import math
from contextlib import suppress
from typing import TYPE_CHECKING

from roost.core import clock, config
from roost.core.errors import Code, RoostError
from roost.core.setbacks import Setbacks
from roost.sessions import launches, origins, rows
from roost.sessions.conversation import Conversation
from roost.sessions.keepers import Place
from roost.sessions.launches import Plan
from roost.sessions.rows import GenerationRow, SessionRow

if TYPE_CHECKING:
    from roost.sessions.engine import Engine

logger = logging.getLogger(__name__)

IDLE = "it was idle"
PAUSE = 0.1  # the least time between two looks, so that many launches share one

_RUNNING = """SELECT sessions.* FROM generations CROSS JOIN sessions ON sessions.id = session
    WHERE mode = 'structured' AND NOT hidden AND ending IS NULL AND pinned = ''"""


class Parking:
    def __init__(self, engine: "Engine", tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
        self._store = engine.store
        self._tasks = tasks
        self._bell = asyncio.Event()
        self._rousing: set[str] = set()

    def take_over(self, jobs: set[str]) -> None:
        """The `jobs` that go on have origins too."""
        sql = "SELECT id, runtime FROM sessions WHERE runtime != 'ended'"
        unended = dict(self._store.run(sql).fetchall())
        kept = origins.keep_only(self._engine.home, unended.keys() | jobs)
        for id, runtime in unended.items():
            if runtime == "parked" and (id not in kept or self._due(id)):
                self.rouse(id)
        self._tasks.create_task(self._keep_time())

    def reconsider(self) -> None:
        """There is a new agent to time, or a new time."""
        self._bell.set()

    async def _keep_time(self) -> None:
        """Sleep until the first moment at which some agent can have been idle for long enough."""
        while True:
            await asyncio.sleep(PAUSE)
            self._bell.clear()
            seconds = None
            if self._store.value(_RUNNING) and (after := await self._patience()) is not None:
                seconds = await self._park_overdue(after)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._bell.wait(), seconds)

    async def _patience(self) -> float | None:
        try:
            return (await asyncio.to_thread(config.load, self._engine.home.config)).patience()
        except RoostError:
            return config.Config().patience()  # nothing is parked until the file has been mended

    async def _park_overdue(self, after: float) -> float:
        """Returns the seconds until the next may be."""
        soonest = clock.now() + after
        for row in self._store.all(SessionRow, _RUNNING):
            if row.updated + after > clock.now():
                soonest = min(soonest, row.updated + after)
                continue
            try:
                await self.park_if_idle(row)
            except Exception:
                logger.exception("a session could not be parked", extra={"session": row.id})
        return soonest - clock.now()

    async def park_if_idle(self, row: SessionRow) -> bool:
        if not (held := self._if_idle(row)) or await self.has_work_running(held):
            return False
        with suppress(RoostError):  # it could not be launched again as things stand, so it stays
            await self._plan(row)
            if self._if_idle(row):
                with self._engine.change(row.id, "session.park") as conversation:
                    conversation.end("park", IDLE)
                return True
        return False

    def _if_idle(self, before: SessionRow) -> GenerationRow | None:
        """Its generation, if nothing has happened since `before` and another would do as well."""
        if (
            rows.get(self._store, before.id) != before
            or before.is_flow
            or before.mode == "terminal"
        ):
            return None
        it = Conversation(self._engine, before)
        # Until it has a transcript, a launch begins anew, or copies a source that has moved on.
        begun = (before.last_turn and not before.handover) or before.fork_of
        unsaved = begun and not before.conversation
        due = it.turns.where("unknown") if before.paused() else it.turns.open
        if unsaved or before.chosen().ephemeral or not it.quiet or due:
            return None
        in_hand = before.runtime == "live" and self._engine.in_touch(before.id)
        return it.held if in_hand and not (it.held.ending or it.held.pinned) else None

    async def has_work_running(self, held: GenerationRow, before: float = math.inf) -> bool:
        from roost.sessions.sweep import Sweep

        sweep = Sweep(held, Place(self._engine.home, held.id))
        return bool(await asyncio.to_thread(sweep.left_running, before))

    def rouse(self, id: str) -> None:
        """Launch a parked session, if it has something to do. Not inside a transaction."""
        if id not in self._rousing:
            self._rousing.add(id)
            self._tasks.create_task(self._rouse(id))

    async def _rouse(self, id: str) -> None:
        setbacks = Setbacks("a session", session=id)
        while row := self._due(id) or self._stranded(id):
            try:
                await self._launch(row)
            except Exception as error:
                await setbacks.bear(error)
        self._rousing.remove(id)

    def _due(self, id: str) -> SessionRow | None:
        row = rows.get(self._store, id)
        return row if row and not row.hold and rows.awaits_launch(self._store, row) else None

    def _stranded(self, id: str) -> SessionRow | None:
        row = rows.get(self._store, id)
        parked = row and row.runtime == "parked" and not row.hold
        return row if parked and not origins.kept(self._engine.home, id) else None

    async def _launch(self, row: SessionRow) -> None:
        plan: Plan | RoostError
        try:
            plan = await self._plan(row)
        except RoostError as error:
            plan = error
        if rows.get(self._store, row.id) != row:
            return  # the plan may be for what it no longer is
        with self._engine.change(row.id, "session.rouse") as conversation:
            if isinstance(plan, Plan):
                self._engine.launch(conversation, plan)
            else:
                conversation.strand(plan.message)

    async def _plan(self, row: SessionRow) -> Plan:
        home = self._engine.home
        if not (origin := origins.kept(home, row.id)):
            raise RoostError(Code.FAILED, origins.GONE)
        rivals = self._engine.strays.claiming(row.id)
        return await asyncio.to_thread(launches.replan, home, row, origin, rivals)
