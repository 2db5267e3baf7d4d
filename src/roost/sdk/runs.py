"""A handle on a run."""

from collections.abc import AsyncIterator
from typing import Any

import msgspec

from roost.agents.api import Json
from roost.runs import api
from roost.sdk.client import Client
from roost.sdk.waiting import FOLLOWING, OnItem, wait


def launching(agents: dict[str, str] | str | None = None, **how: Any) -> dict[str, Any]:
    """The fields of a `Launch`. One agent by itself fills every role."""
    named = agents.items() if isinstance(agents, dict) else ()
    given = [agents] if isinstance(agents, str) else [f"{role}={agent}" for role, agent in named]
    return {"agents": given, **how}


class AsyncRun:
    """It holds no state, so any number may be in use."""

    def __init__(self, client: Client, run: api.Run) -> None:
        self.id = run.id
        self.name = run.name
        self._client = client

    def __repr__(self) -> str:
        return f"<run {self.name} {self.id}>"

    async def show(self) -> api.Shown:
        return await self._client.call(api.Show(self.id))

    async def wait(self, timeout: float | None = None, on_item: OnItem | None = None) -> api.Run:
        """The run with its `result`. Raises `RoostError` if it is over without being done.

        Items wait in the inbox for a person, unless `on_item` answers them; it sees each once.
        """
        return (await wait(self._client, api.Await(self.id, timeout=timeout), on_item)).run

    async def records(self, cursor: str | None = None, follow: bool = False) -> AsyncIterator[Json]:
        """Its history, as frontends get it; with `follow`, until the run is over."""
        while True:
            page = await self._client.call(api.History(self.id, cursor, FOLLOWING * follow))
            for record in page.records:
                yield msgspec.json.decode(record)
            if page.over or not (page.records or follow):
                return
            cursor = page.cursor

    async def say(self, text: str, to: str = "") -> api.Spoken:
        return await self._client.call(api.Say(self.id, text, to))

    async def stop(self, force: bool = False) -> api.Run:
        return (await self._client.call(api.Stop(self.id, force))).run

    async def resume(self, /, **how: Any) -> api.Launched:
        """`how` takes what `start` does, and accept_changes, retry and abandon."""
        return await self._client.call(api.Resume(self.id, **launching(**how)))
