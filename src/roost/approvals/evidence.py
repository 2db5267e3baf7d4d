"""Reading what the policies have decided, from the items and the replies to prose."""

from roost.approvals.api import Evidence
from roost.core.store import Reader

_ITEMS = """SELECT coalesce(closed, asked) AS at, session, name, items.id, turn, summary,
        coalesce(substr(by, 8), approvals), coalesce(CAST(answer AS TEXT) ->> 'decision', 'left'),
        why, coalesce(closed - asked, 0)
    FROM items JOIN sessions ON sessions.id = session
    WHERE (by GLOB 'policy:*' OR (state = 'pending' AND why != '')) {of}
    ORDER BY items.rowid DESC LIMIT ?1"""
_CONSENTS = """SELECT closed, consents.session, name, NULL, turns.id, verdict_reason, 'consent',
        iif(consents.state = 'given', 'allow', 'left'), why, closed - at
    FROM consents JOIN turns USING (id) JOIN sessions ON sessions.id = consents.session
    WHERE closed IS NOT NULL {of} ORDER BY consents.rowid DESC LIMIT ?1"""


def latest(store: Reader, session: str | None, limit: int) -> list[Evidence]:
    """Oldest first."""
    of, values = ("AND sessions.id = ?2", (limit, session)) if session else ("", (limit,))
    found = [row for sql in (_ITEMS, _CONSENTS) for row in store.run(sql.format(of=of), *values)]
    found.sort(key=lambda row: row[0])
    names = Evidence.__struct_fields__
    return [Evidence(**dict(zip(names, row, strict=True))) for row in found[-limit:]]
