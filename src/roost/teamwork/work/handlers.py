"""The parts of work, joined."""

import asyncio

from roost.sessions.engine import Engine


def features(engine: Engine, tasks: asyncio.TaskGroup) -> list[object]:
    return []
