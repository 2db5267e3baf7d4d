"""The operations on terminals. They are the owner's alone: a screen may show anything, and whoever
types can answer an agent's prompts."""

from typing import Annotated, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from roost.core.operations import Argument, Operation, Option
from roost.sessions.api import Inspected, S

MAX_OUTPUT = 1 << 20

Ansi = Annotated[bool, Option("Keep colours and styles, as ANSI sequences.")]


class Size(Struct):
    cols: int
    rows: int


class Position(Struct):
    """Counted from 0."""

    row: int
    col: int
    visible: bool


class Screen(Struct):
    lines: list[str]
    cursor: Position
    alternate_screen: bool
    size: Size
    title: str


class Lines(Struct):
    """`more` says that there are earlier ones. The alternate screen has no scrollback."""

    lines: list[str]
    more: bool
    alternate_screen: bool


class Output(Struct):
    """`gap` counts the bytes that were asked for before `offset`, and are no longer kept."""

    generation: int
    offset: int
    next_offset: int
    gap: int
    more: bool
    text: str
    data: bytes


class Typed(Struct):
    session: str
    generation: int


class Tried(Struct):
    """A rule, the `text` of its region now, and what it matches there."""

    name: str
    state: str
    region: str
    pattern: str
    unless: str
    text: str
    match: str | None


class Detection(Struct):
    """`rule` is the first that matches. Hooks and items outrank it in the session's `state`."""

    state: str
    reason: str
    rule: str | None
    rules: list[Tried]


class Attached(Inspected, kw_only=True):
    """For a terminal: its keeper's `socket`, and a `ticket` that is good for one connection."""

    socket: str | None = None
    ticket: str | None = None

    def viewing(self) -> tuple[str, str, str, str] | None:
        """What a client needs in order to attach to a terminal."""
        if self.socket and self.ticket:
            return self.socket, self.ticket, self.session.id, self.session.name
        return None


class Attach(Operation[Attached]):
    """Join a session's terminal, or chat with a structured session.

    Ctrl-] leaves a terminal and Ctrl-D a chat. The session goes on.

    Example: roost attach fix
    """

    verb = "session.attach"
    names = ("attach", "session attach")
    launches = True  # for the client's SSH agent

    session: S
    read_only: Annotated[bool, Option("Only watch: type nothing, and leave its size.")] = False


class ShowScreen(Operation[Screen]):
    """Show what is on a terminal's screen.

    Example: roost session screen build
    """

    verb = "terminal.screen"
    names = ("session screen",)

    session: S
    ansi: Ansi = False


class Read(Operation[Lines]):
    """Read a terminal's scrollback and screen, in whole lines.

    Example: roost session read build --lines 100
    """

    verb = "terminal.read"
    names = ("session read",)

    session: S
    lines: Annotated[
        Annotated[int, msgspec.Meta(ge=1)] | None,
        Option("Only the last N.", "N", flags=("-n", "--lines")),
    ] = None
    ansi: Ansi = False
    wrapped: Annotated[bool, Option("Keep lines broken as they are on the screen.")] = False


class ReadOutput(Operation[Output]):
    """Read the bytes that a terminal's program wrote.

    These are the newest, or those from an offset. A gap, and where to read on, go to stderr.

    Example: roost session output build --generation 1 --offset 4096 --wait 30s --json
    """

    verb = "terminal.output"
    names = ("session output",)
    waits = True

    session: S
    generation: Annotated[int | None, Option("The launch that the offset is from.", "N")] = None
    offset: Annotated[Annotated[int, msgspec.Meta(ge=0)] | None, Option("Start here.", "N")] = None
    max_bytes: Annotated[
        int, msgspec.Meta(ge=1, le=MAX_OUTPUT), Option("At most this many; 65536 by default.", "N")
    ] = 64 << 10
    wait: Annotated[
        float, Option("Wait this long for output, when there is none.", "DURATION", "duration")
    ] = 0

    def waited(self, seconds: float) -> Self:
        return replace(self, wait=max(self.wait - seconds, 0))


class Input(Operation[Typed]):
    """Type into a terminal: TEXT, then each --key, then Enter. None of it is recorded.

    Keys are such as escape, tab, shift-tab, up, pagedown, f2, ctrl-c and alt-b.

    Example: roost session input build "make test" --enter
    """

    verb = "terminal.input"
    names = ("session input",)
    mutates = True
    private = ("text", "keys")

    session: S
    text: Annotated[str, Argument("TEXT", "text")] = ""
    enter: Annotated[bool, Option("Press Enter at the end.")] = False
    keys: Annotated[list[str], Option("Press a key.", "KEY", flags=("--key",))] = []
    paste: Annotated[bool, Option("Paste TEXT, so that its line breaks submit nothing.")] = False


class Resize(Operation[Size]):
    """Change a terminal's size.

    It holds until someone who is attached types or resizes.

    Example: roost session resize build 200x50
    """

    verb = "terminal.resize"
    names = ("session resize",)

    session: S
    size: Annotated[str, Argument("COLSxROWS")]


class Detect(Operation[Detection]):
    """Show what each of a terminal's screen rules sees and matches.

    Example: roost session detection fix
    """

    verb = "terminal.detection"
    names = ("session detection",)

    session: S
