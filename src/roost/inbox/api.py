"""Items, and the ways to answer them."""

from typing import Annotated, Literal

from msgspec import Struct

from roost.agents.api import Answer, Request, Value
from roost.core.events import Event
from roost.core.operations import Access, Argument, Done, Operation, Option

ItemState = Literal["pending", "answered", "withdrawn"]


class Item(Request, kw_only=True):
    """A request with its place in the inbox. `options` are the words that answer it."""

    id: str
    session: str
    session_name: str
    run: str | None = None
    turn: str | None
    options: list[str]
    state: ItemState
    asked_at: float
    closed_at: float | None = None
    answer: Answer | None = None
    by: str | None = None
    deadline: float | None = None  # when it will be denied
    why: str = ""  # a policy's reason for its answer, or for giving none


class Asked(Event, tag="asked"):
    item: str
    request: Request


class Answered(Event, tag="answered"):
    item: str
    answer: Answer
    by: str
    why: str = ""


class Withdrawn(Event, tag="withdrawn"):
    item: str
    why: str


class Items(Struct):
    items: list[Item]


class Approve(Operation[Items]):
    """Allow what an agent asked to do.

    An ITEM is its id from `roost inbox`, or a session or run that has just one. A session that
    ended its turn by asking for plain consent is sent a yes.

    Example: roost approve fix --always
    """

    verb = "item.approve"
    names = ("approve",)
    mutates = launches = True

    items: Annotated[list[str], Argument("ITEM", "item")]
    always: Annotated[bool, Option("Allow the like of it for the rest of the session.")] = False
    turn: str | None = None  # only as a reply in prose to this turn, and never to an item


class Deny(Operation[Items]):
    """Refuse an approval, or decline a question or form. A session that asked in prose gets a no.

    Example: roost deny fix --reason "use the staging database"
    """

    verb = "item.deny"
    names = ("deny",)
    mutates = True

    items: Annotated[list[str], Argument("ITEM", "item")]
    reason: Annotated[str, Option("Tell the agent why.", "TEXT", "text")] = ""
    turn: str | None = None  # only as a reply in prose to this turn, and never to an item


class AnswerItem(Operation[Items]):
    """Answer a question, or fill in a form.

    TEXT answers an item that has one field. A number picks that option, and commas separate
    several choices. Give a secret as `-`: it is read from stdin, or at a terminal without echo. A
    session that has no item and is not working gets TEXT as a message, and is resumed for it if it
    was lost.

    Example: roost answer fix --field name=Ada --field age=36
    """

    verb = "item.answer"
    names = ("answer",)
    mutates = launches = True
    private = ("text", "fields")

    item: Annotated[str, Argument("ITEM", "item")]
    text: Annotated[str | None, Argument("TEXT", "secret")] = None
    fields: Annotated[
        dict[str, Value], Option("One field, by key or number.", "K=V", flags=("--field",))
    ] = {}
    # For controls: each key and option is as `ascii` quotes it, and a number picks nothing.
    quoted: bool = False


class Dismissed(Struct):
    sessions: list[str]  # their names


class Dismiss(Operation[Dismissed]):
    """Take sessions out of the inbox with no reply: those that finished, or asked in prose.

    Example: roost dismiss --finished
    """

    verb = "inbox.dismiss"
    names = ("dismiss",)
    mutates = True

    sessions: Annotated[list[str], Argument("S", "session")] = []
    finished: Annotated[bool, Option("All that finished unseen, and ask nothing.")] = False


class Saw(Operation[Done]):
    """Tell the daemon that the caller was shown the end of a turn, by their ids."""

    verb = "inbox.saw"
    access = Access.ANYONE

    session: str
    turn: str | None


class AwaitItem(Operation[Items]):
    """Return an item once it is no longer pending, or with `now` as it is."""

    verb = "item.wait"
    access = Access.ANYONE
    waits = True

    item: str
    now: bool = False
