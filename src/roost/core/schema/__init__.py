"""The store's format. A released migration never changes: append another.

The first is in parts, one for each group of features.
"""

from roost.core.schema import (
    accounts,
    adoption,
    approvals,
    comments,
    gateway,
    history,
    latest,
    memory,
    notify,
    peers,
    projects,
    runs,
    schedules,
    sessions,
    usage,
    work,
)

_FIRST = (
    projects,
    sessions,
    runs,
    history,
    adoption,
    accounts,
    approvals,
    notify,
    schedules,
    usage,
    gateway,
    memory,
    peers,
    work,
)

MIGRATIONS = ("".join(part.TABLES for part in _FIRST), comments.TABLES, latest.TABLES)
