"""Sessions and turns as users see them, and the operations on them."""

from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from roost.agents import api as agent
from roost.agents.api import Json
from roost.core.config import Approvals
from roost.core.events import Event
from roost.core.operations import Access, Argument, Operation, Option, R
from roost.inbox.api import Answered, Asked, Item, Withdrawn

State = Literal[
    "idle",
    "working",
    "needs_approval",
    "needs_answer",
    "needs_action",
    "done",
    "aborted",
    "unknown",
]
RuntimeState = Literal["live", "reconnecting", "ended", "lost", "incompatible"]
TurnStatus = Literal["queued", "running", "done", "interrupted", "failed"]
Delivery = Literal["waiting", "sent", "taken", "unknown", "dropped"]

NEEDS_YOU = ("needs_approval", "needs_answer", "needs_action")
IN_DOUBT = "the agent may or may not have taken a message before it ended"


class Turn(Struct, kw_only=True):
    """`text` is the final answer, and `output` that answer parsed, when a schema was given."""

    id: str
    number: int | None
    status: TurnStatus
    delivery: Delivery
    text: str = ""
    output: Any = None
    error: str = ""


class Runtime(Struct):
    state: RuntimeState
    reason: str
    generation: int
    keeper_pid: int | None = None
    agent_pid: int | None = None


class Usage(Struct):
    """Totals for a session. What its agent does not report is `None`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    context_used: int | None = None
    context_window: int | None = None


class Session(Struct, kw_only=True):
    id: str
    name: str
    agent: str
    cwd: str
    project: str | None = None
    branch: str | None = None
    mode: Literal["structured", "terminal"] = "structured"
    state: State
    reason: str
    last_turn: Turn | None
    runtime: Runtime
    usage: Usage
    queued: int
    subagents: list[str]
    model: str | None
    effort: str | None
    approvals: Approvals
    read_only: bool
    conversation: str | None
    parent: str | None
    created_at: float
    updated_at: float


class Queued(Event, tag="queued"):
    """A message has to wait for its turn. Its whole text comes with the `user` event."""

    preview: str
    by: str


class TurnStarted(Event, tag="turn_started"):
    number: int


class User(Event, tag="user"):
    """The agent took a message."""

    text: str
    by: str
    steered: bool = False


class TurnEnded(Event, tag="turn_ended"):
    status: TurnStatus
    error: str = ""


class RuntimeChanged(Event, tag="runtime"):
    state: RuntimeState
    reason: str
    generation: int


_EVENTS = msgspec.json.Decoder(
    Queued | TurnStarted | User | TurnEnded | RuntimeChanged | Asked | Answered | Withdrawn
    | agent.Text | agent.Reasoning | agent.ToolCall | agent.ToolResult | agent.Subagent
    | agent.Plan | agent.Spent | agent.Compacted | agent.Notice | agent.Unread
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


class Sent(Struct):
    """Following the session from `cursor` shows all that comes of the message."""

    session: Session
    turn: Turn | None
    cursor: str | None = None


class Resumed(Struct):
    """`session` is the one that was named; `sessions` is all that were resumed."""

    session: Session | None
    sessions: list[Session]
    failed: dict[str, str] = {}  # why, by name; a reply to the client is an error if there are any


class Inspected(Struct):
    session: Session
    cursor: str
    items: list[Item]
    queue: list[Turn]
    commands: list[str]


class Waiting(Struct):
    items: list[Item]
    sessions: list[Session]


class Page(Struct):
    events: list[Raw]
    cursor: str


class Shown(Struct):
    """The pieces of each message are joined in `events`; `cursor` stands after the last."""

    session: Session
    turns: list[Turn]
    events: list[Raw]
    cursor: str


S = Annotated[str, Argument("S", "session")]
Name = Annotated[str | None, Option("Name the session.", "NAME")]
Schema = Annotated[
    Json | None, Option("Answer in JSON that fits this JSON Schema.", "FILE|JSON", "json")
]
Cursor = Annotated[str | None, Option("Start after this cursor.", "CURSOR")]
WAIT = {"wait": Option("Wait for the turn, and print its answer.")}


class New(Operation[Sent]):
    """Start a session, and give it TEXT as its first message.

    The agent runs in this directory, with this shell's environment, and goes on when the terminal
    closes. A TEXT of `-` is read from stdin.

    Example: roost new -a claude --name fix "fix the failing test"
    """

    verb = "session.new"
    names = ("new", "session new")
    access = Access.ANYONE
    mutates = launches = True
    switches = WAIT

    text: Annotated[str | None, Argument("TEXT", "text")] = None
    agent: Annotated[
        str | None,
        Option("The agent, as NAME[/MODEL[:EFFORT]].", "AGENT", "agent", ("-a", "--agent")),
    ] = None
    name: Name = None
    cwd: Annotated[str | None, Option("Work in this directory.", "DIR", "directory")] = None
    model: Annotated[str | None, Option("The model, in the agent's own words.", "MODEL")] = None
    effort: Annotated[str | None, Option("How hard the model thinks.", "EFFORT")] = None
    read_only: Annotated[bool, Option("Let the agent read, and change nothing.")] = False
    plan: Annotated[bool, Option("Begin in the agent's plan mode.")] = False
    approvals: Annotated[
        Approvals | None, Option("Whether approvals wait for you, or are all allowed.")
    ] = None
    schema: Schema = None
    arguments: Annotated[
        list[str], Option("Pass an argument on to the agent's program.", "ARG", flags=("--arg",))
    ] = []


class Send(Operation[Sent]):
    """Send a message. While the agent is busy, it waits in the session's queue.

    Example: roost send fix "now run the whole suite" --wait
    """

    verb = "session.send"
    names = ("send", "session send")
    access = Access.ANYONE
    mutates = True
    switches = WAIT

    session: S
    text: Annotated[str, Argument("TEXT", "text")]
    steer: Annotated[bool, Option("Put it into the running turn instead of the queue.")] = False
    schema: Schema = None


class List(Operation[Many]):
    """List sessions, with those that need you first.

    Example: roost ls --all
    """

    verb = "session.list"
    names = ("ls", "session list")
    access = Access.ANYONE

    all: Annotated[bool, Option("Include stopped sessions.")] = False


class Inspect(Operation[Inspected]):
    """Show all that is known of a session. The cursor is of that same instant.

    Example: roost session inspect fix --json
    """

    verb = "session.inspect"
    names = ("session inspect",)
    access = Access.ANYONE

    session: S


class Show(Operation[Shown]):
    """Show what an agent said and did, in its last turn by default.

    Example: roost show fix --turn 2
    """

    verb = "session.show"
    names = ("show", "session show")
    access = Access.ANYONE

    session: S
    turn: Annotated[int | None, Option("Show the turn with this number.", "N")] = None
    all: Annotated[bool, Option("Show every turn.")] = False


class Events(Operation[Page]):
    """Read a page of a session's events. An empty page ends the list.

    Example: roost session events fix --cursor 3f9c01ab52de:40 --wait 30s --json
    """

    verb = "session.events"
    names = ("session events",)
    access = Access.ANYONE
    waits = True

    session: S
    cursor: Cursor = None
    limit: Annotated[int, msgspec.Meta(ge=1), Option("At most this many.", "N")] = 1000
    wait: Annotated[
        float, Option("Wait this long for an event, when there is none.", "DURATION", "duration")
    ] = 0

    def after(self, seconds: float) -> Self:
        return replace(self, wait=max(self.wait - seconds, 0))


class Awaiting(Operation[R], kw_only=True):
    """A wait. It ends with INTERACTION_REQUIRED when an item arrives, unless told otherwise."""

    access = Access.ANYONE
    waits = True

    timeout: Annotated[float | None, Option("Give up after this long.", "DURATION", "duration")] = (
        None
    )
    past_items: bool = False  # go on waiting while items wait for someone else
    seen: list[str] = []  # the same, for these items only

    def after(self, seconds: float) -> Self:
        return replace(self, timeout=self.timeout and max(self.timeout - seconds, 0))


class Wait(Awaiting[Many]):
    """Wait until sessions have no turn or subagent left.

    When an item arrives, this asks you at the terminal; with no terminal it exits 6. It exits 1
    when a last turn failed, or its agent was lost.

    Example: roost wait fix docs --timeout 30m
    """

    verb = "session.wait"
    names = ("wait", "session wait")

    sessions: Annotated[list[str], msgspec.Meta(min_length=1), Argument("S", "session")]
    any: Annotated[bool, Option("Return with the first that is done.")] = False


class AwaitTurn(Awaiting[Sent]):
    """Wait for one turn, and for any subagents that it leaves. Errors are those of `Wait`."""

    verb = "turn.wait"

    turn: str


class ListInbox(Operation[Waiting]):
    """Show the items and sessions that wait for you.

    Example: roost inbox -i
    """

    verb = "inbox.list"
    names = ("inbox",)
    access = Access.ANYONE
    switches = {"interactive": Option("Answer each by a key.", flags=("-i", "--interactive"))}

    all: Annotated[bool, Option("Include recent answers, and who gave them.")] = False


class Interrupt(Operation[One]):
    """End the running turn. The session stays, and goes on with its queue.

    Example: roost interrupt fix --all
    """

    verb = "session.interrupt"
    names = ("interrupt", "session interrupt")
    access = Access.ANYONE
    mutates = True

    session: S
    all: Annotated[bool, Option("Drop the queued messages too.")] = False


class Stop(Operation[One]):
    """End a session's agent and all that it started. The conversation can be resumed.

    Example: roost stop fix
    """

    verb = "session.stop"
    names = ("stop", "session stop")
    access = Access.ANYONE
    mutates = True

    session: S


class Resume(Operation[Resumed]):
    """Continue a stopped or lost session. It keeps its history and its queue.

    Example: roost resume --all
    """

    verb = "session.resume"
    names = ("resume", "session resume")
    mutates = launches = True

    session: Annotated[str | None, Argument("S", "session")] = None
    all: Annotated[bool, Option("Resume every lost session, as after a reboot.")] = False


class Recover(Operation[One]):
    """Decide about a message in doubt. Its agent died, and may or may not have taken it.

    Example: roost session recover fix --resend
    """

    verb = "session.recover"
    names = ("session recover",)
    mutates = launches = True

    session: S
    resend: Annotated[bool, Option("Send it again, resuming the session if need be.")] = False
    abandon: Annotated[bool, Option("Go on without it.")] = False


class Fork(Operation[One]):
    """Start a new session from a copy of a conversation.

    Example: roost fork fix --name fix-another-way
    """

    verb = "session.fork"
    names = ("fork", "session fork")
    access = Access.ANYONE
    mutates = launches = True

    session: S
    name: Name = None


class Remove(Operation[One]):
    """Stop a session and forget it. Your files and the agent's own transcript stay.

    Example: roost rm fix
    """

    verb = "session.remove"
    names = ("rm", "session rm")
    access = Access.ANYONE
    mutates = True

    session: S
    force: Annotated[bool, Option("Even when it is working, or has messages queued.")] = False


class Attach(Operation[Inspected]):
    """Chat with a session.

    See it work, send messages and answer its items. Ctrl-D leaves, and the session goes on.

    Example: roost attach fix
    """

    verb = "session.attach"
    names = ("attach", "session attach")

    session: S
