"""Who may do what to a work. The owner, whose `caller.session` is None, may do anything."""

from roost.core.calls import Caller
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.sessions import rows as sessions
from roost.sessions.rows import SessionRow
from roost.teamwork.actors import forbidden
from roost.teamwork.work import rows
from roost.teamwork.work.rows import AttemptRow, TaskRow, WorkRow


def work(store: Reader, caller: Caller, given: str) -> WorkRow:
    return _seen(store, caller, rows.find_work(store, given, project(store, caller)))


def owning(store: Reader, caller: Caller, part: rows.Part, id: str) -> WorkRow:
    """The work that a task, an attempt or a signal is of."""
    return _seen(store, caller, rows.whose(store, part, id))


def task(store: Reader, caller: Caller, given: str) -> tuple[WorkRow, TaskRow]:
    """By its id, or as WORK/KEY."""
    name, slash, key = given.rpartition("/")
    found = work(store, caller, name) if slash else owning(store, caller, "task", given)
    return found, rows.find_task(store, found, key)


def project(store: Reader, caller: Caller) -> str | None:
    """None is every project, so a session whose project has been removed gets ""."""
    return caller.session and (sessions.session(store, caller.session).project or "")


def _seen(store: Reader, caller: Caller, work: WorkRow) -> WorkRow:
    """An agent sees the works of its project, and those that the owner has put it in."""
    if project(store, caller) != work.project and not is_member(store, work, caller):
        raise forbidden(f"see the work {work.id}, which is another project's")
    return work


def is_member(store: Reader, work: WorkRow, who: Caller | SessionRow) -> bool:
    id = who.session if isinstance(who, Caller) else who.id
    sql = "SELECT 1 FROM work_members WHERE work = ? AND session = ?"
    return id is None or bool(store.value(sql, work.id, id))


def coordinates(work: WorkRow, caller: Caller) -> bool:
    return caller.session in (None, work.coordinator)


def require_coordinator(work: WorkRow, caller: Caller, what: str) -> None:
    if not coordinates(work, caller):
        raise forbidden(f"{what} in {work.id}, which it does not coordinate")


def require_member(store: Reader, work: WorkRow, caller: Caller, what: str) -> None:
    if not is_member(store, work, caller):
        raise forbidden(f"{what} in {work.id}, which it has not joined", "Use `work.join` first.")


def require_holder(attempt: AttemptRow, caller: Caller, what: str) -> None:
    if caller.session not in (None, attempt.session):
        raise forbidden(f"{what} {attempt.id}, which is {attempt.session_name}'s")


def require_open(work: WorkRow) -> None:
    if work.state != "open":
        why = f"the work {work.id} has ended as {work.state}: {work.reason}".removesuffix(": ")
        raise RoostError(Code.CONFLICT, why)


def require_live(store: Reader, attempt: AttemptRow) -> None:
    """This is the fence: nothing that an earlier holder says counts."""
    if attempt.live:
        return
    task = rows.task(store, attempt.task)
    why = f"the attempt {attempt.id} is over ({attempt.state}): {attempt.reason}".removesuffix(": ")
    now = f"{task.id} is now {task.state}" + (f", as {task.attempt}" if task.attempt else "")
    again = "Claim it again to go on." if task.state == "ready" else "Do no more for it."
    raise RoostError(Code.CONFLICT, why, f"{now}. {again}", fence=task.fence)


def require_working(attempt: AttemptRow) -> None:
    if attempt.state == "uncertain":
        raise RoostError(
            Code.RECOVERY_REQUIRED,
            f"{attempt.id} is in doubt: {attempt.reason}",
            f"Run `roost work reconcile {attempt.id}` with resume, release or fail.",
        )
    if attempt.state != "working":
        waits = "its check" if attempt.state == "checking" else "a review"
        raise RoostError(Code.CONFLICT, f"{attempt.id} has been submitted, and waits for {waits}")
