"""The task that looks after one generation, from starting its keeper to judging how it ended.

It acts only on what the store says, so a new daemon's runner carries on wherever the last one was
cut off: it starts a keeper that never started, sends inputs that were never taken, reads on from
the committed offset, and finishes a stop.
"""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from roost import keeper
from roost.agents import catalog
from roost.agents.adapter import can_load
from roost.core import crash
from roost.core.errors import RoostError
from roost.keeper import spool
from roost.sessions import rows
from roost.sessions.keepers import Exit, Link, Place, Status
from roost.sessions.lines import Lines
from roost.sessions.rows import GenerationRow

if TYPE_CHECKING:
    from roost.sessions.engine import Engine

logger = logging.getLogger(__name__)

POLITE = 2.0  # seconds that an agent gets to heed an interrupt, and again to exit by itself
PATIENCE = 3.0  # a keeper that is silent this long after a connection is said to be out of reach
RETRY = 0.5  # after a failure that may pass, such as a full disk
STDERR_LINES = 6


class Runner:
    def __init__(self, engine: "Engine", generation: GenerationRow) -> None:
        self._engine = engine
        self._store = engine.store
        self._session = generation.session
        self._place = Place(engine.home, generation.id)
        self._lines = Lines(partial(spool.read, self._place.directory))
        self._woken = asyncio.Event()
        self._link: Link | None = None
        self._given = self._freed = self._discarded = 0
        self._readable = True
        self.in_touch = False
        self.settled = asyncio.Event()  # set while the stored runtime state is known to be true

    def wake(self) -> None:
        self._woken.set()

    @property
    def _generation(self) -> GenerationRow:
        generation = rows.generation(self._store, self._session)
        assert generation, "only its runner ends a generation"
        return generation

    async def run(self) -> None:
        complaint = ""
        while True:
            try:
                await self._attend()
                return await self._bury()
            except Exception as error:
                # Nothing was committed and the keeper holds the rest, so trying again is safe.
                if str(error) != complaint:
                    logger.exception("session %s is held up", self._session)
                complaint = str(error)
                self.settled.set()
                await asyncio.sleep(RETRY)
            finally:
                self._hang_up()

    async def _attend(self) -> None:
        """Return when the keeper or the agent is gone, or has been asked to go."""
        await self._store.synced()
        if not self._generation.keeper_pid and not self._generation.ending:
            crash.point("keeper.before-spawn")
            await asyncio.to_thread(self._place.spawn)
            crash.point("keeper.after-spawn")
        attempts = 0
        while self._place.occupied():
            self._hang_up()
            self._link = await self._place.connect(self.wake)
            if self._link and await self._serve(self._link):
                return
            if (generation := self._generation).ending:
                return
            self._place.ask_to_listen(generation.keeper_pid, generation.keeper_started)
            # A keeper that is dying closes its connection a moment before it frees its lock.
            await self._sleep(delay := min(0.005 * 2**attempts, PATIENCE))
            attempts = min(attempts + 1, 10)
            if delay > RETRY:
                self._note("miss", "its keeper is running, but the socket to it is gone")

    async def _serve(self, link: Link) -> bool:
        """Carry bytes both ways. False when the connection broke first."""
        if not await self._until(lambda: bool(link.status) or self._is_ending(), PATIENCE):
            if not link.open:
                return False
            self._note("miss", "its keeper does not answer; it may be suspended")
        if not await self._until(lambda: self._exited() or self._is_ending()):
            return False
        self.settled.clear()
        await self._until(lambda: self._exited() or not self._busy(), POLITE)
        link.order(close=True)
        await self._until(self._exited, POLITE)
        return True

    async def _until(self, done: Callable[[], bool], seconds: float | None = None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._link and self._link.open:
                    self._woken.clear()
                    if self._link.status:
                        await self._exchange(self._link, self._link.status)
                    if done():
                        return True
                    await self._woken.wait()
        return False

    async def _sleep(self, seconds: float) -> None:
        self._woken.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), seconds)

    async def _exchange(self, link: Link, status: Status) -> None:
        """One round. Any change to the generation wakes the runner for another."""
        if not self.in_touch and not self._greet(status):
            return
        generation = self._generation
        if generation.inputs > (held := max(self._given, status.taken)):
            await self._give(link, generation, held)
        if generation.offset - self._freed >= keeper.SEGMENT_BYTES:
            await self._store.synced()
            link.order(free=generation.offset)
            crash.point("spool.after-free")
            self._freed = generation.offset
        offset = self._read(generation) if generation.offset < status.size else None
        if offset is not None and offset < status.size:
            self.wake()
            await asyncio.sleep(0)  # there is more, once others have had the loop
        else:
            self._caught_up(status)

    async def _give(self, link: Link, generation: GenerationRow, held: int) -> None:
        sql = "SELECT number, data FROM outbox WHERE generation = ? AND number > ? ORDER BY number"
        due = self._store.run(sql, generation.id, held).fetchall()
        await self._store.synced()
        for number, data in due:
            crash.point("outbox.before-send")
            link.give(number, data or self._secret(number))
            crash.point("outbox.after-send")
            self._given = number

    def _secret(self, number: int) -> bytes:
        try:
            return self._place.secret(number).read_bytes()
        except FileNotFoundError:
            with self._engine.change(self._session, "secret.lost") as conversation:
                conversation.end("broken", "a secret answer was deleted before the agent got it")
            return b""

    def _greet(self, status: Status) -> bool:
        """Record who the keeper and its child are. False when we cannot work with them."""
        generation = self._generation
        if not generation.keeper_pid:
            from roost.core.processes import start_of

            with self._store.transaction("keeper.greet"):
                self._store.update(
                    "generations",
                    generation,
                    keeper_pid=status.keeper_pid,
                    keeper_started=start_of(status.keeper_pid),
                    agent_pid=status.agent_pid,
                    agent_started=start_of(status.agent_pid) if status.exit is None else None,
                )
        self._readable = status.protocol <= keeper.PROTOCOL and self._understands(generation)
        if not self._readable:
            self._note("mismatch", "a newer Roost started it, and this daemon is the older side")
        return self._readable

    def _understands(self, generation: GenerationRow) -> bool:
        kind = rows.session(self._store, self._session).kind
        return can_load(catalog.adapter(kind), generation.adapter)

    def _caught_up(self, status: Status) -> None:
        """All that the agent said so far is known, so it can be given more."""
        if self.in_touch or status.exit is not None:
            return
        self.in_touch = True
        self._note("reach", "")
        if rows.open_turns(self._store, self._session):
            with self._engine.change(self._session, "queue.advance") as conversation:
                conversation.advance()

    def _read(self, generation: GenerationRow, final: bool = False) -> int | None:
        """Commit one batch of lines, if there is one, and return the offset after it."""
        if not (batch := self._lines.after(generation.offset, generation.skipping, final)):
            return None
        try:
            with self._engine.change(self._session, "spool.read") as conversation:
                conversation.read(batch.lines, batch.offset, batch.skipping)
                conversation.advance()
                taken = self._link.status.taken if self._link and self._link.status else 0
                if taken > self._discarded:
                    self._discard(generation, taken)
        except RoostError:
            raise
        except Exception as error:
            # A fault of Roost's own would come back at every try. The lines are kept, but the
            # adapter has missed them and cannot go on.
            logger.exception("session %s cannot be read", self._session)
            why = f"Roost failed on the agent's output: {error!r}"
            with self._engine.change(self._session, "spool.skip") as conversation:
                conversation.read(batch.unread(why), batch.offset, batch.skipping)
                conversation.end("broken", why)
        return batch.offset

    def _discard(self, generation: GenerationRow, taken: int) -> None:
        """Forget the inputs that the keeper holds."""
        where = "FROM outbox WHERE generation = ? AND number <= ?"
        secrets = self._store.run(f"SELECT number {where} AND data IS NULL", generation.id, taken)
        for (number,) in secrets.fetchall():
            self._place.secret(number).unlink(missing_ok=True)
        self._store.run(f"DELETE {where}", generation.id, taken)
        self._discarded = taken

    def _is_ending(self) -> bool:
        sql = "SELECT ending IS NOT NULL FROM generations WHERE session = ?"
        return bool(self._store.value(sql, self._session))

    def _exited(self) -> bool:
        return bool(self._link and self._link.status and self._link.status.exit is not None)

    def _busy(self) -> bool:
        turns = rows.open_turns(self._store, self._session)
        return any(turn.state in ("sent", "running") for turn in turns)

    def _note(self, move: str, reason: str) -> None:
        """Make a move of the runtime's state, unless it is there already."""
        if rows.session(self._store, self._session).runtime_reason != reason:
            with self._engine.change(self._session, "runtime.note") as conversation:
                conversation.move(move, reason)
        self.settled.set()

    def _hang_up(self) -> None:
        if self._link:
            self._link.close()
        self._link, self.in_touch, self._given, self._freed = None, False, 0, 0

    async def _bury(self) -> None:
        """End the processes, read their last words, and only then judge the turn."""
        from roost.sessions import sweep

        self.settled.clear()
        self.in_touch = False
        died = self._place.exit()
        await self._store.synced()
        crash.point("sweep.before")
        generation, directory = self._generation, self._place.directory
        left = await asyncio.to_thread(sweep.end_children, generation, directory)
        while self._link and self._link.open and self._link.status and not self._exited():
            status = self._link.status
            await self._sleep(POLITE)
            if self._link.status is status:
                break
        self._hang_up()
        left += await asyncio.to_thread(sweep.end_keeper, generation, directory)
        crash.point("sweep.after")
        while self._readable and self._read(self._generation, final=True):
            await asyncio.sleep(0)
        with self._engine.change(self._session, "generation.end") as conversation:
            why = conversation.held.why or self._cause(died)
            if left:
                why += f"; could not end the processes {', '.join(map(str, left))}"
            conversation.judge(self._place.exit(), why)
        self._engine.retire(generation)
        self.settled.set()
        await self._store.synced()
        await asyncio.to_thread(self._place.clear)

    def _cause(self, exit: Exit) -> str:
        if exit.status is None:
            return "its keeper died, or the machine restarted"
        if exit.status < 0:
            return (
                f"the agent was killed by signal {-exit.status} ({signal.strsignal(-exit.status)})"
            )
        said = "\n".join(self._place.stderr().strip().splitlines()[-STDERR_LINES:])
        return f"the agent exited with status {exit.status}" + (f": {said}" if said else "")
