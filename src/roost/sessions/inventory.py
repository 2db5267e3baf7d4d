"""`session inventory` and `session sweep`: the keepers that really run, whatever the store says."""

import asyncio
import os

from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.style import line
from roost.sessions import api, messages, rows
from roost.sessions.engine import Engine
from roost.sessions.keepers import Place
from roost.sessions.rows import GenerationRow

COMMAND_CELLS = 40


class Inventory:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.store

    @handles(api.Inventory)
    async def inventory(self, request: api.Inventory, call: Call) -> api.Keepers:
        return api.Keepers(await self._keepers())

    @handles(api.Sweep)
    async def sweep(self, request: api.Sweep, call: Call) -> api.Keepers:
        from roost.sessions.sweep import Sweep

        keepers = [] if call.earlier() else await self._keepers()
        swept = call.commit(lambda: api.Keepers([_stray(keepers, request.keeper)]))
        [stray] = swept.keepers
        sweep = Sweep(GenerationRow(stray.id, ""), Place(self._engine.home, stray.id))
        left = await asyncio.to_thread(lambda: sweep.end_children() + sweep.end_keeper())
        await asyncio.to_thread(self._engine.strays.release, stray.id)
        if left:
            raise RoostError(Code.FAILED, f"some processes are left:{messages.listed(left)}")
        if stray.session:
            await self._engine.doubt(stray.session)
        return swept

    async def _keepers(self) -> list[api.Keeper]:
        # A keeper that ends or starts during the search has a record before it or after it.
        recorded = {held.id: held.session for held in rows.generations(self._store)}
        found = await asyncio.to_thread(self._search)
        recorded |= {held.id: held.session for held in rows.generations(self._store)}
        for keeper in found:
            keeper.recorded = keeper.id in recorded
            keeper.session = recorded.get(keeper.id, keeper.session)
            sql = "SELECT name, runtime FROM sessions WHERE id = ?"
            name, state = self._store.run(sql, keeper.session).fetchone() or (None, "")
            keeper.session_name, keeper.state = name, state if keeper.recorded else "stray"
        return sorted(found, key=lambda keeper: (keeper.recorded, keeper.session_name or ""))

    def _search(self) -> list[api.Keeper]:
        from roost.sessions import sweep

        found = []
        for process, directory in sweep.keepers():
            place = Place(self._engine.home, id := os.path.basename(directory))
            if place.directory == directory:
                journal = place.journal()
                session, program = (journal.session, journal.program) if journal else (None, "")
                command = line(program, COMMAND_CELLS)
                found.append(api.Keeper(id, process.pid, False, session, None, "", command))
        return found


def _stray(keepers: list[api.Keeper], given: str) -> api.Keeper:
    match [one for one in keepers if given == str(one.pid) or one.id.startswith(given or " ")]:
        case [keeper] if keeper.recorded:
            raise RoostError(
                Code.CONFLICT,
                f"{keeper.id} is the keeper of {keeper.session_name}",
                f"Run `roost stop {keeper.session}`.",
            )
        case [keeper]:
            return keeper
        case []:
            raise RoostError(
                Code.NOT_FOUND, f"no keeper {given} is running", "See `roost session inventory`."
            )
        case several:
            ids = [keeper.id for keeper in several]
            raise RoostError(Code.AMBIGUOUS, f"{given} could be {', '.join(ids)}", candidates=ids)
