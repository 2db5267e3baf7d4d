"""Runs and flows, and the replies that hold them."""

from datetime import timedelta
from typing import Any, Literal

from msgspec import Raw, Struct

from roost.agents.api import Json
from roost.inbox.api import Item
from roost.projects.api import Worktree
from roost.runs.api.records import How, QueuedLine
from roost.runs.protocol import BoardLine as BoardLine
from roost.runs.protocol import Budget as Budget

RunState = Literal["running", "stopping", "interrupted", "ended"]


class Usage(Struct):
    """`cost` leaves out the models in `unpriced`. `duration` is the time spent running."""

    cost: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    duration: timedelta = timedelta()
    unpriced: list[str] = []
    estimated: float = 0.0  # the part of `cost` that no agent reported


class Run(Struct, kw_only=True):
    """`result` is what the flow returned; lists leave it out."""

    id: str
    name: str
    flow: str
    path: str
    task: str
    workspace: str
    worktree: Worktree | None
    slot: str
    state: RunState
    how: How | None
    why: str
    next: str  # how to go on, if it is over without being done
    result: Any
    pid: int | None
    agents: dict[str, str]
    params: Json
    budget: Budget
    usage: Usage
    waiting: int  # items
    created_at: float
    updated_at: float


class FlowCall(Struct):
    """The run's own flow has the empty key, and is the `parent` of those that it calls."""

    key: str
    parent: str | None
    name: str
    ref: str
    running: bool
    turns: int
    usage: Usage


class RoleUsage(Struct):
    role: str
    agent: str
    turns: int
    usage: Usage


class Handover(Struct):
    giver: str
    taker: str
    times: int


class Member(Struct):
    """`key` is what `runs say --to` takes. A session that has been removed has no name."""

    key: str
    role: str
    id: str
    name: str | None
    working: bool
    branch: str | None = None  # of its worktree


class Person(Struct):
    """A role that people answer for. `yours` says that the caller has claimed it."""

    role: str
    yours: bool
    away: bool


class OpenStep(Struct):
    key: str
    about: str
    began_at: float


class One(Struct):
    run: Run


class Launched(One):
    """Following the run from `cursor` shows this execution. `notes` says what is done again."""

    cursor: str = "0"
    notes: list[str] = []


class Stopped(One):
    closed: int = 0  # conversations that were ended in mid-turn


class Removed(One):
    """`saved` has the refs that hold its unmerged work."""

    saved: list[str] = []
    notes: list[str] = []


class Planted(Struct, kw_only=True):
    """A conversation's worktree. `directory` is where in it the agent works."""

    id: str  # its session's
    session: str
    root: str
    path: str
    directory: str
    branch: str
    notes: list[str] = []


class Enrolled(Struct):
    session: str


class Casting(Struct):
    """What a role's sessions run. `model` and `effort` are null where the agent's own apply."""

    agent: str
    account: str
    model: str | None
    effort: str | None


class Uprooted(Struct):
    saved: str | None = None


class Check(Struct):
    command: str


class Runs(Struct):
    runs: list[Run]


class Shown(One, kw_only=True):
    """While there are `undecided` steps, resuming needs `retry` or `abandon`."""

    calls: list[FlowCall]
    roles: list[RoleUsage]
    handovers: list[Handover]
    sessions: list[Member]
    steps: list[OpenStep]
    items: list[Item]
    lines: list[QueuedLine]
    board: list[BoardLine]
    claims: dict[str, str]
    people: list[Person] = []
    undecided: list[str] = []


class Page(Struct):
    """With `over`, the run is not going, and no record follows. `gap`: printed lines were cut."""

    records: list[Raw]
    cursor: str
    over: bool
    gap: bool = False


class Spoken(Struct):
    """What has become of a line so far, and the role or conversation that has it."""

    outcome: Literal["answered", "given", "queued"]
    to: str = ""


class Board(Struct):
    board: list[BoardLine]


class Claims(Struct):
    claims: dict[str, str]  # each holder's name, by role


class Absence(Struct):
    away: bool


class Param(Struct):
    """As written in the flow's source. One without a `default` is required."""

    name: str
    type: str
    default: str | None


class Flow(Struct, kw_only=True):
    """What can be read from a flow's file without running it. `roles` holds each one's type."""

    name: str
    path: str
    source: Literal["project", "user", "built-in", "file"]
    about: str = ""
    roles: dict[str, str] = {}
    params: list[Param] = []
    error: str = ""
    untrusted: bool = False  # it hides another, and so does not run by its name yet


class OneFlow(Struct):
    flow: Flow


class Flows(Struct):
    flows: list[Flow]
