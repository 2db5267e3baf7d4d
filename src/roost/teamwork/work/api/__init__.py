"""The declarations of work: its objects, the operations that change it, and those that read it."""

from typing import Any

from roost.core.operations import Operation
from roost.teamwork.work.api.changes import *  # noqa: F403
from roost.teamwork.work.api.changes import SHAPING
from roost.teamwork.work.api.doing import *  # noqa: F403
from roost.teamwork.work.api.doing import DOING
from roost.teamwork.work.api.objects import *  # noqa: F403
from roost.teamwork.work.api.reads import *  # noqa: F403
from roost.teamwork.work.api.reads import READS

_ALL: tuple[type[Operation[Any]], ...] = (*SHAPING, *DOING, *READS)

# What `work apply` and the agents' tool take, by the word that they give as `kind`.
FOR_AGENTS = {one.verb: one for one in _ALL}
