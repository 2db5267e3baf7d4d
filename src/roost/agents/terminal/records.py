"""The lines between a terminal's adapter and its keeper. They only ever gain fields."""

from msgspec import Struct

from roost.core.profiles import ScreenState

# What to give an agent as a hook's command. It is the same for every launch, and whatever goes
# wrong it exits 0 and prints nothing. The second form waits for `AnswerHook`, and prints that.
HOOK = '[ -f "$ROOST_HOOK" ] || exit 0; exec sh "$ROOST_HOOK"'
WAITING_HOOK = f"{HOOK} wait"


class Record(Struct, tag_field="kind"):
    """Something that the keeper saw."""


class Started(Record, tag="started"):
    pass


class Screen(Record, tag="screen"):
    """Another rule matches, or none does. `text` is the screen and the end of the scrollback.

    `working` is told at once, and any other verdict when it has held for a moment.
    """

    state: ScreenState | None
    rule: str
    text: str


class Typed(Record, tag="typed"):
    """A `Type` was carried out. Not `whole` when a dialog came up before one of its keys."""

    id: str
    whole: bool


class Untyped(Record, tag="untyped"):
    """Nothing of a `Type` was typed: for now, as the `Screen` before says, or with `why` ever."""

    id: str
    why: str = ""


class Timeout(Record, tag="timeout"):
    """`text` is as in `Screen`; after a `quiet` timer, it is what came since the last `Type`."""

    id: str
    text: str
    touched: bool = False  # whether a person has typed since the last `Type` with a text


class Hook(Record, tag="hook"):
    """A hook ran. `at` is when it started, in monotonic nanoseconds; `input` is its stdin."""

    id: int
    at: int
    waits: bool
    input: str
    touched: bool = True  # as in `Timeout`


class HookGone(Record, tag="hook_gone"):
    """A waiting hook was ended before it had an answer."""

    id: int


class Viewers(Record, tag="viewers"):
    """How many people who can type are attached now."""

    count: int


class Exited(Record, tag="exited"):
    """The program ended without being stopped. `text` is what came since the last `Type`."""

    status: int
    text: str


AnyRecord = Started | Exited | Screen | Typed | Untyped | Timeout | Hook | HookGone | Viewers


class Order(Struct, tag_field="kind"):
    """Something for the keeper to do."""


class Type(Order, tag="type"):
    """Paste `text`, then press each of `keys`, with `pause` seconds in between.

    It begins only if the screen's state is one of `when`, and it is `showing` that text, white
    space apart. It breaks off at a dialog that is not in `when`. With no `when`, any state will do.
    """

    id: str
    text: str = ""
    keys: list[str] = []
    when: list[ScreenState] | None = None
    showing: str = ""
    paste: bool = True
    newline: str = "\r"  # for a line break when not pasting; if empty, such a text is refused
    pause: float = 0.0
    last_hook: int | None = None  # begin only if no hook has run since this one


class SetTimer(Order, tag="timer"):
    """Replaces any timer with this id. A `quiet` one runs only while the program writes nothing,
    and has not given the terminal to a job of its own."""

    id: str
    seconds: float
    quiet: bool = False


class AnswerHook(Order, tag="answer"):
    """Have a waiting hook print `output` and exit."""

    id: int
    output: str = ""
