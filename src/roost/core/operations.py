"""How a command is declared: once, as a struct.

    class Rename(Operation[Renamed]):
        '''What it does, for --help and the reference.

        Example: roost session rename fix parser
        '''

        verb = "session.rename"
        names = ("session rename",)
        mutates = True

        session: Annotated[str, Argument("S")]
        force: Annotated[bool, Option("What the flag does.")] = False

The fields are the request on the wire, the SDK's parameters and the command line's arguments. A
field with neither `Argument` nor `Option` is left off the command line.
"""

from enum import Enum
from functools import cache
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar, get_args

from msgspec import Struct, to_builtins

R = TypeVar("R", bound=Struct)

# What a value on the command line stands for, where that changes how it is read or completed.
Holds = Literal[
    "word", "text", "secret", "duration", "json", "directory", "file", "output", "command", "words",
    "session", "project", "item", "agent", "run", "flow", "schedule", "account", "service",
    "work",
]  # fmt: skip


class Argument(Struct, frozen=True):
    metavar: str
    holds: Holds = "word"


class Option(Struct, frozen=True):
    help: str
    metavar: str | None = None
    holds: Holds = "word"
    flags: tuple[str, ...] = ()  # the field's own name unless given


class Access(Enum):
    ANYONE = "anyone"  # agents too; the handler may still hold them to their own sessions
    OWNER = "owner"


class Command(Struct):
    """Something to type after `roost`. One that is no `Operation` runs in the client."""

    names: ClassVar[tuple[str, ...]] = ()
    switches: ClassVar[dict[str, Option]] = {}  # flags that change only what the client does


class Operation(Command, Generic[R]):
    """A request to the daemon, whose reply is an `R`."""

    verb: ClassVar[str]
    access: ClassVar[Access] = Access.OWNER
    mutates: ClassVar[bool] = False  # then it carries an idempotency key
    launches: ClassVar[bool] = False  # then it carries the client's directory and environment
    waits: ClassVar[bool] = False  # then a reply may take any time
    slow: ClassVar[bool] = False  # then it may take minutes, with progress to show
    endless: ClassVar[bool] = False  # then its reply may be too long to draw on the daemon's loop
    private: ClassVar[tuple[str, ...]] = ()  # the fields that can hold a secret

    def waited(self, seconds: float) -> Self:
        """The request to try again with, when it has already been waited on for this long."""
        return self


@cache
def reply_type(operation: type[Operation[Any]]) -> Any:
    return get_args(operation.__orig_bases__[0])[0]  # type: ignore[attr-defined]


def offer(question: str, request: Operation[Any]) -> dict[str, Any]:
    """An error's details: a way on, for a client to put to a person and take if they agree."""
    return {"offer": {"question": question, "do": request.verb, "fields": to_builtins(request)}}


class Done(Struct):
    """The reply of an operation that has nothing to tell."""
