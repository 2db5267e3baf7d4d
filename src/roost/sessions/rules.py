"""Allow and deny rules as they are stored. `roost.approvals` says what they mean."""

import re
from contextlib import closing
from typing import Literal

from msgspec import Struct

from roost.core.paths import Home
from roost.core.store import Reader, Store
from roost.projects import rows as projects
from roost.projects.locating import Location
from roost.sessions.rows import SessionRow

_SIMPLE = re.compile(r"[\w@%+=:./*~ -]+")  # what means the same in an agent's own rules
Effect = Literal["allow", "deny"]


class RuleRow(Struct):
    id: int | None
    effect: Effect
    command: str
    project: str | None = None
    session: str | None = None


def applying(store: Reader, project: str | None, session: str | None) -> list[RuleRow]:
    sql = """SELECT * FROM rules
        WHERE coalesce(project, session) IS NULL OR project = ? OR session = ? ORDER BY id"""
    return store.all(RuleRow, sql, project, session)


def inherit(store: Store, new: SessionRow) -> None:
    """A fork, and a session that an agent starts, begin with the rules of where they come from."""
    sql = """INSERT INTO rules SELECT DISTINCT NULL, effect, command, NULL, ?1 FROM rules
        WHERE session IN (?2, ?3)
        OR (effect = 'deny' AND project = (SELECT project FROM sessions WHERE id = ?2)
            AND project IS NOT ?4)"""
    store.run(sql, new.id, new.parent, new.source, new.project)


def denied(home: Home, session: SessionRow, location: Location) -> tuple[str, ...]:
    """The commands for its next launch to refuse. It may not be in the store yet. This blocks."""
    with closing((store := Reader(home.database)).db):
        project = known.id if (known := projects.known(store, location)) else None
        stored = store.value("SELECT 1 FROM sessions WHERE id = ?", session.id)
        owners = [session.id] if stored else [session.parent, session.source]
        found = [rule for id in owners for rule in applying(store, project, id)]
    denying = (rule for rule in found if rule.effect == "deny" and _SIMPLE.fullmatch(rule.command))
    return tuple(dict.fromkeys(rule.command for rule in denying))
