"""The daemon's side of notify."""

import asyncio

from roost.sessions.engine import Engine


class Notify:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
        self._tasks = tasks
