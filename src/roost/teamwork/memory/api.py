"""The operations on memory."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from roost.core.operations import Access, Argument, Operation, Option, R

Lane = Literal["working", "shared"]
Whose = Annotated[str, Argument("S", "session")]
Key = Annotated[str, Argument("KEY")]
Limit = Annotated[int, Meta(ge=1, le=200), Option("At most this many, up to 200.", "N")]
Version = Annotated[int, Meta(ge=1, le=1 << 62)]
Project = Annotated[str | None, Option("This project's, and not here.", "PROJECT", "project")]


class Record(Struct, omit_defaults=True):
    written_by: str
    written_at: float
    shared_by: str | None = None
    shared_at: float | None = None
    reason: str = ""


class Page(Struct, omit_defaults=True):
    """`beneath` is the version of a different shared page that this working one hides."""

    key: str
    title: str
    summary: str
    lane: Lane
    version: int | None = None
    beneath: int | None = None
    body: str | None = None  # only where one page was asked for
    snippet: str | None = None  # only from a search, with «matches» marked
    record: Record | None = None  # only from `explain`, and in a conflict


class One(Struct):
    memory: Page


class Pages(Struct, omit_defaults=True):
    pages: list[Page]
    next: str | None = None
    project: str = ""  # where it looked, if a list is empty


class Use(Struct):
    pages: int
    max_pages: int
    bytes: int
    max_bytes: int
    expires_at: float | None


class Usage(Struct):
    project: str
    lanes: dict[Lane, Use]


class Tally(Struct):
    """Pages, or for an export files."""

    added: int = 0
    replaced: int = 0
    removed: int = 0
    unchanged: int = 0


class _OfSession(Operation[R]):
    access = Access.ANYONE
    launches = True  # since a person may give `.` for the project here

    session: Whose


class Remember(_OfSession[One]):
    """Write a page to the session's own working lane, replacing any there with that key.

    Example: roost memory remember fix db/ports "Tests use port 5433."
    """

    verb = "memory.remember"
    names = ("memory remember",)
    mutates = True

    key: Key
    body: Annotated[str, Argument("BODY", "text")]
    title: Annotated[str, Option("By default its first heading, or the key.", "TEXT")] = ""
    summary: Annotated[str, Option("By default the start of the body.", "TEXT")] = ""


class Get(_OfSession[One]):
    """Read a page: the working one, or else the project's shared one.

    Example: roost memory get fix db/ports
    """

    verb = "memory.get"
    names = ("memory get",)

    key: Key
    shared: Annotated[bool, Option("The shared page, even if a working one hides it.")] = False
    version: Annotated[Version | None, Option("That version of the shared page.", "N")] = None


class List(_OfSession[Pages]):
    """List the working and shared pages by key.

    Wherever memory is only read, S may be a project's name, or `.` for the project here.

    Example: roost memory list fix
    """

    verb = "memory.list"
    names = ("memory list",)

    session: Whose = "."
    cursor: Annotated[str, Option("Go on from the `next` of an earlier list.", "CURSOR")] = ""
    limit: Limit = 50


class Search(_OfSession[Pages]):
    """Find the pages that best match some words, which need not all be there.

    Example: roost memory search fix database port
    """

    verb = "memory.search"
    names = ("memory search",)

    words: Annotated[list[str], Argument("WORDS")]
    limit: Limit = 10


class Explain(_OfSession[Pages]):
    """Show who wrote and who shared each version of a page, when and why.

    Example: roost memory explain fix db/ports
    """

    verb = "memory.explain"
    names = ("memory explain",)

    key: Key


class Share(_OfSession[One]):
    """Move a working page to the project's shared lane, with a reason.

    If someone else has shared a different page under that key, it shows both and changes nothing.

    Example: roost memory share fix db/ports --reason "Everyone runs the tests."
    """

    verb = "memory.share"
    names = ("memory share",)
    mutates = True

    key: Key
    reason: Annotated[str, Option("Why others need it. An agent must say.", "TEXT")] = ""
    replaces: Annotated[Version | None, Option("The shared version to replace.", "VERSION")] = None


class Status(_OfSession[Usage]):
    """Show how full the lanes are, and when the working one expires.

    Example: roost memory status fix
    """

    verb = "memory.status"
    names = ("memory status",)

    session: Whose = "."


class Forget(_OfSession[Tally]):
    """Delete a working page.

    Example: roost memory forget fix db/ports
    """

    verb = "memory.forget"
    names = ("memory forget",)
    mutates = slow = True

    key: Annotated[str | None, Argument("KEY")] = None
    shared: Annotated[bool, Option("The shared page and its versions. Not for agents.")] = False
    all: Annotated[bool, Option("Every page. With --shared, S must be a project.")] = False


class Export(Operation[Tally]):
    """Write a project's shared pages to a directory, as one Markdown file each.

    Example: roost memory export docs/memory
    """

    verb = "memory.export"
    names = ("memory export",)
    launches = slow = True

    directory: Annotated[str, Argument("DIR", "directory")]
    project: Project = None


class Import(Operation[Tally]):
    """Add a Markdown file, or a directory of them, to a project's shared pages.

    Example: roost memory import docs/memory
    """

    verb = "memory.import"
    names = ("memory import",)
    mutates = launches = slow = True

    path: Annotated[str, Argument("PATH", "file")]
    project: Project = None
    replace: Annotated[bool, Option("Replace pages that differ, keeping their versions.")] = False


# What agents get as one tool, by the word that they give as `kind`.
FOR_AGENTS: dict[str, type[Operation[Any]]] = {
    one.verb.removeprefix("memory."): one
    for one in (Remember, Get, List, Search, Explain, Share, Forget, Status)
}
