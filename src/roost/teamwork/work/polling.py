"""What there is to do in a work, for one session or for the owner."""

from typing import Any

import msgspec

from roost.core.store import Reader
from roost.sessions.rows import SessionRow
from roost.teamwork.work import access, api, routes, views
from roost.teamwork.work.rows import AttemptRow, SignalRow, TaskRow, WorkRow

MAX_LISTED = 200  # of each kind

# For each list: the columns, the rows, and their order. All take the same named values.
_LISTS = {
    "held": (
        "*",
        "attempts WHERE work = :work AND live AND coalesce(session = :session, 1)",
        "rowid",
    ),
    "ready": (
        "*",
        """tasks INDEXED BY tasks_ready WHERE work = :work AND state = 'ready'
        AND route IN (SELECT CAST(value AS BLOB) FROM json_each(:routes))""",
        "number",
    ),
    "reviews": (
        "tasks.id, title, tasks.revision, holder",
        """attempts JOIN tasks ON tasks.id = attempts.task
        JOIN submissions ON (submissions.task, submissions.revision) = (tasks.id, tasks.revision)
        WHERE attempts.work = :work AND live AND attempts.state = 'submitted'
        AND session NOT IN (SELECT value FROM json_each(:commanders))
        AND NOT EXISTS (SELECT 1 FROM reviews
            WHERE submission = submissions.id AND reviews.session = :session)""",
        "submissions.id",
    ),
    "signals": (
        "*",
        "signals WHERE work = :work AND recipient IS :session AND acknowledged IS NULL",
        "rowid",
    ),
}
_VIEWS: dict[str, Any] = {
    "held": lambda row: views.attempt(AttemptRow(*row)),
    "ready": lambda row: views.task(TaskRow(*row)),
    "reviews": lambda row: api.Pending(*row),
    "signals": lambda row: views.signal(SignalRow(*row)),
}


def due(store: Reader, work: WorkRow, session: SessionRow | None) -> bool:
    """Whether it has anything to do. What it has submitted is for others to act on."""
    values = _values(store, work, session)
    acting = "working" if session else "uncertain"
    queries = [
        rows + f" AND state = '{acting}'" * (n == "held") for n, (_, rows, _) in _LISTS.items()
    ]
    return any(store.db.execute(f"SELECT 1 FROM {rows}", values).fetchone() for rows in queries)


def page(
    store: Reader, work: WorkRow, session: SessionRow | None, offset: int, limit: int
) -> api.Polled:
    """Every list is cut at the same length, so that one offset leads on in all."""
    values, lists, totals = _values(store, work, session), {}, {}
    for name, (columns, rows, order) in _LISTS.items():
        sql = f"SELECT {columns} FROM {rows} ORDER BY {order} LIMIT {limit} OFFSET {offset}"
        found = list(map(_VIEWS[name], store.db.execute(sql, values)))
        lists[name] = views.fitting(found, views.ROOM // len(_LISTS))
        limit = len(lists[name]) if len(lists[name]) < len(found) else limit
        totals[name] = store.db.execute(f"SELECT count(*) FROM {rows}", values).fetchone()[0]
    left = {name: total - offset - limit for name, total in totals.items()}
    return api.Polled(
        work=views.work(store, work),
        **{name: found[:limit] for name, found in lists.items()},
        omitted={name: number for name, number in left.items() if number > 0},
        next=None,
        cursor="",
    )


def _values(store: Reader, work: WorkRow, session: SessionRow | None) -> dict[str, str | None]:
    open = [route.decode() for route in routes.open_to(store, work.id, session)]
    commanders = access.commanders(store, session.id) if session else []
    return {
        "work": work.id,
        "session": session.id if session else None,
        "routes": msgspec.json.encode(open).decode(),
        "commanders": msgspec.json.encode(commanders).decode(),
    }
