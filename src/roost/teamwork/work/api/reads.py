"""The operations that read work. No reply is over `MAX_REPLY`, and each says what it left out."""

from typing import Annotated, Any, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from roost.core.operations import Access, Operation, Option, R
from roost.teamwork.work.api.changes import Project, T, W
from roost.teamwork.work.api.objects import (
    Attempt,
    Route,
    Signal,
    Submission,
    Task,
    Work,
    WorkEvent,
)

Limit = Annotated[int, Meta(ge=1), Option("At most this many.", "N")]
Next = Annotated[str | None, Option("Go on from the `next` of an earlier page.", "CURSOR")]
After = Annotated[str | None, Option("Only what follows this place in its events.", "CURSOR")]


class Works(Struct):
    works: list[Work]
    omitted: int


class Member(Struct):
    session: str
    name: str


class Snapshot(Struct, kw_only=True):
    """Every page shows the work and its tasks as they were at `cursor`, when the first was read.

    `members` and the latest `signals` come with the first page only.
    """

    work: Work
    tasks: list[Task]
    remaining: int
    next: str | None
    cursor: str
    members: list[Member] = []
    omitted_members: int = 0
    signals: list[Signal] = []
    omitted_signals: int = 0


class Detail(Struct, kw_only=True):
    """`attempt` and `submission` are the latest. `brief` is empty unless it was asked for."""

    task: Task
    work: str
    body: str
    brief: str
    route: Route
    not_before: float | None
    deadline: float | None
    check: str | None
    reviews: int
    attempts_left: int
    attempt: Attempt | None
    submission: Submission | None
    signals: list[Signal]
    omitted_signals: int


class History(Struct):
    """Newest first. Nothing that happened after the first page was read is on a later one."""

    events: list[WorkEvent]
    remaining: int
    next: str | None


class Pending(Struct):
    """A submission that waits for a review."""

    task: str
    title: str
    revision: int
    holder: str


class Polled(Struct, kw_only=True):
    """What there is to do. `omitted` counts the rest of each list, which `next` leads to.

    For the coordinator, `held` also has the attempts of others that wait to be reconciled.
    """

    work: Work
    held: list[Attempt]
    ready: list[Task]
    reviews: list[Pending]
    signals: list[Signal]
    omitted: dict[str, int]
    next: str | None
    cursor: str


class Page(Struct):
    """With `ended`, no event will ever follow these."""

    events: list[WorkEvent]
    cursor: str
    ended: bool


class Read(Operation[R]):
    access = Access.ANYONE


class Waiting(Read[R], kw_only=True):
    waits = True

    wait: Annotated[
        float, Option("Wait this long for something to come.", "DURATION", "duration")
    ] = 0

    def waited(self, seconds: float) -> Self:
        return replace(self, wait=max(self.wait - seconds, 0))


class List(Read[Works]):
    """List the open works, the newest first: every project's, or for an agent its own.

    Example: roost work list --all
    """

    verb = "work.list"
    names = ("work list",)

    all: Annotated[bool, Option("Those that have ended too.")] = False
    project: Project = None
    limit: Limit = 200


class TakeSnapshot(Read[Snapshot]):
    """Show a work's tasks, as a tree.

    WORK is its id, the start of that, or its title.

    Example: roost work snapshot 3f9c01
    """

    verb = "work.snapshot"
    names = ("work snapshot", "work show")

    work: W
    limit: Limit = 500
    page: Next = None


class ShowTask(Read[Detail]):
    """Show a task with its latest attempt, submission and reviews.

    TASK is its id, or WORK/KEY.

    Example: roost work task 3f9c01-7
    """

    verb = "work.task"
    names = ("work task",)

    task: T
    brief: bool = False  # also what its holder is told, which repeats the body


class ShowHistory(Read[History]):
    """List all that has happened to a task: attempts, reports, submissions, reviews and signals.

    Example: roost work history 3f9c01-7
    """

    verb = "work.history"
    names = ("work history",)

    task: T
    limit: Limit = 20
    page: Next = None


class Poll(Waiting[Polled]):
    """List what a session could do now: its claims, ready tasks, reviews and signals.

    --wait returns when there is any of that, or the work has ended. With --cursor, it returns at
    the first change after that place.

    Example: roost work poll 3f9c01 --session builder --wait 10m
    """

    verb = "work.poll"
    names = ("work poll",)

    work: W
    session: Annotated[str | None, Option("As this session sees it.", "S", "session")] = None
    cursor: After = None
    limit: Limit = 20
    page: Next = None


class Events(Waiting[Page]):
    """Read a page of a work's events. An empty page ends the list.

    Example: roost work events 3f9c01 --cursor 3f9c01:40 --wait 30s --json
    """

    verb = "work.events"
    names = ("work events",)

    work: W
    cursor: After = None
    limit: Limit = 200


READS: tuple[type[Operation[Any]], ...] = (
    List,
    TakeSnapshot,
    ShowTask,
    ShowHistory,
    Poll,
    Events,
)
