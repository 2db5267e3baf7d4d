"""Works and their parts as they are stored, and finding them."""

import re
from collections import Counter
from typing import Literal

import msgspec
from msgspec import Struct

from roost.core import naming
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.core.style import count
from roost.sessions.names import ambiguous
from roost.teamwork.api import Delivery
from roost.teamwork.work import api


class WorkRow(Struct):
    id: str
    project: str
    title: str
    folded: str
    coordinator: str | None
    gate: str | None
    created: float
    state: api.WorkState = "open"
    reason: str = ""
    revision: int = 0
    signals: int = 0
    counts: bytes = b"{}"
    plan: str | None = None
    plan_digest: str | None = None
    run: str | None = None

    def counted(self) -> Counter[api.TaskState]:
        return Counter(msgspec.json.decode(self.counts))


class TaskRow(Struct):
    id: str
    work: str
    number: int
    key: str
    folded: str
    title: str
    after: bytes
    route: bytes
    not_before: float | None
    deadline: float | None
    gate: str | None
    reviews: int
    attempts: int
    unmet: int
    state: api.TaskState = "waiting"
    reason: str = ""
    due: float | None = None
    failures: int = 0
    fence: int = 0
    revision: int = 0
    attempt: str | None = None
    holder: str | None = None
    changed: int = 0

    def needs(self) -> list[str]:
        return msgspec.json.decode(self.after, type=list[str])


class AttemptRow(Struct):
    id: str
    task: str
    work: str
    fence: int
    session: str
    session_name: str
    lease: float
    expires: float | None
    state: api.AttemptState = "working"
    live: bool = True
    reason: str = ""
    progress: str = ""
    delivery: Delivery | None = None
    turn: str | None = None
    merged: bool = False


class SubmissionRow(Struct):
    id: int | None
    task: str
    revision: int
    attempt: str
    at: float
    state: api.SubmissionState
    summary: str
    evidence: bytes
    result: bytes
    output: str = ""


class SignalRow(Struct):
    id: str
    work: str
    task: str | None
    by: str
    sender: str | None
    recipient: str | None
    recipient_name: str
    at: float
    acknowledged: float | None = None
    delivery: Delivery | None = None
    turn: str | None = None
    reason: str = ""
    text: str = ""


_WORKS = "SELECT * FROM works WHERE state != 'released'"
# The id of a task, or of an attempt at it.
_TASK_ID = re.compile(rf"(?P<task>(?P<work>[0-9a-f]{{{2 * api.ID_BYTES}}})-\d+)(\.\d+)?")


def work(store: Reader, id: str) -> WorkRow:
    if row := store.first(WorkRow, f"{_WORKS} AND id = ?", id):
        return row
    if stone := store.value("SELECT body FROM tombstones WHERE id = ?", id):
        raise _released(msgspec.json.decode(stone, type=api.Tombstone))
    if named := _TASK_ID.fullmatch(id):
        raise _no_work(id, named["work"], named["task"])
    raise RoostError(Code.NOT_FOUND, f"there is no work {id}", "`roost work list --all` has them.")


def _released(stone: api.Tombstone) -> RoostError:
    tasks = count(stone.discarded["tasks"], "task")
    why = f"the work {stone.id} has been released by {stone.released_by}"
    was = f"It was “{stone.title}”, which had {tasks} and ended as {stone.state}."
    return RoostError(Code.NOT_FOUND, why, was, tombstone=msgspec.to_builtins(stone))


def _no_work(given: str, work: str, task: str) -> RoostError:
    return RoostError(
        Code.INVALID_INPUT,
        f"{given} names {'a task' if given == task else 'an attempt'}, and not a work",
        f"The whole work is {work}. For the task alone: `roost work task {task}`, "
        f"`roost work claim {work} {task}` or `roost work drop {task}` "
        "(tool: work.task, task.claim or task.cancel).",
    )


def names_a_task(given: str) -> bool:
    return "/" in given or bool(_TASK_ID.fullmatch(_folded(given)))


def find_work(store: Reader, given: str, project: str | None = None) -> WorkRow:
    """By its id, its title or the start of its id. Of those with one title, an open one."""
    folded = _folded(given)
    if row := store.first(WorkRow, f"{_WORKS} AND id = ?", folded):
        return row
    within = f"{_WORKS} AND coalesce(project = ?2, 1)"
    titled = f"{within} AND folded = ?1 ORDER BY state != 'open' LIMIT 20"
    begun = f"{within} AND id > ?1 AND id < ?1 || 'z' AND ?1 != '' LIMIT 20"
    found = store.all(WorkRow, titled, folded, project)
    found = found or store.all(WorkRow, begun, folded, project)
    match [one for one in found if one.state == "open" and one.folded == folded] or found:
        case []:
            return work(store, folded[: api.MAX_TITLE])
        case [row]:
            return row
        case several:
            raise ambiguous(given, {one.id: one.title for one in several})


def task(store: Reader, id: str) -> TaskRow:
    row = store.first(TaskRow, "SELECT * FROM tasks WHERE id = ?", id)
    assert row, "a task stays for as long as its work does"
    return row


def task_in(store: Reader, work: str, given: str) -> TaskRow | None:
    """By its id, key or number. An id comes first, since a key may be spelled like one."""
    sql = """SELECT * FROM tasks WHERE +work = ?1 AND id IN (?2, ?1 || '-' || ?2)
        UNION ALL SELECT * FROM tasks WHERE work = ?1 AND folded = ?2"""
    return store.first(TaskRow, sql, work, _folded(given))


def find_task(store: Reader, work: WorkRow, given: str) -> TaskRow:
    if row := task_in(store, work.id, given):
        return row
    raise _missing("task", given, work.id)


def look_at(task: TaskRow) -> str:
    """The next step after a request that does not fit the task's state."""
    return f"`roost work task {task.id}` (tool: work.task) shows how it stands."


def attempt(store: Reader, id: str | None) -> AttemptRow | None:
    return store.first(AttemptRow, "SELECT * FROM attempts WHERE id = ?", id)


def find_attempt(store: Reader, work: WorkRow, given: str) -> AttemptRow:
    if row := attempt(store, _folded(given)):
        return row
    if (named := task_in(store, work.id, given)) and named.attempt:
        why = f"{given} is a task, and not an attempt"
        raise RoostError(Code.INVALID_INPUT, why, f"{named.holder} has it as {named.attempt}.")
    raise _missing("attempt", given, work.id)


def held(store: Reader, session: str) -> list[AttemptRow]:
    return store.all(AttemptRow, "SELECT * FROM attempts WHERE session = ? AND live", session)


def in_doubt(store: Reader, work: WorkRow) -> list[AttemptRow]:
    sql = "SELECT * FROM attempts WHERE work = ? AND live AND state = 'uncertain' ORDER BY rowid"
    return store.all(AttemptRow, sql, work.id)


def submission(store: Reader, task: TaskRow) -> SubmissionRow | None:
    """Its latest."""
    sql = "SELECT * FROM submissions WHERE task = ? AND revision = ?"
    return store.first(SubmissionRow, sql, task.id, task.revision)


def find_signal(store: Reader, work: WorkRow, given: str) -> SignalRow:
    if row := store.first(SignalRow, "SELECT * FROM signals WHERE id = ?", _folded(given)):
        return row
    raise _missing("signal", given, work.id)


_SHAPES = {"task": "3f9c01-7, or WORK/KEY", "attempt": "3f9c01-7.1", "signal": "3f9c01-s4"}
Part = Literal["task", "attempt", "signal"]


def whose(store: Reader, part: Part, id: str) -> WorkRow:
    name, dash, _ = _folded(id).partition("-")
    if not dash or len(name) != 2 * api.ID_BYTES:
        why = f"there is no {part} {id[: api.MAX_TITLE]}"
        raise RoostError(Code.NOT_FOUND, why, f"Give it in full, as in {_SHAPES[part]}.")
    return work(store, name)


def _folded(given: str) -> str:
    return naming.fold(given.strip())


def _missing(part: Part, given: str, work: str) -> RoostError:
    why = f"the work {work} has no {part} {given[: api.MAX_TITLE]}"
    return RoostError(Code.NOT_FOUND, why, "Its snapshot shows what it has.")
