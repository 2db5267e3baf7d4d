"""The operations that review and land a session's changes."""

from typing import Annotated

from msgspec import Struct

from roost.core.operations import Access, Argument, Done, Operation, Option
from roost.projects.api import Change, Outcome
from roost.sessions.api import S, Sent, Session

Into = Annotated[str | None, Option("The branch to land in, instead of its base.", "BRANCH")]
Branch = Annotated[
    str | None, Option("Use this branch, which its worktree has been switched to.", "BRANCH")
]
Message = Annotated[str | None, Option("The commit's message.", "MSG", "text", ("-m", "--message"))]
Resolve = Annotated[bool, Option("Hand a conflict to the agent.")]

CUT_SHORT = (
    "The longest changes are left out. --stat lists every file, a PATH shows one, "
    "and --patch prints them all."
)


class Diffed(Struct, kw_only=True):
    """`old` and `new` are git trees in the repository at `path`."""

    session: Session
    path: str
    old: str
    new: str
    turn: int | None
    paths: list[str]
    files: list[Change]
    patch: str
    notes: list[str]


class Located(Struct):
    path: str


class Worked(Outcome, kw_only=True):
    """`handed` says that the session has an agent, which has been told of any `conflicts`."""

    session: Session
    handed: bool = False


class Said(Struct):
    text: str
    place: str


class Diff(Operation[Diffed]):
    """Show all that a session has changed, committed or not, with its untracked files.

    In a worktree that is measured from its base, and elsewhere from before its first turn.

    Example: roost diff fix --turn 2 src/
    """

    verb = "session.diff"
    names = ("diff", "session diff")
    access = Access.ANYONE
    launches = waits = True
    switches = {"patch": Option("Print the exact patch, binary files included, for `git apply`.")}

    session: S
    paths: Annotated[list[str], Argument("PATH")] = []
    turn: Annotated[int | None, Option("Show only what changed in this turn.", "N")] = None
    stat: Annotated[bool, Option("Only list the files.")] = False


class Locate(Operation[Located]):
    """Print the directory that a session works in.

    Example: cd "$(roost path fix)"
    """

    verb = "session.path"
    names = ("path", "session path")
    access = Access.ANYONE

    session: S


class Working(Operation[Worked]):
    """What is done by a job. It refuses a busy session."""

    mutates = launches = slow = True

    session: S


class Undo(Working):
    """Take the last turn's changes back out of the files. Undoing it again puts them back.

    Later edits stay, and so do files that somebody else changed during the turn.

    Example: roost undo fix
    """

    verb = "session.undo"
    names = ("undo", "session undo")

    turn: Annotated[int | None, Option("Undo this turn instead of the last.", "N")] = None
    all: Annotated[bool, Option("Every file that changed in the turn, whoever changed it.")] = False


class Merge(Working):
    """Commit a worktree's pending work, run the project's check, and merge it into its base.

    With a conflict, a failed check or uncommitted changes in your own checkout, that is untouched.

    Example: roost merge fix --squash -m "Fix the parser" --rm
    """

    verb = "session.merge"
    names = ("merge", "session merge")

    into: Into = None
    message: Message = None
    squash: Annotated[bool, Option("Land it as one commit.")] = False
    no_check: Annotated[bool, Option("Leave out the project's check.")] = False
    remove: Annotated[bool, Option("Then remove the session.", flags=("--rm",))] = False
    resolve: Resolve = False
    branch: Branch = None
    tell: bool = True  # without it, `resolve` leaves it to the caller to tell the agent


class Rebase(Working):
    """Commit a worktree's pending work, and catch up with its base.

    Example: roost rebase fix --resolve
    """

    verb = "session.rebase"
    names = ("rebase", "session rebase")

    into: Annotated[
        str | None, Option("Make this its base.", "BRANCH", flags=("--onto", "--into"))
    ] = None
    message: Message = None
    resolve: Resolve = False
    branch: Branch = None


class Propose(Working):
    """Commit a worktree's pending work, push its branch, and open a pull request with `gh`.

    The title is its first message, and the body its last answer. An open one is only pushed to.

    Example: roost pr fix --draft
    """

    verb = "session.pr"
    names = ("pr", "session pr")

    into: Into = None
    message: Message = None
    title: Annotated[str | None, Option("The pull request's title.", "TEXT")] = None
    body: Annotated[str | None, Option("Its description.", "TEXT", "text")] = None
    draft: Annotated[bool, Option("Open it as a draft.")] = False
    branch: Branch = None


class Progress(Operation[Said]):
    """What the job of the request with this key has said since `place`."""

    verb = "job.progress"

    key: str
    place: str = ""


class Spot(Struct, frozen=True):
    """A line of a diff. Its `quote`, and its neighbours, find it again when it has moved."""

    path: str
    line: int
    removed: bool  # then `line` counts in the old file
    quote: str
    above: str = ""
    below: str = ""


class Comment(Struct, frozen=True):
    id: str
    spot: Spot
    text: str


class Comments(Struct):
    comments: list[Comment]


class ListComments(Operation[Comments]):
    """The comments on a session's changes that wait to be sent."""

    verb = "comment.list"

    session: S


class SetComment(Operation[Done]):
    """Draft a comment on a line, in place of the one that it `replaces`. No text only deletes."""

    verb = "comment.set"
    mutates = True

    session: S
    spot: Spot
    text: str = ""
    replaces: str = ""


class SendComments(Operation[Sent]):
    """Send `text` and `remark` as one message, and forget the `comments` that it was made from.

    It refuses if one of them has been sent, changed or deleted meanwhile.
    """

    verb = "comment.send"
    mutates = True

    session: S
    comments: list[str]
    text: str
    remark: str = ""
