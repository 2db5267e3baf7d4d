"""The operations that change what a session is called, and what it runs with."""

from typing import Annotated

from msgspec import Struct

from roost.core.operations import Access, Argument, Operation, Option
from roost.sessions.api.objects import One, Session
from roost.sessions.api.operations import Effort, Fast, Model, S

MAX_NOTE = 10_000  # characters; a note is read with its session, at every step

Force = Annotated[bool, Option("Even when that ends background work, such as a dev server.")]


class Noted(Struct):
    session: Session
    note: str


class Changed(One):
    """While `pending`, a turn is still running with what the session had before."""

    pending: bool = False


class Rename(Operation[One]):
    """Give a session another name. Its id stays.

    Example: roost session rename fix parser
    """

    verb = "session.rename"
    names = ("session rename",)
    access = Access.ANYONE
    mutates = True

    session: S
    name: Annotated[str, Argument("NAME")]


class Note(Operation[Noted]):
    """Print a session's note, or replace it with TEXT. The agent is not told of it.

    Example: roost session note fix "waiting for the API review"
    """

    verb = "session.note"
    names = ("session note",)
    access = Access.ANYONE
    mutates = True

    session: S
    text: Annotated[str | None, Argument("TEXT", "text")] = None
    clear: Annotated[bool, Option("Delete the note.")] = False


class Archive(Operation[One]):
    """Stop a session and put it out of sight. `ls --archived` and `search` still find it.

    Example: roost session archive fix
    """

    verb = "session.archive"
    names = ("session archive",)
    access = Access.ANYONE
    mutates = True

    session: S


class Unarchive(Operation[One]):
    """Make an archived session a stopped one again.

    Example: roost session unarchive fix
    """

    verb = "session.unarchive"
    names = ("session unarchive",)
    access = Access.ANYONE
    mutates = True

    session: S


class Set(Operation[Changed]):
    """Change a session's model, effort, fast mode or project, from its next turn on.

    The conversation goes on in a new process. An empty MODEL or EFFORT leaves it to the agent.

    Example: roost session set fix --model opus --effort high
    """

    verb = "session.set"
    names = ("session set",)
    access = Access.ANYONE
    mutates = launches = True

    session: S
    model: Model = None
    effort: Effort = None
    fast: Fast = None
    project: Annotated[str | None, Option("Move to this project.", "PROJECT", "project")] = None
    cwd: Annotated[str | None, Option("Move to this directory.", "DIR", "directory")] = None
    force: Force = False


class Switch(Operation[Changed]):
    """Hand a session to another agent or account, between turns.

    It keeps its id, name, history and queue. With its first message, the new agent gets a summary
    of the conversation; under another account, the same agent has all of it. AGENT is
    NAME[@ACCOUNT][/MODEL[:EFFORT]], or a preset. The account stays unless one is named.

    Example: roost session switch fix codex
    """

    verb = "session.switch"
    names = ("session switch",)
    mutates = launches = True

    session: S
    agent: Annotated[str, Argument("AGENT", "agent")]
    force: Force = False
