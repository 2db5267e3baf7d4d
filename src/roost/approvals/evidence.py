"""What the policies have decided: on items, on prose, and through the agents' own rules."""

from roost.agents.api import Notice, ToolResult
from roost.approvals.api import Evidence
from roost.core.store import Reader, Store
from roost.core.style import line
from roost.inbox.render import SUMMARY_CELLS

_ITEMS = """SELECT coalesce(closed, asked) AS at, session, name, items.id, turn, summary,
        coalesce(substr(by, 8), approvals), coalesce(CAST(answer AS TEXT) ->> 'decision', 'left'),
        why, coalesce(closed - asked, 0)
    FROM items CROSS JOIN sessions ON sessions.id = session"""
_ANSWERED = _ITEMS + " WHERE by GLOB 'policy:*' {of} ORDER BY closed DESC LIMIT ?1"
_LEFT = _ITEMS + " WHERE state = 'pending' AND why != '' {of} ORDER BY asked DESC LIMIT ?1"
_CONSENTS = """SELECT closed, consents.session, name, NULL, turns.id, verdict_reason, 'consent',
        iif(consents.state = 'given', 'allow', 'left'), why, closed - at
    FROM consents JOIN turns USING (id) JOIN sessions ON sessions.id = consents.session
    WHERE closed IS NOT NULL {of} ORDER BY consents.rowid DESC LIMIT ?1"""
_REFUSALS = """SELECT at, session, name, NULL, turn, summary, 'rule', 'deny',
        'the agent refused it by a rule', 0
    FROM refusals JOIN sessions ON sessions.id = session
    WHERE true {of} ORDER BY refusals.rowid DESC LIMIT ?1"""
_CALL = """SELECT CAST(body AS TEXT) ->> 'summary' FROM events
    WHERE session = ?1 AND seq BETWEEN ?2 - 200 AND ?2 AND kind = 'tool_call'
    AND CAST(body AS TEXT) ->> 'call' = ?3"""


def note_refusal(store: Store, event: ToolResult | Notice) -> None:
    found = event.session, event.seq, getattr(event, "call", "")
    summary = line(store.value(_CALL, *found) or event.text, SUMMARY_CELLS)
    store.run(
        "INSERT INTO refusals VALUES (?, ?, ?, ?)", event.session, event.turn, event.at, summary
    )


def latest(store: Reader, session: str | None, limit: int) -> list[Evidence]:
    """Oldest first."""
    of, values = ("AND sessions.id = ?2", (limit, session)) if session else ("", (limit,))
    found = [
        row
        for sql in (_ANSWERED, _LEFT, _CONSENTS, _REFUSALS)
        for row in store.run(sql.format(of=of), *values)
    ]
    found.sort(key=lambda row: row[0])
    names = Evidence.__struct_fields__
    return [Evidence(**dict(zip(names, row, strict=True))) for row in found[-limit:]]
