"""Searching, inspecting, exporting and pruning what sessions have said and done."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from roost.core.operations import Access, Argument, Command, Operation, Option
from roost.projects.api import Change
from roost.sessions.api import S, TurnStatus

Role = Literal["user", "agent", "tool"]
Format = Literal["markdown", "json", "trajectory"]

MAX_HITS = 1000


class Hit(Struct):
    """`who` is the sender, the agent or the tool. `matches` are ranges of `snippet`."""

    session: str
    session_name: str
    turn: int | None
    seq: int
    at: float
    role: Role
    who: str
    snippet: str
    matches: list[tuple[int, int]]
    open: str  # the command that shows it


class Found(Struct):
    hits: list[Hit]
    more: bool  # whether the limit left older ones out


class Search(Operation[Found]):
    """Find words in every session's transcript, the newest first.

    It looks in what people said, what agents wrote, and the commands and paths of their tools. A
    message must have all the WORDS. Words in quotes must stand together.

    Example: roost search "connection refused" db.py
    """

    verb = "search"
    names = ("search",)
    access = Access.ANYONE

    words: Annotated[list[str], Meta(min_length=1), Argument("WORDS")]
    session: Annotated[str | None, Option("Only in this session.", "S", "session")] = None
    project: Annotated[str | None, Option("Only in this project.", "PROJECT", "project")] = None
    role: Annotated[
        Role | None, Option("Only what people said, agents wrote, or tools were given.")
    ] = None
    limit: Annotated[
        int, Meta(ge=1, le=MAX_HITS), Option("At most this many; 20 by default.", "N")
    ] = 20
    unfinished: bool = False  # whether the last word is still being typed, and so may go on


class Ran(Struct):
    """`failed` takes in one that was denied. It is `None` while there is no result."""

    command: str
    failed: bool | None = None
    subagent: str | None = None


class TurnRecord(Struct, kw_only=True):
    """`duration` is in seconds, up to now for a turn that is running.

    `files` come from `git`, and are then all that changed in the checkout during the turn, or from
    the agent's edit `tools`.
    """

    id: str
    number: int
    status: TurnStatus
    error: str
    prompt: str = ""
    started_at: float = 0
    ended_at: float | None = None
    duration: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    files: list[Change] = []
    files_from: Literal["git", "tools"] = "tools"
    undone: bool = False
    commands: list[Ran] = []


class TurnRecords(Struct):
    session: str
    session_name: str
    turns: list[TurnRecord]


class ListTurns(Operation[TurnRecords]):
    """List a session's turns: time, cost, files changed and commands run.

    Example: roost session turns fix --turn 2
    """

    verb = "session.turns"
    names = ("session turns",)
    access = Access.ANYONE

    session: S
    turn: Annotated[int | None, Option("Only the turn with this number, in full.", "N")] = None


class Export(Command):
    """Write out a session's transcript, with credentials redacted.

    The format `trajectory` is Letta's trajectory v1. Reads the store, and starts no daemon.

    Example: roost session export fix --format json --out fix.json
    """

    names = ("session export",)

    session: S
    format: Annotated[
        Format | None, Option("JSON for a FILE that ends in .json; else Markdown.")
    ] = None
    out: Annotated[
        str | None,
        Option("Write to this file instead of stdout.", "FILE", "output", ("-o", "--out")),
    ] = None
    force: Annotated[bool, Option("Replace the file if it exists.")] = False


class Old(Struct):
    """A session that is old enough to prune. `bytes` is the size of its events."""

    id: str
    name: str
    updated_at: float
    bytes: int = 0
    why: str = ""  # it is kept


class Pruned(Struct):
    """The sizes are the store's, in bytes."""

    removed: list[Old]
    kept: list[Old]
    dry_run: bool
    size_before: int
    size_after: int


class Prune(Operation[Pruned]):
    """Remove stopped sessions that have not been used for a time, and give their space back.

    Roost deletes no transcript by itself. This keeps sessions that are live, parked or lost, have
    messages queued or a worktree, or belong to a run that can be resumed.

    Example: roost prune --older-than 30d --dry-run
    """

    verb = "session.prune"
    names = ("prune",)
    mutates = waits = True

    older_than: Annotated[str | None, Option("Unused for this long, such as 30d.", "AGE")] = None
    archived: Annotated[bool, Option("Only archived sessions.")] = False
    dry_run: Annotated[bool, Option("List what would go, and remove nothing.")] = False
