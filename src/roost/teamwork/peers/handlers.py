"""The operations on peers."""

import asyncio

from roost.sessions.engine import Engine


class Peers:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
