"""What there is to do in a work, for one session or for the owner."""

from collections.abc import Callable
from typing import Any

import msgspec

from roost.core.store import Reader
from roost.sessions import authority
from roost.sessions.rows import SessionRow
from roost.teamwork.work import api, routes, views
from roost.teamwork.work.rows import AttemptRow, SignalRow, TaskRow, WorkRow

MAX_LISTED = 200  # of each kind

# In each query ?1 is the session, or NULL for the owner, and ?2 is the work.
_HELD = """SELECT * FROM attempts WHERE work = ?2 AND live
    AND (coalesce(session = ?1, 1) OR state = 'uncertain' AND ?3)
    ORDER BY state != 'uncertain', rowid"""
_READY = """SELECT * FROM tasks INDEXED BY tasks_ready WHERE work = ?2 AND state = 'ready'
    AND route IN (SELECT CAST(value AS BLOB) FROM json_each(?3)) ORDER BY number"""
_REVIEWS = f"""{authority.LINE} SELECT tasks.id, title, revision, holder
    FROM attempts JOIN tasks ON tasks.id = attempts.task JOIN submissions USING (task, revision)
    WHERE attempts.work = ?2 AND live AND attempts.state = 'submitted'
    AND NOT EXISTS (SELECT 1 FROM line WHERE line.id = attempts.session)
    AND NOT EXISTS (SELECT 1 FROM reviews WHERE submission = submissions.id AND session = ?1)
    ORDER BY submissions.id"""
_SIGNALS = """SELECT * FROM signals WHERE work = ?2 AND recipient IS ?1 AND acknowledged IS NULL
    ORDER BY rowid"""


def page(
    store: Reader, work: WorkRow, session: SessionRow | None, offset: int, limit: int
) -> api.Polled:
    """Every list is cut at the same length, so that one offset leads on in all."""
    who = session.id if session else None
    open = msgspec.json.encode([one.decode() for one in routes.open_to(store, work.id, session)])
    lists: dict[str, list[Any]] = {}
    totals: dict[str, int] = {}

    def fill(name: str, view: Callable[..., object], sql: str, *third: object) -> None:
        found = store.run(f"{sql} LIMIT {limit} OFFSET {offset}", who, work.id, *third).fetchall()
        lists[name] = views.fitting((view(*row) for row in found), views.ROOM // 4)
        unordered = sql.rpartition("ORDER BY")[0]  # or SQLite would sort all that it counts
        totals[name] = store.value(f"SELECT count(*) FROM ({unordered})", who, work.id, *third)

    fill("held", lambda *row: views.attempt(AttemptRow(*row)), _HELD, who == work.coordinator)
    fill("ready", lambda *row: views.task(TaskRow(*row)), _READY, open.decode())
    fill("reviews", api.Pending, _REVIEWS)
    fill("signals", lambda *row: views.signal(SignalRow(*row)), _SIGNALS)
    unfinished = (len(found) for name, found in lists.items() if offset + len(found) < totals[name])
    shown = min(unfinished, default=limit)
    return api.Polled(
        work=views.work(store, work),
        **{name: found[:shown] for name, found in lists.items()},
        omitted={name: left for name, had in totals.items() if (left := had - offset - shown) > 0},
        next=None,
        cursor=views.cursor(work, work.revision),
    )


def reviewable(store: Reader, work: WorkRow, session: str | None) -> list[str]:
    """The tasks whose submissions that session, or the owner, could review. Oldest first."""
    return [task for task, *_ in store.run(_REVIEWS, session, work.id)]


def due(store: Reader, work: WorkRow, session: SessionRow | None) -> bool:
    """Whether it has anything to do. What it has submitted is for others to act on."""
    now = page(store, work, session, 0, MAX_LISTED)
    held = {attempt.state for attempt in now.held}
    to_settle = "uncertain" in held and (not session or session.id == work.coordinator)
    to_work = session and "working" in held
    return bool(to_settle or to_work or now.ready or now.reviews or now.signals)
