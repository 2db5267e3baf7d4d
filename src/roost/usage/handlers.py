"""The daemon's side of `usage` and `session cap`."""

import asyncio

from roost.core import config, zones
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.sessions import authority, drafts, rows, views
from roost.sessions.engine import Engine
from roost.usage import api, caps, ledger, prices
from roost.usage.recording import Recording


class Usage:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
        self._store = engine.store
        self._recording = Recording(engine, tasks)

    @handles(api.ShowUsage)
    async def show(self, request: api.ShowUsage, call: Call) -> api.Report:
        from roost.usage.report import report

        settings = await asyncio.to_thread(config.load, self._engine.home.config)
        zone = zones.of_client(request.timezone or settings.timezone, call.origin.variables())
        # An upgrade may have brought a price that was not listed when the model was used.
        sql = "SELECT DISTINCT model FROM meters WHERE basis = 'estimated' AND input_rate IS NULL"
        await self._recording.price([model for (model,) in self._store.run(sql)])
        return await self._store.read(lambda store: report(store, request, zone))

    @handles(api.Cap)
    async def cap(self, request: api.Cap, call: Call) -> api.Capped:
        def capped() -> api.Capped:
            now = rows.session(self._store, row.id)
            session = views.session(self._store, now, brief=True)
            return api.Capped(session, now.cap, ledger.of_family(self._store, row.id))

        def change() -> api.Capped:
            self._recording.caps.set(rows.session(self._store, row.id), cap)
            return capped()

        row = authority.readable(self._store, call.caller, request.session)
        if request.dollars is None:
            return capped()
        if call.caller.session:
            why = "an agent cannot change a cap"
            raise RoostError(Code.FORBIDDEN, why, "Ask the person you work for.")
        cap = drafts.parse_cap(request.dollars)
        estimated = cap and caps.needs_price(row)
        if estimated and not await asyncio.to_thread(prices.look_up, row.model_name):
            raise caps.unenforceable(row, caps.unlisted(row))
        return call.commit(change, finished=True)
