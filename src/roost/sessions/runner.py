"""The task that looks after one generation, from starting its keeper to judging how it ended.

It gathers evidence and does what `reconcile` makes of it. So a new daemon's runner carries on
wherever the last one was cut off: it starts a keeper that never started, sends inputs that were
never taken, reads on from the committed offset, and finishes a stop.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from roost import keeper
from roost.agents import catalog
from roost.agents.adapter import can_load
from roost.core import crash
from roost.core.errors import RoostError
from roost.core.setbacks import RETRY, Setbacks
from roost.sessions import launches, remains, rows
from roost.sessions.carrier import Carrier
from roost.sessions.keepers import PATIENCE, Exit, Place, Status
from roost.sessions.reconcile import Evidence, Verdict, reconcile
from roost.sessions.rows import GenerationRow, SessionRow

if TYPE_CHECKING:
    from roost.sessions.engine import Engine

logger = logging.getLogger(__name__)

POLITE = 2.0  # seconds that an agent gets to heed an interrupt, and again to exit by itself
FIRST_RECHECK, LAST_RECHECK = 0.005, 30.0  # the pause between looks doubles from one to the other
LAST_WORDS = 6  # lines of stderr, or of the screen, that go with an agent's death


class Runner:
    def __init__(self, engine: "Engine", generation: GenerationRow) -> None:
        self._engine = engine
        self._store = engine.store
        self._session, self._generation = generation.session, generation.id
        self._place = Place(engine.home, generation.id)
        self._woken = asyncio.Event()
        self._carrier = Carrier(engine, generation.session, self._place, self.wake)
        self._spawned = self._asked = False
        self.in_touch = False
        self.settled = asyncio.Event()  # set while the stored runtime state is known to be true

    def wake(self) -> None:
        self._woken.set()

    def doubt(self) -> None:
        """Someone could not reach the keeper. Find out afresh."""
        self.settled.clear()
        self._carrier.hang_up()
        self.wake()

    async def run(self) -> None:
        setbacks = Setbacks("a session", session=self._session)
        while True:
            try:
                await self._bury(await self._attend())
                break
            except Exception as error:
                self.settled.set()
                await setbacks.bear(error)
            finally:
                self.in_touch = False
                self._carrier.hang_up()
        with suppress(OSError):  # the next daemon tries again
            await self._engine.tidy(self._session, self._generation)

    async def _attend(self) -> Verdict:
        """Return when the keeper or the agent is gone, or has been asked to go."""
        await self._store.synced()
        pause = FIRST_RECHECK
        while True:
            await self._reach()
            self._woken.clear()
            match verdict := reconcile(seen := self._evidence()):
                case Verdict("bury"):
                    return verdict
                case Verdict("spawn"):
                    crash.point("keeper.before-spawn")
                    # A look at the lock holds it for a moment, and longer if a thread forks then.
                    self._spawned = await asyncio.to_thread(self._place.spawn)
                    crash.point("keeper.after-spawn")
                    continue
                case Verdict("serve"):
                    await self._serve()
                    pause = FIRST_RECHECK
                    continue
                case Verdict("listen"):
                    held = self._carrier.generation
                    self._place.ask_to_listen(held.keeper_pid, held.keeper_started)
            # A keeper that is dying loses its socket, its lock and its pid one after another.
            if seen.socket not in ("refuses", "missing") or pause > RETRY:
                self._note(verdict)
            await self._sleep(pause)
            pause = min(pause * 2, LAST_RECHECK)

    async def _reach(self) -> None:
        """Connect, and give the keeper time to speak. A silent one keeps its connection."""
        carrier = self._carrier
        if not carrier.connected:
            await carrier.connect()
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE):
                    while carrier.connected and not carrier.status:
                        self._woken.clear()
                        await self._woken.wait()
        if carrier.status and not carrier.generation.keeper_pid:
            self._greet(carrier.status)

    def _greet(self, status: Status) -> None:
        from roost.core import processes

        with self._store.transaction("keeper.greet"):
            self._store.update(
                "generations",
                self._carrier.generation,
                keeper_pid=status.keeper_pid,
                keeper_started=processes.start_of(status.keeper_pid),
                agent_pid=status.agent_pid,
                agent_started=processes.start_of(status.agent_pid) if status.exit is None else None,
                boot=processes.boot(),
            )

    def _evidence(self) -> Evidence:
        from roost.core import processes

        place, carrier, held = self._place, self._carrier, self._carrier.generation
        session = rows.session(self._store, self._session)
        status = carrier.status if carrier.connected else None
        rebooted = held.boot not in (None, processes.boot())
        locked = place.occupied()  # before the journal, which is complete once the lock is free
        journal = place.journal()
        socket: Any = "silent" if carrier.connected else "refuses" if place.listed() else "missing"
        if status:
            socket = "answers" if self._understood(session, status) else "newer"
            socket = socket if status.keeper_pid == held.keeper_pid else "stranger"
        process: Any = "gone" if held.keeper_pid else "unrecorded"
        if socket in ("answers", "newer"):
            process = "alive"  # it has just said so, which is quicker than asking the kernel
        elif not rebooted and (found := processes.find(held.keeper_pid, held.keeper_started)):
            process = "frozen" if processes.frozen(found) else "alive"
        return Evidence(
            program=session.is_program,
            flow=session.is_flow,
            terminal=session.mode == "terminal",
            ending=held.ending,
            asked=self._asked,
            keeper_pid=held.keeper_pid,
            rebooted=rebooted,
            launchable=not self._spawned and place.launchable(),
            journal="unreadable" if not journal else "written" if journal.keeper_pid else "absent",
            exit=status.exit if status else journal.exit if journal else None,
            locked=locked,
            socket=socket,
            keeper=process,
            rivals=self._engine.strays.claiming(self._session),
        )

    def _understood(self, session: SessionRow, status: Status | None) -> bool:
        adapter = catalog.adapter(session.kind, session.mode)
        known = status is None or status.protocol <= keeper.PROTOCOL
        return known and can_load(adapter, self._carrier.generation.adapter)

    async def _serve(self) -> None:
        """Carry bytes both ways until the connection breaks, or the agent is done for."""
        try:
            if await self._until(lambda: self._exited() or self._is_ending()):
                self.settled.clear()
                await self._until(lambda: self._exited() or not self._busy(), POLITE)
                if link := self._carrier.link:
                    link.order(close=True)
                await self._until(self._exited, POLITE)
                self._asked = True
        finally:
            self.in_touch = False

    async def _until(self, done: Callable[[], bool], seconds: float | None = None) -> bool:
        """Any change to the generation wakes the runner for another round."""
        carrier = self._carrier
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while (link := carrier.link) and link.open and (status := link.status):
                    self._woken.clear()
                    if await carrier.exchange(link, status) and status.exit is None:
                        self._caught_up()
                    if done():
                        return True
                    await self._woken.wait()
        return False

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), seconds)

    def _caught_up(self) -> None:
        """All that the agent said so far is known, so it can be given more."""
        if self.in_touch:
            return
        self.in_touch = True
        self._note(Verdict("serve", "live"))
        if rows.open_turns(self._store, self._session):
            with self._engine.change(self._session, "queue.advance") as conversation:
                conversation.advance()

    def _is_ending(self) -> bool:
        sql = "SELECT ending IS NOT NULL FROM generations WHERE session = ?"
        return bool(self._store.value(sql, self._session))

    def _exited(self) -> bool:
        return bool((status := self._carrier.status) and status.exit is not None)

    def _busy(self) -> bool:
        turns = rows.open_turns(self._store, self._session)
        return any(turn.state in ("sent", "running") for turn in turns)

    def _note(self, verdict: Verdict) -> None:
        """Store a verdict, unless it is the one that stands."""
        if rows.session(self._store, self._session).runtime_reason != verdict.reason:
            with self._engine.change(self._session, "runtime.note") as conversation:
                conversation.move(verdict.state, verdict.reason, verdict.next)
            self._warn(verdict)
        self.settled.set()

    def _warn(self, verdict: Verdict) -> None:
        if verdict.state not in ("live", "parked", "ended"):
            fields = {"session": self._session, "state": verdict.state, "reason": verdict.reason}
            logger.warning("a session's runtime changed", extra=fields)

    async def _bury(self, verdict: Verdict) -> None:
        """End the processes, read their last words, and only then judge the turn."""
        from roost.sessions.sweep import Sweep

        self.settled.clear()
        carrier, place, engine = self._carrier, self._place, self._engine
        readable = self._understood(rows.session(self._store, self._session), carrier.status)
        died, ending, told = place.exit(), carrier.generation.ending, carrier.status
        if told and told.exit is not None:
            died = Exit(told.exit, told.taken)
        await self._store.synced()
        crash.point("sweep.before")
        sweep = Sweep(carrier.generation, place)
        left = await asyncio.to_thread(sweep.end_children)
        while carrier.connected and (status := carrier.status) and status.exit is None:
            self._woken.clear()
            await self._sleep(POLITE)
            if carrier.status is status:
                break
        carrier.hang_up()
        left += await asyncio.to_thread(sweep.end_keeper)
        crash.point("sweep.after")
        while readable and carrier.read(carrier.generation, final=True):
            await asyncio.sleep(0)
        session, held = rows.session(self._store, self._session), carrier.generation
        why, plan = held.why or verdict.reason, None
        if not held.ending and verdict.state == "lost" and (died.status or 0) > 0:
            why += await asyncio.to_thread(self._last_words, session)
        elif held.ending == "switch" and not any(one.is_agent for one in left):
            try:
                plan = await asyncio.to_thread(launches.successor, engine.home, session, place)
            except RoostError as error:
                why += f", which failed: {error.message}"
        with engine.change(self._session, "generation.end") as conversation:
            if conversation.held.ending != ending:  # a stop or removal came meanwhile
                verdict, why, plan = reconcile(self._evidence()), conversation.held.why, None
            conversation.judge(place.exit(), why, left)
            if plan:
                engine.launch(conversation, plan)
            else:
                conversation.conclude(verdict, why, died.status)
        if not plan:
            self._warn(verdict)
        engine.retire(self, self._session)
        self.settled.set()

    def _last_words(self, session: SessionRow) -> str:
        if session.mode == "terminal":
            lines = remains.last_lines(self._engine.home, session, LAST_WORDS)
        else:
            lines = self._place.stderr().strip().splitlines()[-LAST_WORDS:]
        return ": " + "\n".join(lines) if lines else ""
