"""Sessions, turns and their events, and the replies that hold them."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from roost.agents import api as agent
from roost.agents.api import Mode, Task
from roost.core.config import Approvals, PeerPolicy
from roost.core.errors import Code, RoostError
from roost.core.events import Event
from roost.core.viewing import MAX_CELLS
from roost.inbox.api import Answered, Asked, Item, Withdrawn
from roost.projects.api import Worktree

State = Literal[
    "idle",
    "working",
    "needs_approval",
    "needs_answer",
    "needs_action",
    "done",
    "done_followups",
    "done_caveats",
    "aborted",
    "unknown",
]
RuntimeState = Literal[
    "live", "reconnecting", "parked", "ended", "lost", "conflict", "incompatible"
]
TurnStatus = Literal["queued", "running", "done", "interrupted", "failed"]
Delivery = Literal["waiting", "sent", "taken", "unknown", "dropped"]

NEEDS_YOU = ("needs_approval", "needs_answer", "needs_action")
PEER = "peer:"  # begins the sender of a peer's message
RELAYED = (PEER, "work:")  # and these, all that pass on another agent's words
STARTING = "starting"
IN_DOUBT = "the agent may or may not have taken a message"


class Turn(Struct, kw_only=True):
    """`text` is the final answer, and `output` that answer parsed, when a schema was given."""

    id: str
    number: int | None
    status: TurnStatus
    delivery: Delivery
    text: str = ""
    output: Any = None
    error: str = ""


class QueuedTurn(Turn, kw_only=True):
    """One that has not begun, with the start of its message, and its sender."""

    preview: str = ""
    by: str = ""
    steer: bool = False


class Leftover(Struct):
    """A process that outlived a sweep, or that could not be told from the session's own."""

    pid: int
    started: float
    command: str
    why: str
    is_agent: bool = False


class Runtime(Struct):
    """`next` holds the commands that lead out of any state but `live` and `parked`."""

    state: RuntimeState
    reason: str
    generation: int
    keeper_pid: int | None = None
    agent_pid: int | None = None
    next: str = ""
    exit_status: int | None = None
    leftovers: list[Leftover] = []


class Usage(Struct):
    """Totals for a session. What its agent does not report is `None`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    context_used: int | None = None
    context_window: int | None = None
    estimated: float = 0  # the part of `cost` that is an estimate
    unpriced: bool = False  # some tokens have no known price, and are not in `cost`


class Pause(Struct):
    """Why a session begins no turn. It goes on by itself at `until`; without that, it needs you.

    `next` holds the commands that lead on, with {name} for the session's name.
    """

    cause: Literal["limit", "cap"]
    reason: str
    until: float | None = None
    next: str = ""


class Session(Struct, kw_only=True):
    """`in_prose` says that `state` is the verdict on its last answer: the agent is not blocked.

    `waiting_since` is set while it needs you, or has finished `unseen` by any person.
    """

    id: str
    name: str
    agent: str
    account: str | None = None
    cwd: str
    project: str | None = None
    branch: str | None = None
    worktree: Worktree | None = None
    mode: Mode = "structured"
    state: State
    reason: str
    in_prose: bool = False
    unseen: bool = False
    waiting_since: float | None = None
    last_turn: Turn | None
    runtime: Runtime
    usage: Usage
    cap: float | None = None
    pauses: list[Pause] = []
    queued: int
    subagents: list[str]
    model: str | None
    effort: str | None
    fast: bool | None = None
    approvals: Approvals
    peers: PeerPolicy = "inspect"
    answers_peer: str | None = None  # whom its last words are for, if they answer a peer
    read_only: bool
    conversation: str | None
    parent: str | None
    run: str | None = None
    note: str = ""
    archived: bool = False
    created_at: float
    updated_at: float

    @property
    def login(self) -> str:
        return f"{self.agent}@{self.account}" if self.account else self.agent


class Queued(Event, tag="queued"):
    """A message has to wait for its turn. Its whole text comes with the `user` event."""

    preview: str
    by: str


class TurnStarted(Event, tag="turn_started"):
    number: int


class File(Struct):
    name: str
    media_type: str
    size: int


class User(Event, tag="user"):
    """The agent took a message."""

    text: str
    by: str
    steered: bool = False
    attachments: list[File] = []

    @property
    def speaker(self) -> str:
        return "Another agent" if self.by.startswith(RELAYED) else "User"


class Switched(Event, tag="switched"):
    """The session was handed from the agent `previous` to `agent`."""

    previous: str
    agent: str


class TurnEnded(Event, tag="turn_ended"):
    """`verdict` is who must act next, going by the final text of a turn that is done."""

    status: TurnStatus
    error: str = ""
    verdict: State | None = None
    reason: str = ""


class RuntimeChanged(Event, tag="runtime"):
    state: RuntimeState
    reason: str
    generation: int
    previous: RuntimeState | None = None


class ActivityChanged(Event, tag="activity"):
    """What a terminal's hooks or screen say that it is doing."""

    state: State
    reason: str


class Paused(Event, tag="paused"):
    pause: Pause


class Unpaused(Event, tag="unpaused"):
    cause: str


class Consented(Event, tag="consent"):
    """Whether Roost replied to the last turn's request for consent, and why."""

    given: bool
    why: str


_EVENTS = msgspec.json.Decoder(
    Queued | TurnStarted | User | TurnEnded | RuntimeChanged | Asked | Answered | Withdrawn
    | agent.Text | agent.Reasoning | agent.ToolCall | agent.ToolResult | agent.Subagent
    | agent.Plan | agent.Spent | agent.Compacted | agent.Notice | agent.Unread | ActivityChanged
    | Switched | Paused | Unpaused | Consented
)  # fmt: skip


class _Envelope(Struct):
    seq: int
    session: str
    turn: str | None
    at: float


def parse_event(encoded: Raw | bytes) -> Event:
    """A kind that only a newer daemon knows comes out as a `raw` event."""
    try:
        event: Event = _EVENTS.decode(encoded)
    except msgspec.ValidationError as error:
        envelope = msgspec.structs.asdict(msgspec.json.decode(encoded, type=_Envelope))
        event = agent.Unread(bytes(encoded).decode(), str(error), **envelope)
    return event


class One(Struct):
    session: Session


class Many(Struct):
    sessions: list[Session]


class Waited(Many):
    """`matches` has, by session id, the lines in which a pattern was found."""

    matches: dict[str, str] = {}


class Sent(Struct):
    """Following the session from `cursor` shows all that comes of the message."""

    session: Session
    turn: Turn | None
    cursor: str | None = None
    notes: list[str] = []


class TakenBack(Struct):
    """A withdrawn message. `files` are the paths of Roost's copies of its attachments."""

    session: Session
    turn: Turn
    text: str
    files: list[str]


class Removed(Struct):
    """`session` is the one that was named, and `saved` the ref that holds its unmerged work."""

    session: Session | None
    sessions: list[Session]
    saved: str | None = None
    notes: list[str] = []


class RunNote(Struct):
    """A run that is listed beside sessions, with a word on it."""

    id: str
    name: str
    note: str


class WorkNote(Struct, kw_only=True):
    """An open work that waits for the owner. `more` counts what else of that kind waits in it."""

    id: str
    title: str
    kind: Literal["signal", "doubt", "review"]
    why: str
    next: str  # the commands that lead on
    since: float
    more: int


class Resumed(Struct):
    """`session` is the one that was named; `sessions` is all that were resumed."""

    session: Session | None
    sessions: list[Session]
    failed: dict[str, str] = {}  # why, by name; a reply to the client is an error if there are any
    skipped: list[str] = []  # lost terminals that would run from their start again
    runs: list[RunNote] = []


class Inspected(Struct):
    session: Session
    cursor: str
    items: list[Item]
    queue: list[QueuedTurn]
    commands: list[str]
    tasks: list[Task] = []


class Waiting(Struct):
    """`sessions` need you, longest wait first, or else finished unseen. `more` were left out."""

    items: list[Item]
    sessions: list[Session]
    runs: list[RunNote] = []  # the interrupted ones
    works: list[WorkNote] = []
    more: int = 0


class Page(Struct):
    events: list[Raw]
    cursor: str


class Shown(Struct):
    """The pieces of each message are joined in `events`; `cursor` stands after the last."""

    session: Session
    turns: list[Turn]
    events: list[Raw]
    cursor: str


class Site(Struct):
    """Where a session would start, and whether the settings would give it a worktree."""

    directory: str
    worktree: bool


class Keeper(Struct):
    """A keeper that is running. `recorded` is false for a *stray*, which no session's record names.

    `session` is the id of the one that it says it is for.
    """

    id: str
    pid: int
    recorded: bool
    session: str | None
    session_name: str | None
    state: str
    command: str


class Keepers(Struct):
    keepers: list[Keeper]


def parse_size(text: str) -> tuple[int, int]:
    """Columns and rows, from such as 120x40."""
    found = re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)
    if not found or not all(2 <= int(number) <= MAX_CELLS for number in found.groups()):
        raise RoostError(
            Code.INVALID_INPUT,
            f"{text!r} is not a terminal's size",
            f"Write COLSxROWS, such as 120x40, with each from 2 to {MAX_CELLS}.",
        )
    return int(found[1]), int(found[2])
