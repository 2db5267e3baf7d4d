"""`roost aside`, and clearing away the asides that nobody waits for.

An aside gets its request's key in the transaction that queues the question. One without a key has
been asked nothing by any command, so a retry may as well open another.
"""

import asyncio
import secrets
from collections import Counter
from contextlib import suppress

from roost.asides import api
from roost.asides.drafting import Subject
from roost.asides.service import ASIDE, Asides, require_words
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.sessions import rows
from roost.sessions.engine import Engine
from roost.sessions.starting import SETTLE

# Seconds for a client to come back: after a daemon's start, and after its own connection ended.
# The thin client ends its connection to hand a slow request to the full one.
AFTER_START, AFTER_LEAVING = 10.0, 2.0


class AsideHandlers:
    def __init__(self, engine: Engine, asides: Asides, tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
        self._store = engine.store
        self._asides = asides
        self._tasks = tasks
        self._waiters: Counter[str] = Counter()

    def take_over(self) -> None:
        """The last daemon's frontends went with it. Only an unanswered command may come back."""
        sql = "SELECT session, NOT finished FROM asides LEFT JOIN requests USING (key)"
        for session, unanswered in self._store.run(sql).fetchall():
            if unanswered:
                self._tasks.create_task(self._expire(session, AFTER_START))
            else:
                self._asides.remove(session)

    @handles(api.Aside)
    async def aside(self, request: api.Aside, call: Call) -> api.Answered:
        key = call.key or secrets.token_hex(16)
        if call.earlier() is None:
            await self._put(request, call, key)
        reply: api.Answered | None = call.earlier(finished=True)
        if session := self._store.value("SELECT session FROM asides WHERE key = ?", key):
            return await self._await(session, call)
        if reply is None:
            raise RoostError(
                Code.FAILED,
                "that question was asked once, and its aside was closed without an answer",
                "Ask again, with a new idempotency key.",
            )
        return reply

    async def _put(self, request: api.Aside, call: Call, key: str) -> None:
        require_words(request.text)
        subject = Subject(session=rows.find(self._store, request.session).id)
        side = await self._asides.open(ASIDE, call.origin, subject, fork=not request.fresh)

        def put() -> api.Answered:
            self._asides.put(side, request.text)
            self._store.run("UPDATE asides SET key = ? WHERE session = ?", key, side.session)
            return api.Answered("", side.forked)

        try:
            call.commit(put)
        finally:  # it was refused, or another attempt with this key came first
            if not self._store.value("SELECT key FROM asides WHERE session = ?", side.session):
                self._asides.close(side)

    async def _await(self, session: str, call: Call) -> api.Answered:
        row = rows.session(self._store, session)
        assert row.last_turn, "it got its key with its question"
        self._waiters[session] += 1
        try:
            turn = await self._asides.outcome(session, row.last_turn)
        except asyncio.CancelledError:
            self._tasks.create_task(self._expire(session, AFTER_LEAVING))
            raise
        except RoostError:
            await self._remove(session)
            raise
        finally:
            self._waiters -= Counter([session])
        call.finish(reply := api.Answered(turn.text.strip(), bool(row.fork_of)))
        await self._remove(session)
        return reply

    async def _remove(self, session: str) -> None:
        self._asides.remove(session)
        with suppress(TimeoutError):
            async with asyncio.timeout(SETTLE):
                while rows.generation(self._store, session):
                    await self._engine.log.changed([session])

    async def _expire(self, session: str, seconds: float) -> None:
        await asyncio.sleep(seconds)
        if not self._waiters[session]:
            self._asides.remove(session)
