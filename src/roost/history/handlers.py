"""The operations."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TypeVar

from roost.core.calls import Call, handles
from roost.core.store import Reader
from roost.history import api, pruning, searching, turns
from roost.history.index import Index
from roost.review.looking import checkpointed
from roost.sessions import authority
from roost.sessions.engine import Engine

Q = TypeVar("Q")
A = TypeVar("A")


class History:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
        self._index = Index(engine.store, engine.log)
        tasks.create_task(self._index.follow())

    @handles(api.Search)
    async def search(self, request: api.Search, call: Call) -> api.Found:
        await self._index.catch_up()
        return await self._read(partial(searching.search, caller=call.caller), request)

    @handles(api.ListTurns)
    async def list_turns(self, request: api.ListTurns, call: Call) -> api.TurnRecords:
        row = await checkpointed(self._engine, request.session)
        authority.require_reading(self._engine.store, call.caller, row.id)
        return await self._read(turns.records, request)

    @handles(api.Prune)
    async def prune(self, request: api.Prune, call: Call) -> api.Pruned:
        """The choice commits first, so that a retry removes and reports the same sessions."""
        chosen: api.Pruned = call.earlier() or await self._read(pruning.plan, request)
        if request.dry_run:
            return chosen
        return await pruning.carry_out(self._engine, call.commit(lambda: chosen))

    async def _read(self, query: Callable[[Reader, Q], A], request: Q) -> A:
        """Off the loop, and of one instant."""

        def read() -> A:
            store = Reader(self._engine.store.path)
            with closing(store.db):
                store.run("BEGIN")
                return query(store, request)

        return await asyncio.to_thread(read)
