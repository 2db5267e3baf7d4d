"""Which sessions, runs and works look different after a change to a row.

Many such changes make no event, and some show elsewhere than where they are made, as a project's
name does in its sessions. So SQLite tells of them, and no feature has to remember to.
"""

from collections.abc import Callable

from roost.core.store import Store

_IN_CHECKOUT = "id FROM sessions WHERE checkout = NEW.id"
_IN_CONFLICT = """sessions.id FROM checkouts CROSS JOIN sessions ON checkout = checkouts.id
    WHERE checkouts.project = NEW.project AND instr(conflicts, NEW.checkout)"""
_WORKS = "work FROM work_members WHERE session = NEW.id"

# A table, those of its columns that matter if not all do, and the ids in which they show.
_SHOWS_IN = (
    ("sessions", (), "NEW.id"),
    ("sessions", ("name", "runtime"), _IN_CONFLICT),
    ("sessions", ("runtime",), _WORKS),
    ("generations", ("keeper_pid", "agent_pid"), "NEW.session"),
    ("turns", (), "NEW.session"),
    ("items", (), "NEW.session"),
    ("checkouts", ("branch", "base", "conflicts"), _IN_CHECKOUT),
    ("projects", ("name",), "id FROM sessions WHERE project = NEW.id"),
    ("signals", ("by",), "NEW.work"),
    ("attempts", ("session_name",), "NEW.work"),
    ("runs", ("state",), "id FROM works WHERE run = NEW.id"),
)


def install(store: Store, note: Callable[[str], None]) -> None:
    """`note` is called inside the transaction. The triggers last only as long as this daemon."""
    store.db.create_function("note", 1, note)
    changes = [("INSERT ON main.turns", "NEW.session")]
    for table, columns, ids in _SHOWS_IN:
        differs = " OR ".join(f"OLD.{column} IS NOT NEW.{column}" for column in columns)
        of = f"OF {', '.join(columns)}" if columns else ""
        changes.append((f"UPDATE {of} ON main.{table} WHEN {differs or 1}", ids))
    for number, (change, ids) in enumerate(changes):
        noting = f"WITH shown (id) AS (SELECT {ids}) SELECT note(id) FROM shown"
        store.run(f"CREATE TEMP TRIGGER noting_{number} AFTER {change} BEGIN {noting}; END")
