"""The parts of work, joined."""

import asyncio

from roost.sessions.engine import Engine
from roost.teamwork.work.claiming import Claims
from roost.teamwork.work.judging import Judging
from roost.teamwork.work.landing import Landing
from roost.teamwork.work.reading import Reading
from roost.teamwork.work.shaping import Shaping
from roost.teamwork.work.signals import Signals
from roost.teamwork.work.upkeep import Upkeep


def features(engine: Engine, tasks: asyncio.TaskGroup) -> list[object]:
    graphs = Upkeep(engine, tasks).graphs
    changing = (Shaping, Claims, Judging, Landing, Signals)
    return [*(part(graphs) for part in changing), Reading(engine)]
