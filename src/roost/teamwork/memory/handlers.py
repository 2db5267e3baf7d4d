"""The operations on memory."""

import asyncio

from roost.sessions.engine import Engine


class Memory:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
