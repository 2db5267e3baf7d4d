"""From rows to the objects that callers see, within the bound on a reply."""

from collections.abc import Iterable
from typing import TypeVar

import msgspec

from roost.core.store import Reader
from roost.projects import rows as projects
from roost.teamwork.work import api, rows
from roost.teamwork.work.rows import AttemptRow, SignalRow, SubmissionRow, TaskRow, WorkRow

T = TypeVar("T")

ROOM = api.MAX_REPLY - (32 << 10)  # for a reply's lists; the rest is for the work and the envelope


def fitting(items: Iterable[T], room: int = ROOM) -> list[T]:
    """As many from the start as take this many bytes of JSON."""
    fitted = []
    for item in items:
        if (room := room - len(msgspec.json.encode(item)) - 1) < 0:
            break
        fitted.append(item)
    return fitted


def cursor(work: WorkRow, seq: int) -> str:
    return f"{work.id}:{seq}"


def work(store: Reader, row: WorkRow) -> api.Work:
    return api.Work(
        id=row.id,
        title=row.title,
        project=projects.project(store, row.project).name,
        state=row.state,
        reason=row.reason,
        coordinator=row.coordinator,
        check=row.gate,
        revision=row.revision,
        created_at=row.created,
        counts=dict(row.counted()),
    )


def task(row: TaskRow) -> api.Task:
    return api.Task(
        id=row.id,
        key=row.key,
        title=row.title,
        after=row.needs(),
        state=row.state,
        reason=row.reason,
        attempt=row.attempt,
        holder=row.holder,
        route=None if row.route == b"{}" else msgspec.json.decode(row.route, type=api.Route),
        not_before=row.not_before,
    )


def added(store: Reader, row: WorkRow, tasks: list[TaskRow]) -> api.Added:
    """A plan may be somebody else's, so whoever loads it is shown the commands that it brings."""
    checks = dict.fromkeys(one.gate for one in tasks if one.gate)
    notes = [f"submissions will run: {check}" for check in checks]
    return api.Added(work(store, row), list(map(task, tasks)), notes)


def attempt(row: AttemptRow) -> api.Attempt:
    return api.Attempt(
        id=row.id,
        task=row.task,
        work=row.work,
        fence=row.fence,
        session=row.session,
        session_name=row.session_name,
        state=row.state,
        reason=row.reason,
        expires_at=row.expires,
        progress=row.progress,
        dispatch=row.delivery,
    )


def submission(store: Reader, row: SubmissionRow) -> api.Submission:
    sql = "SELECT by, session, decision, notes, at FROM reviews WHERE submission = ? ORDER BY rowid"
    return api.Submission(
        task=row.task,
        revision=row.revision,
        attempt=row.attempt,
        state=row.state,
        summary=row.summary,
        evidence=msgspec.json.decode(row.evidence),
        result=msgspec.json.decode(row.result),
        check=row.output,
        reviews=store.all(api.Review, sql, row.id),
        at=row.at,
    )


def judged(store: Reader, id: str) -> api.Judged:
    """An attempt as it stands now, with the last that it submitted."""
    row = rows.attempt(store, id)
    assert row
    sql = "SELECT * FROM submissions WHERE task = ? AND attempt = ? ORDER BY revision DESC"
    last = store.first(SubmissionRow, sql, row.task, id)
    shown = submission(store, last) if last else None
    return api.Judged(task(rows.task(store, row.task)), attempt(row), shown)


def signal(row: SignalRow) -> api.Signal:
    return api.Signal(
        id=row.id,
        task=row.task,
        by=row.by,
        to=row.recipient,
        to_name=row.recipient_name,
        text=row.text,
        at=row.at,
        delivery=row.delivery,
        reason=row.reason,
        acknowledged_at=row.acknowledged,
    )
