"""Runs as users see them, and the operations on them."""

from roost.runs.api.objects import *  # noqa: F403
from roost.runs.api.operations import *  # noqa: F403
from roost.runs.api.records import *  # noqa: F403
from roost.runs.api.traces import *  # noqa: F403
