"""The operations on runs and flows."""

from typing import Annotated, Any, Literal, Self

from msgspec.structs import replace

from roost.core.config import Approvals
from roost.core.operations import Access, Argument, Command, Operation, Option
from roost.runs.api.objects import (
    Absence,
    Board,
    Casting,
    Check,
    Claims,
    Enrolled,
    Flows,
    Launched,
    One,
    OneFlow,
    Page,
    Planted,
    Removed,
    Runs,
    Shown,
    Spoken,
    Stopped,
    Uprooted,
)
from roost.runs.protocol import Profiled
from roost.sessions.api import Awaiting

RunName = Annotated[str, Argument("R", "run")]
FlowName = Annotated[str, Argument("FLOW", "flow")]
Cursor = Annotated[str | None, Option("Start after this cursor.", "CURSOR")]


class Launch(Operation[Launched], kw_only=True):
    """What starting and resuming share."""

    mutates = launches = True
    switches = {"detach": Option("Return once it has started. Its questions wait in the inbox.")}

    agents: Annotated[
        list[str], Option("The agent for a role.", "[ROLE=]AGENT", "agent", ("-a", "--agent"))
    ] = []
    params: Annotated[dict[str, Any], Option("A param.", "K=V", flags=("-p", "--param"))] = {}
    budget: Annotated[
        dict[str, Any], Option("A limit: cost=5, duration=2h or output_tokens=90000.", "K=V")
    ] = {}
    approvals: Annotated[Approvals | None, Option("Which approvals are given without you.")] = None
    profile: Annotated[
        list[Profiled], Option("Profile this too, for `runs trace`.", "flow|programs")
    ] = []
    unattended: bool = False  # the person answers with nothing
    workspace: str | None = None  # these two are a frontend's, which takes no other slot
    slot: str | None = None


class Start(Launch):
    """Run a flow in this directory, and follow it. Ctrl-C leaves it running.

    FLOW is a name from `roost flows list`, or a path. An agent without a ROLE fills those that are
    left. With no terminal, the person answers with nothing.

    Example: roost run review "fix the parser" -a builder=claude -a reviewer=codex
    """

    verb = "run.start"
    names = ("run",)
    slow = True

    flow: FlowName
    task: Annotated[str, Argument("TASK", "text")] = ""
    worktree: Annotated[bool, Option("Work in a git worktree, on a branch of its own.")] = False
    no_worktree: Annotated[bool, Option("Work in this checkout, as a run does by default.")] = False
    base: Annotated[str | None, Option("Start the worktree from this branch or commit.", "REF")] = (
        None
    )
    branch: Annotated[str | None, Option("Name the worktree's branch.", "BRANCH")] = None


class Resume(Launch):
    """Continue a run from its record. No finished step is taken again.

    That is for one that was interrupted or stopped, failed, or ran out of budget. What is not given
    here stays as it was.

    Example: roost runs resume review-1 --budget cost=10
    """

    verb = "run.resume"
    names = ("runs resume",)

    run: RunName
    accept_changes: Annotated[
        bool, Option("Go on from where an edited flow leaves its record.")
    ] = False
    retry: Annotated[bool, Option("Run again any step that may have had its effect.")] = False
    abandon: Annotated[bool, Option("Go on with such a step as having failed.")] = False
    given_as: str = ""  # how a frontend named the run


class ListRuns(Operation[Runs]):
    """List the runs that are not over, and the latest that are.

    Example: roost runs list --all
    """

    verb = "run.list"
    names = ("runs list",)
    access = Access.ANYONE

    all: Annotated[bool, Option("Every run.")] = False


class Show(Operation[Shown]):
    """Show a run: its calls, who handed to whom, and its cost by role.

    Example: roost runs show review-1
    """

    verb = "run.show"
    names = ("runs show",)
    access = Access.ANYONE

    run: RunName


class Watch(Command):
    """Follow a run from its start, until it is over or you press Ctrl-C.

    At a terminal, it asks you the run's questions.

    Example: roost runs watch review-1 --jsonl
    """

    names = ("runs watch",)

    run: RunName
    cursor: Cursor = None
    jsonl: Annotated[bool, Option("Print records and checkpoints as JSON lines.")] = False


class History(Operation[Page]):
    """Read a page of a run's records, waiting this long for one while it is going."""

    verb = "run.history"
    access = Access.ANYONE
    waits = True

    run: str
    cursor: str | None = None
    wait: float = 0

    def waited(self, seconds: float) -> Self:
        return replace(self, wait=max(self.wait - seconds, 0))


class Tail(Operation[Page]):
    """Read a run's latest records. `gap` says that there were earlier ones."""

    verb = "run.tail"
    access = Access.ANYONE

    run: str


class Await(Awaiting[One]):
    """Wait until a run is done. Any other end is an error."""

    verb = "run.wait"

    run: str


class Say(Operation[Spoken]):
    """Say something to a run: to its waiting question, its open turn, or else its next.

    Example: roost runs say review-1 "leave the lexer alone" --to builder
    """

    verb = "run.say"
    names = ("runs say",)
    mutates = True

    run: RunName
    text: Annotated[str, Argument("TEXT", "text")]
    to: Annotated[str, Option("A role, or a conversation such as builder/2.", "ROLE")] = ""


class UseBoard(Operation[Board]):
    """Show a run's board, or set a line of it. An empty VALUE removes the line.

    Example: roost runs board review-1 todo "update the changelog"
    """

    verb = "run.board"
    names = ("runs board",)
    mutates = True

    run: RunName
    key: Annotated[str | None, Argument("KEY")] = None
    value: Annotated[str | None, Argument("VALUE", "text")] = None


class Claim(Operation[Claims]):
    """Be the only one who answers for a person's role, until you release it.

    A claim is in your name, which ROOST_NAME can set. It ends with the run, or the daemon.

    Example: roost runs claim chat-1 human
    """

    verb = "run.claim"
    names = ("runs claim",)

    run: RunName
    role: Annotated[str, Argument("ROLE")]
    take: Annotated[bool, Option("Even from someone who holds it.")] = False


class Release(Operation[Claims]):
    """Give up a role that you have claimed.

    Example: roost runs release chat-1 human
    """

    verb = "run.release"
    names = ("runs release",)

    run: RunName
    role: Annotated[str, Argument("ROLE")]


class Stop(Operation[Stopped]):
    """Interrupt a run's turns, and have its flow unwind. It can be resumed.

    Example: roost runs stop review-1
    """

    verb = "run.stop"
    names = ("runs stop",)
    mutates = True

    run: RunName
    force: Annotated[bool, Option("End its flow and its agents at once.")] = False
    linger: bool = True  # reply only when its processes are gone


class Remove(Operation[Removed]):
    """Forget a run that is over, with those of its sessions that are stopped, and their worktrees.

    It refuses a worktree that has uncommitted, untracked or unmerged work.

    Example: roost runs rm review-1
    """

    verb = "run.remove"
    names = ("runs rm",)
    mutates = launches = slow = True

    run: RunName
    force: Annotated[bool, Option("Even with unmerged work, which is saved to refs.")] = False


class Plant(Operation[Planted]):
    """For a flow: give the conversation that begins at this step a session in a new worktree."""

    verb = "run.plant"
    mutates = launches = slow = True

    step: str
    role: str
    read_only: bool = False
    base: str | None = None


class Enrol(Operation[Enrolled]):
    """For a flow: a conversation's session, which is made if need be, but not launched."""

    verb = "run.enrol"
    mutates = launches = True

    step: str
    conversation: str
    role: str
    read_only: bool = False
    directory: str | None = None


class ShowRole(Operation[Casting]):
    """For a flow: what the sessions of one of its roles run."""

    verb = "run.role"
    launches = True

    role: str


class Uproot(Operation[Uprooted]):
    """For a flow: remove a session's worktree, with all of the run's sessions that work there."""

    verb = "run.uproot"
    mutates = launches = slow = True

    session: str
    force: bool = False


class FindCheck(Operation[Check]):
    """For a flow: its project's check, which is empty if there is none. Refuses if untrusted."""

    verb = "run.check"


class SetAway(Operation[Absence]):
    """Say that you are away or back, or see which.

    While you are away, the questions of flows and of their agents are answered with nothing.
    Approvals still wait.

    Example: roost away on
    """

    verb = "away"
    names = ("away",)
    mutates = True

    state: Annotated[Literal["on", "off"] | None, Argument("on|off")] = None


class ListFlows(Operation[Flows]):
    """List the project's flows, yours and the built-in ones. Runs none of them.

    Example: roost flows list
    """

    verb = "flow.list"
    names = ("flows list",)
    access = Access.ANYONE
    launches = True

    workspace: str | None = None  # whose project's, if not the client's directory's


class ShowFlow(Operation[OneFlow]):
    """Show what a flow does, with its roles and params.

    Example: roost flows show review
    """

    verb = "flow.show"
    names = ("flows show",)
    access = Access.ANYONE
    launches = True

    flow: FlowName
    workspace: str | None = None


class NewFlow(Operation[OneFlow]):
    """Write a flow to start from, in the project's .roost/flows.

    Example: roost flows new triage --from review
    """

    verb = "flow.new"
    names = ("flows new",)
    mutates = launches = True

    name: Annotated[str, Argument("NAME")]
    source: Annotated[str | None, Option("Copy this flow.", "FLOW", "flow", ("--from",))] = None
    user: Annotated[bool, Option("Put it with your settings, for every project.")] = False
