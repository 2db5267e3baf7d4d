"""The operations on sessions."""

from typing import Annotated, Self

import msgspec
from msgspec.structs import replace

from roost.agents.api import Json, Mode
from roost.core.config import Approvals, PeerPolicy
from roost.core.operations import Access, Argument, Operation, Option, R
from roost.sessions.api.objects import (
    Inspected,
    Keepers,
    Many,
    One,
    Page,
    Removed,
    Resumed,
    Sent,
    Shown,
    Site,
    TakenBack,
    Waited,
    Waiting,
)

S = Annotated[str, Argument("S", "session")]
Name = Annotated[str | None, Option("Name the session.", "NAME")]
Schema = Annotated[
    Json | None, Option("Answer in JSON that fits this JSON Schema.", "FILE|JSON", "json")
]
Cursor = Annotated[str | None, Option("Start after this cursor.", "CURSOR")]
AcceptChange = Annotated[
    bool, Option("Even though the agent's settings have changed since it was last launched.")
]
Model = Annotated[str | None, Option("The model, in the agent's own words.", "MODEL")]
Effort = Annotated[str | None, Option("How hard the model thinks.", "EFFORT")]
Fast = Annotated[
    bool | None, Option("Quicker output at a higher price.", flags=("--fast/--no-fast",))
]
Files = Annotated[
    list[str], Option("Attach an image or a text file; up to 8.", "FILE", "file", ("--file",))
]
WAIT = {"wait": Option("Wait for the turn, and print its answer.")}


class Branching(Operation[R], kw_only=True):
    """What can start in a worktree."""

    mutates = launches = slow = True

    worktree: Annotated[
        bool, Option("Work in a git worktree, on a branch of its own.", flags=("-w", "--worktree"))
    ] = False
    no_worktree: Annotated[bool, Option("Make none, whatever the settings say.")] = False
    base: Annotated[str | None, Option("Start the worktree from this branch or commit.", "REF")] = (
        None
    )
    branch: Annotated[str | None, Option("Name the worktree's branch.", "BRANCH")] = None


class New(Branching[Sent]):
    """Start a session, and give it TEXT as its first message.

    The agent runs in this directory, with this shell's environment, and goes on when the terminal
    closes. A TEXT of `-` is read from stdin. A COMMAND after `--` runs on a terminal of its own.

    Example: roost new -a claude --name fix "fix the failing test"
    """

    verb = "session.new"
    names = ("new", "session new")
    access = Access.ANYONE
    switches = WAIT

    text: Annotated[str | None, Argument("TEXT", "text")] = None
    agent: Annotated[
        str | None,
        Option(
            "NAME[@ACCOUNT][/MODEL[:EFFORT]], or a preset.", "AGENT", "agent", ("-a", "--agent")
        ),
    ] = None
    name: Name = None
    cwd: Annotated[str | None, Option("Work in this directory.", "DIR", "directory")] = None
    project: Annotated[str | None, Option("Work in this project.", "PROJECT", "project")] = None
    model: Model = None
    effort: Effort = None
    fast: Fast = None
    read_only: Annotated[bool, Option("Let the agent read, and change nothing.")] = False
    plan: Annotated[bool, Option("Begin in the agent's plan mode.")] = False
    approvals: Annotated[Approvals | None, Option("Which approvals are given without you.")] = None
    peers: Annotated[PeerPolicy | None, Option("Whether agents may read or message it.")] = None
    deadline: Annotated[
        str | None, Option("Deny an item that has waited this long.", "DURATION")
    ] = None
    cap: Annotated[
        str | float | None, Option("Pause it when it has spent this much.", "DOLLARS|off")
    ] = None
    schema: Schema = None
    files: Files = []
    arguments: Annotated[
        list[str], Option("Pass an argument on to the agent's program.", "ARG", flags=("--arg",))
    ] = []
    terminal: Annotated[bool, Option("Run the agent's own TUI, to attach to.")] = False
    size: Annotated[str | None, Option("The terminal's size; 120x40 by default.", "COLSxROWS")] = (
        None
    )
    command: Annotated[list[str], Argument("COMMAND", "command")] = []


class Survey(Operation[Site]):
    """Say what `new` would do with this directory, or with none."""

    verb = "session.survey"
    launches = True

    cwd: str | None = None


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
    files: Files = []


class List(Operation[Many]):
    """List sessions, with those that need you first.

    Example: roost ls --all
    """

    verb = "session.list"
    names = ("ls", "session list")
    access = Access.ANYONE

    all: Annotated[bool, Option("Include stopped sessions.")] = False
    archived: Annotated[bool, Option("List the archived ones instead.")] = False
    project: Annotated[str | None, Option("Only those of this project.", "PROJECT", "project")] = (
        None
    )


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

    def waited(self, seconds: float) -> Self:
        return replace(self, wait=max(self.wait - seconds, 0))


class Awaiting(Operation[R], kw_only=True):
    """A wait. It ends with INTERACTION_REQUIRED when an item arrives, unless told otherwise."""

    access = Access.ANYONE
    waits = True

    timeout: Annotated[float | None, Option("Give up after this long.", "DURATION", "duration")] = (
        None
    )
    past_items: bool = False  # go on waiting while items wait for someone else
    seen: list[str] = []  # the same, for these items only, or the screens of these sessions

    def waited(self, seconds: float) -> Self:
        return replace(self, timeout=self.timeout and max(self.timeout - seconds, 0))


class Wait(Awaiting[Waited]):
    """Wait until sessions have no turn or subagent left.

    When an item arrives, this asks you at the terminal; with no terminal it exits 6. It exits 1
    when a last turn failed, or its agent was lost. For a plain program that has been sent nothing,
    it waits for the exit.

    Example: roost wait fix docs --timeout 30m
    """

    verb = "session.wait"
    names = ("wait", "session wait")

    sessions: Annotated[list[str], msgspec.Meta(min_length=1), Argument("S", "session")]
    any: Annotated[bool, Option("Return with the first that is done.")] = False
    pattern: Annotated[
        str | None, Option("Wait instead until this is on a terminal's screen.", "REGEX")
    ] = None


class AwaitTurn(Awaiting[Sent]):
    """Wait for one turn, and for any subagents that it leaves. Errors are those of `Wait`."""

    verb = "turn.wait"

    turn: str


class ListInbox(Operation[Waiting]):
    """Show the items, sessions, runs and works that wait for you.

    Example: roost inbox -i
    """

    verb = "inbox.list"
    names = ("inbox",)
    access = Access.ANYONE
    switches = {"interactive": Option("Answer each by a key.", flags=("-i", "--interactive"))}

    all: Annotated[bool, Option("Include recent answers, and who gave them.")] = False


class Interrupt(Operation[One]):
    """End the running turn. The session stays, and goes on with its queue.

    A turn that a usage limit cut off is then not continued.

    Example: roost interrupt fix --all
    """

    verb = "session.interrupt"
    names = ("interrupt", "session interrupt")
    access = Access.ANYONE
    mutates = True

    session: S
    all: Annotated[bool, Option("Drop the queued messages too.")] = False


class Withdraw(Operation[TakenBack]):
    """Take a message out of the queue, and print it.

    TURN is its id, or the start of that, from `roost session inspect`. Without one it is the
    newest. A message that has gone to the agent cannot be withdrawn.

    Example: roost session withdraw fix
    """

    verb = "session.withdraw"
    names = ("session withdraw",)
    access = Access.ANYONE
    mutates = True

    session: S
    turn: Annotated[str | None, Argument("TURN")] = None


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

    One that is paused at a usage limit tries again now.

    Example: roost resume --all
    """

    verb = "session.resume"
    names = ("resume", "session resume")
    mutates = launches = True

    session: Annotated[str | None, Argument("S", "session")] = None
    all: Annotated[bool, Option("Every lost session and interrupted run, as after a reboot.")] = (
        False
    )
    accept_profile_change: AcceptChange = False


class Recover(Operation[One]):
    """Decide about a message in doubt. Its agent may or may not have taken it.

    Example: roost session recover fix --resend
    """

    verb = "session.recover"
    names = ("session recover",)
    mutates = launches = True

    session: S
    resend: Annotated[bool, Option("Send it again, resuming the session if need be.")] = False
    abandon: Annotated[bool, Option("Go on without it.")] = False


class Fork(Branching[Sent]):
    """Start a new session from a copy of a conversation.

    With --worktree it gets a copy of the files too, uncommitted ones included,
    so it takes no --base.

    Example: roost fork fix --name fix-another-way
    """

    verb = "session.fork"
    names = ("fork", "session fork")
    access = Access.ANYONE

    session: S
    name: Name = None


class Remove(Operation[Removed]):
    """Stop a session and forget it, with its worktree. The agent's own transcript stays.

    It refuses a worktree that has uncommitted, untracked or unmerged work.

    Example: roost rm fix
    """

    verb = "session.remove"
    names = ("rm", "session rm")
    access = Access.ANYONE
    mutates = launches = slow = True

    session: Annotated[str | None, Argument("S", "session")] = None
    merged: Annotated[bool, Option("Every idle session whose worktree has landed.")] = False
    force: Annotated[
        bool,
        Option(
            "Even when it is busy, or has unmerged work, which is saved to a ref.",
            flags=("-f", "--force"),
        ),
    ] = False
    accept_leftovers: Annotated[
        bool, Option("Even when processes that may be its own are still running.")
    ] = False


class SetMode(Operation[One]):
    """Move a conversation between its TUI and structured mode.

    For Claude and Codex. It keeps its id, history and queue. One process runs at a time.

    Example: roost session mode fix terminal
    """

    verb = "session.mode"
    names = ("session mode",)
    mutates = launches = True

    session: S
    mode: Annotated[Mode, Argument("terminal|structured")]
    force: Annotated[bool, Option("Even when that ends work under way, or loses a draft.")] = False
    accept_profile_change: AcceptChange = False


class Inventory(Operation[Keepers]):
    """List the running keepers, also those that have no record.

    Example: roost session inventory
    """

    verb = "session.inventory"
    names = ("session inventory",)


class Sweep(Operation[Keepers]):
    """End a keeper that has no record, and all that it holds.

    Example: roost session sweep 5f1c09e2a7b3d486
    """

    verb = "session.sweep"
    names = ("session sweep",)
    mutates = True

    keeper: Annotated[str, Argument("KEEPER")]
