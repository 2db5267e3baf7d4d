"""What no agent will do in the open works, for the person's `inbox` and `status`."""

from roost.core.store import Reader
from roost.core.style import line
from roost.sessions.api import WorkNote
from roost.teamwork.work import polling, rows
from roost.teamwork.work.rows import SignalRow, WorkRow

TEXT_CELLS = 200

_MAY_WAIT = """SELECT * FROM works WHERE state = 'open' AND (signals OR EXISTS (
    SELECT 1 FROM attempts WHERE work = works.id
    AND live AND state IN ('uncertain', 'submitted')))"""
_UNREAD = """SELECT * FROM signals WHERE work = ? AND recipient IS NULL AND acknowledged IS NULL
    ORDER BY rowid"""
_LIVE_MEMBERS = """SELECT id FROM work_members JOIN sessions ON id = session
    WHERE work = ? AND runtime IN ('live', 'reconnecting', 'parked')"""
_LAST_CHANGE = """SELECT CAST(body AS TEXT) ->> 'at' FROM work_events
    WHERE task = ? ORDER BY seq DESC LIMIT 1"""


def notes(store: Reader) -> list[WorkNote]:
    """For each work, the oldest of each kind. The longest wait comes first."""
    works = store.all(WorkRow, _MAY_WAIT)
    found = (kind(store, work) for work in works for kind in (_signal, _doubt, _review))
    return sorted(filter(None, found), key=lambda note: note.since)


def _signal(store: Reader, work: WorkRow) -> WorkNote | None:
    if not (unread := store.all(SignalRow, _UNREAD, work.id)):
        return None
    first = unread[0]
    return WorkNote(
        id=work.id,
        title=work.title,
        kind="signal",
        why=f"{first.by.removeprefix('agent:')} says: {line(first.text, TEXT_CELLS)}",
        next=f"roost work poll {work.id}, then roost work ack {first.id}",
        since=first.at,
        more=len(unread) - 1,
    )


def _doubt(store: Reader, work: WorkRow) -> WorkNote | None:
    if not (attempts := rows.in_doubt(store, work)):
        return None
    first = attempts[0]
    task = rows.task(store, first.task)
    return WorkNote(
        id=work.id,
        title=work.title,
        kind="doubt",
        why=f"{first.session_name} died, and may or may not have begun: {task.title}",
        next=f"roost work reconcile {first.id} resume|release|fail",
        since=store.value(_LAST_CHANGE, first.task),
        more=len(attempts) - 1,
    )


def _review(store: Reader, work: WorkRow) -> WorkNote | None:
    if not (tasks := _left_to_the_owner(store, work)):
        return None
    first = rows.task(store, tasks[0])
    return WorkNote(
        id=work.id,
        title=work.title,
        kind="review",
        why=f"Yours to review: {first.title}",
        next=f"roost work task {first.id}",
        since=store.value(_LAST_CHANGE, first.id),
        more=len(tasks) - 1,
    )


def _left_to_the_owner(store: Reader, work: WorkRow) -> list[str]:
    """A run finds its own reviewers, and one that is interrupted is in the inbox itself."""
    if store.value("SELECT 1 FROM runs WHERE id = ? AND state != 'ended'", work.run):
        return []
    pending = polling.reviewable(store, work, None)
    left = set(pending)
    for (member,) in store.run(_LIVE_MEMBERS, work.id).fetchall():
        if not left:
            break
        left.difference_update(polling.reviewable(store, work, member))
    return [task for task in pending if task in left]
