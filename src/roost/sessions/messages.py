"""What is checked before a message is queued, so that its sender gets the refusal."""

import shlex

import msgspec

from roost.agents import catalog
from roost.agents.adapter import Message
from roost.agents.api import Attachment, Json
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.core.style import line
from roost.sessions import launches, rows
from roost.sessions.api import Leftover
from roost.sessions.reconcile import RESUME
from roost.sessions.rows import SessionRow, TurnRow

MAX_QUEUED = 1000
PREVIEW = 60


def check(
    session: SessionRow,
    text: str,
    steer: bool = False,
    schema: Json | None = None,
    files: tuple[Attachment, ...] = (),
) -> None:
    if not text or text.isspace():
        raise RoostError(Code.INVALID_INPUT, "the message is empty")
    launch = launches.launch(session)
    message = Message(launch.fresh_id, text, steer, schema or launch.options.schema, files)
    catalog.adapter(session.kind, session.mode).check(launch, message)


def check_schema(schema: Json) -> None:
    from roost.core import schemas

    schemas.check(schema)


def require_room(session: SessionRow, open_turns: list[TurnRow]) -> None:
    if len(open_turns) >= MAX_QUEUED:
        raise RoostError(
            Code.CONFLICT,
            f"{session.name} has {MAX_QUEUED} messages waiting, which is the limit",
            "Wait for some, or drop them with `roost interrupt --all`.",
        )


def require_certainty(store: Reader, session: SessionRow, open_turns: list[TurnRow]) -> None:
    """Refuse to go on past a message whose fate is unknown."""
    if not (unknown := [turn for turn in open_turns if turn.state == "unknown"]):
        return
    quoted = ", ".join(f"“{line(rows.message(store, turn), PREVIEW)}”" for turn in unknown)
    raise RoostError(
        Code.RECOVERY_REQUIRED,
        f"{session.name} may or may not have taken {quoted}",
        f"Run `roost session recover {shlex.quote(session.name)}` with --resend or --abandon.",
        session=session.id,
        turns=[turn.id for turn in unknown],
    )


def to_withdraw(
    store: Reader, session: SessionRow, queued: list[TurnRow], given: str | None
) -> TurnRow:
    """The queued turn whose id begins with `given`, or else the newest."""
    name = shlex.quote(session.name)
    found = [turn for turn in queued if turn.id.startswith(given)] if given else queued[-1:]
    if len(found) == 1:
        return found[0]
    listing = f"`roost session inspect {name}` lists the queue."
    if found:
        raise RoostError(Code.AMBIGUOUS, f"{given} begins the ids of several messages", listing)
    too_late = f"`roost interrupt {name}` ends a turn that has begun."
    if not given:
        raise RoostError(Code.CONFLICT, f"no message is waiting for {session.name}", too_late)
    sql = "SELECT state FROM turns WHERE session = ? AND instr(id, ?) = 1"
    match store.value(sql, session.id, given):
        case None:
            raise RoostError(Code.NOT_FOUND, f"{session.name} has no turn {given}", listing)
        case "dropped" | "rejected":
            raise RoostError(Code.CONFLICT, "that message has already left the queue", listing)
    raise RoostError(Code.CONFLICT, f"too late: that message has gone to {session.name}", too_late)


def require_in_hand(session: SessionRow) -> None:
    if session.runtime in ("reconnecting", "conflict", "incompatible"):
        raise not_running(session, session.runtime_reason)


def not_running(session: SessionRow, why: str, code: Code = Code.CONFLICT) -> RoostError:
    steps = (session.runtime_next or RESUME).replace("{name}", shlex.quote(session.name))
    return RoostError(
        code, f"{session.name} is not running: {why}", f"Next: {steps}", session=session.id
    )


def listed(leftovers: list[Leftover]) -> str:
    return "".join(f"\n  {one.pid} {one.command}: {one.why}" for one in leftovers)


def left_over(session: SessionRow, leftovers: list[Leftover]) -> RoostError:
    return RoostError(
        Code.RECOVERY_REQUIRED,
        f"{session.name} has been stopped, but these processes are left:{listed(leftovers)}",
        "End those that are its own and try again, or let them run with "
        f"`roost rm {shlex.quote(session.name)} --accept-leftovers`.",
        session=session.id,
        leftovers=msgspec.to_builtins(leftovers),
    )
