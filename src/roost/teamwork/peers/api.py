"""The operations on peers."""

from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from roost.core.config import PeerPolicy
from roost.core.operations import Access, Argument, Operation, Option
from roost.sessions.api import S, State, TurnStatus
from roost.teamwork.api import Delivery

Mode = Literal["send", "queue", "steer"]
Whose = Annotated[str | None, Argument("S", "session")]
Other = Annotated[str, Argument("PEER", "session")]


class Peer(Struct):
    name: str
    agent: str
    policy: PeerPolicy
    state: State
    queued: int
    branch: str | None


class Exchange(Struct):
    turn: int | None
    by: str | None
    message: str
    status: TurnStatus
    answer: str


class Message(Struct, omit_defaults=True):
    """`turn` is the number of the target's turn that took it."""

    id: int
    at: int
    sender: str
    target: str
    mode: Mode
    text: str
    hop: int
    state: Literal["held", "denied", "dropped"] | Delivery
    why: str = ""
    item: str | None = None
    turn: int | None = None


class Consent(Struct):
    """A person has let `sender` always message `target`, although that differs as `excess` says."""

    sender: str
    target: str
    excess: str


class Standing(Struct):
    session: str
    policy: PeerPolicy
    revision: int
    consents: list[Consent]


class Many(Struct):
    peers: list[Peer]
    more: bool


class Inspected(Struct):
    """`held` has the items in which messages to it wait for a person: for an agent, its own."""

    peer: Peer
    turns: list[Exchange]
    held: list[str] = []


class Sent(Struct):
    message: Message


class Logged(Struct):
    messages: list[Message]


class Policy(Operation[Standing]):
    """Show or set whether agents may read a session, or message it too.

    It holds both ways. This also lists the session's consents, from `approve --always`. A change
    drops those, and its messages that still wait.

    Example: roost peers policy fix coordinate
    """

    verb = "peers.policy"
    names = ("peers policy",)
    access = Access.ANYONE
    mutates = True

    session: S
    policy: Annotated[PeerPolicy | None, Argument("off|inspect|coordinate")] = None
    revision: Annotated[int | None, Option("Only if it is still at this revision.", "N")] = None


class List(Operation[Many]):
    """List the other agents of the project; those at `coordinate` take messages.

    Example: roost peers list fix
    """

    verb = "peers.list"
    names = ("peers list",)
    access = Access.ANYONE
    launches = True  # for the client's project

    session: Whose = None


class Inspect(Operation[Inspected]):
    """Show a peer's state and last answers; `wait` first lets it finish its turns.

    Example: roost peers inspect docs --wait 5m
    """

    verb = "peers.inspect"
    names = ("peers inspect",)
    access = Access.ANYONE
    waits = True

    peer: Other
    wait: Annotated[
        float, Meta(ge=0), Option("Wait this long for its turns to end.", "DURATION", "duration")
    ] = 0

    def waited(self, seconds: float) -> Self:
        return replace(self, wait=max(self.wait - seconds, 0))


class Send(Operation[Sent]):
    """Message a peer. Its answer is not sent back: read it with `inspect` and `wait`.

    A message that would reach more authority than its sender has is held for a person.

    Example: roost peers message docs "the flag is now --dry-run" --mode steer
    """

    verb = "peers.message"
    names = ("peers message",)
    access = Access.ANYONE
    mutates = True

    peer: Other
    text: Annotated[str, Argument("TEXT", "text")]
    mode: Annotated[Mode, Option("`send` needs it idle, and `steer` in a turn.")] = "queue"


class Log(Operation[Logged]):
    """List the latest messages sent, and what came of each.

    Example: roost peers log fix
    """

    verb = "peers.log"
    names = ("peers log",)
    access = Access.ANYONE
    launches = endless = True

    session: Whose = None
    limit: Annotated[int, Meta(ge=1, le=25_000), Option("At most this many.", "N")] = 20


# What agents get as one tool, by the word that they give as `kind`.
FOR_AGENTS: dict[str, type[Operation[Any]]] = {
    "list": List,
    "inspect": Inspect,
    "message": Send,
    "log": Log,
}
