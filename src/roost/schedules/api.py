"""Schedules, and the operations on them."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from roost.core.operations import Access, Argument, Operation, Option, R
from roost.sessions.api import TurnStatus

MAX_PROMPT = 64 << 10  # bytes
MAX_SCHEDULES = 1000
MAX_OF_SESSION = 20  # resuming it settles them all in one transaction

Every = Annotated[
    float | None, Option("Fire at this interval, of 1m or more.", "DURATION", "duration")
]
Cron = Annotated[str | None, Option('Fire at these times, as in "0 9 * * 1-5" or @daily.', "EXPR")]
Zone = Annotated[str | None, Option("The time zone, if it is not your own.", "ZONE")]
Name = Annotated[str | None, Option("Name the schedule.", "NAME")]
Which = Annotated[str, Argument("SCHEDULE", "schedule")]


class Schedule(Struct, kw_only=True):
    """`item` is set while it waits in the inbox, because its session is not running."""

    id: str
    name: str
    session: str
    session_name: str
    prompt: str
    every: float | None
    cron: str | None
    timezone: str | None
    revision: int
    paused: bool
    next: datetime | None
    item: str | None
    created_at: float


class Firing(Struct):
    """It has a `turn` with a `status`, or else says why it was `skipped`."""

    due: datetime
    at: datetime
    turn: str | None
    status: TurnStatus | None
    skipped: str


class One(Struct):
    schedule: Schedule
    upcoming: list[datetime]
    recent: list[Firing]


class Many(Struct):
    """Each prompt is cut to one line."""

    schedules: list[Schedule]


class Removed(Struct):
    schedule: Schedule


class Add(Operation[One]):
    """Send a session the message TEXT again and again, by --every or --cron.

    Schedules fire only while a daemon runs; see `roost daemon install`.

    Example: roost schedule add triage "sort the new bug reports" --cron "0 9 * * mon-fri"
    """

    verb = "schedule.add"
    names = ("schedule add",)
    mutates = launches = True  # for the client's time zone

    session: Annotated[str, Argument("S", "session")]
    text: Annotated[str, Argument("TEXT", "text")]
    every: Every = None
    cron: Cron = None
    timezone: Zone = None
    name: Name = None
    paused: Annotated[bool, Option("Fire nothing until `schedule resume`.")] = False


class List(Operation[Many]):
    """List the schedules, or those of one session, the soonest first.

    Example: roost schedule list
    """

    verb = "schedule.list"
    endless = True
    names = ("schedule list",)
    access = Access.ANYONE

    session: Annotated[str | None, Argument("S", "session")] = None


class Show(Operation[One]):
    """Show a schedule, with its next firings and its recent ones.

    A SCHEDULE is its name or id, or a session that has just one.

    Example: roost schedule show triage
    """

    verb = "schedule.show"
    names = ("schedule show",)
    access = Access.ANYONE

    schedule: Which


class Changing(Operation[R], kw_only=True):
    mutates = True

    revision: Annotated[int | None, Option("Only if it is still at this revision.", "N")] = None


class Edit(Changing[One]):
    """Change a schedule's prompt, times or name. Each change raises its revision.

    Example: roost schedule edit triage --every 2h --revision 1
    """

    verb = "schedule.edit"
    names = ("schedule edit",)

    schedule: Which
    text: Annotated[str | None, Argument("TEXT", "text")] = None
    every: Every = None
    cron: Cron = None
    timezone: Zone = None
    name: Name = None


class Pause(Changing[One]):
    """Fire nothing until it is resumed. A message of its own that still waits is dropped.

    Example: roost schedule pause triage
    """

    verb = "schedule.pause"
    names = ("schedule pause",)

    schedule: Which


class Resume(Changing[One]):
    """Go on from a paused schedule's next time. Those that it missed do not fire.

    Example: roost schedule resume triage
    """

    verb = "schedule.resume"
    names = ("schedule resume",)

    schedule: Which


class Remove(Changing[Removed]):
    """Remove a schedule. A message of its own that still waits is dropped.

    Example: roost schedule rm triage
    """

    verb = "schedule.remove"
    names = ("schedule rm",)

    schedule: Which
