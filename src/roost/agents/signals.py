"""What an adapter tells the daemon about the conversation, its turns and its requests.

    Ready ─▶ ( Taken | Began ) ─▶ events, Ask, Withdraw, Taken … ─▶ Ended ─▶ ( Taken | Began ) …

Each message given to an adapter is settled by just one of Taken, Returned, Rejected and Doubted.
"""

from typing import Any, Literal

from msgspec import Struct

from roost.agents.api import Json, Request, Task


class Ready(Struct):
    """The handshake is over and messages may come. Sent again when these facts change."""

    model: str | None = None
    commands: list[str] = []  # slash commands, without the slash


class Broken(Struct):
    """The agent cannot serve this session (logged out, transcript gone), and must be ended."""

    why: str


class Saved(Struct):
    """The agent has a transcript under this id now, so the conversation can be resumed."""

    conversation: str


class Carry(Struct):
    """Small facts for the adapter of the next launch or of a fork. Replaces the earlier ones."""

    facts: Json


class Taken(Struct):
    """The agent's own protocol showed that it has the message.

    The message joins the turn that is running, and begins one if none is.
    """

    message: str


class Returned(Struct):
    """The agent certainly did not take the message, and can later: it goes back to the queue."""

    message: str


class Rejected(Struct):
    """The agent will not take the message: its turn fails without having run."""

    message: str
    why: str


class Doubted(Struct):
    """The message was given, and nothing shows whether it was taken. A person has to decide."""

    message: str
    why: str


class Began(Struct):
    """The agent began a turn that no message of Roost's asked for.

    `typed` is what a person typed into its terminal. During a turn, that joins it.
    """

    typed: str | None = None


class Window(Struct):
    """One of a subscription's usage limits, such as "5h", and the per cent of it that is used."""

    name: str
    used: int
    resets: float | None = None


class Windows(Struct):
    """How full they are now."""

    windows: list[Window]


class Limit(Struct):
    """A usage limit refused a turn. `kept` says that the conversation has the turn's message."""

    resets: float | None = None
    kept: bool = True


class Ended(Struct):
    """The running turn is over.

    Without `text`, the final answer is the turn's last message. `output` is an answer by schema
    that came apart from the text; the daemon checks either against the schema.
    """

    status: Literal["done", "interrupted", "failed"]
    text: str | None = None
    error: str = ""
    output: Any = None
    limit: Limit | None = None
    seen: bool = False  # a person was at its terminal


class Activity(Struct):
    """What a terminal is doing, apart from its turns and items, and whether it `accepts` a message.

    Messages wait in the queue while it does not.
    """

    state: Literal["idle", "working", "needs_approval", "needs_answer", "needs_action", "unknown"]
    reason: str
    accepts: bool


class Background(Struct):
    """All that the agent has running in the background, other than subagents."""

    tasks: list[Task]


SCHEDULED = "it has scheduled work inside its process"  # which no other agent takes over either


class Pinned(Struct):
    """This process holds something that another launch would lack, so it must not be parked."""

    why: str


class Overwrite(Struct):
    """An edit known only by its outcome. The daemon reads the file, to show what would be lost."""

    path: str
    content: str


class Ask(Struct):
    """The agent waits for a person.

    `key` names the request within this launch. `handle` is whatever JSON the adapter needs in order
    to reply; it is stored with the item, which keeps big tool inputs out of the adapter's state.
    """

    key: str
    request: Request
    handle: Any = None
    overwrite: Overwrite | None = None


class Withdraw(Struct):
    """The agent no longer waits for that request. Harmless when it was already answered."""

    key: str


class Using(Struct):
    """Tokens that a model has just used, and that the next `usage` event with a cost will count."""

    model: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int


class Said(Struct):
    """A line from a flow's process."""

    line: Json


Signal = (
    Ready | Broken | Saved | Carry | Taken | Returned | Rejected | Began | Ended | Ask | Withdraw
    | Doubted | Activity | Background | Said | Using | Pinned | Windows
)  # fmt: skip
