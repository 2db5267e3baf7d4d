"""What shows one place, and what it offers to do there."""

import re
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, get_args

from msgspec import Struct
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from roost.core.errors import RoostError
from roost.tui import text
from roost.ui.actions import Action
from roost.ui.desk import Desk
from roost.ui.places import Link, Place

if TYPE_CHECKING:
    from roost.tui.app import RoostApp

LOADING = 2  # seconds after which keys no longer wait for a pane to fill


class Command(Struct, frozen=True):
    """Something that happens in the TUI itself. `run` may be a coroutine function.

    The key of a `weighty` one does not count as the first letter of a word.
    """

    label: str
    run: Callable[[], object]
    key: str = ""
    weighty: bool = False


Offer = Action | Link | Command
Rank = Literal["urgent", "now", "own", "session"]  # the most useful first


class Pane(Vertical):
    """`FOCUS` selects what may get the focus when a person comes in."""

    FOCUS: ClassVar[str] = "*"
    app: "RoostApp"

    def __init_subclass__(cls) -> None:
        """Textual scopes styles by the name of their class, so each `View` gets one of its own."""
        if cls.__name__ == "View":
            cls.__name__ = cls.__module__.rpartition(".")[2].title() + "Pane"
            cls.DEFAULT_CSS = re.sub(r"\bView\b", cls.__name__, vars(cls).get("DEFAULT_CSS", ""))
        super().__init_subclass__()

    def __init__(self, desk: Desk, place: Place) -> None:
        super().__init__()
        self.desk, self.place = desk, place
        self.ranked: dict[Rank, list[Offer]] = {rank: [] for rank in get_args(Rank)}
        self._ready_at = time.monotonic() + LOADING

    async def follow(self) -> None:
        """Fill the pane and keep it current. It is cancelled when the pane is left."""

    @property
    def offers(self) -> list[Offer]:
        return [offer for offers in self.ranked.values() for offer in offers]

    @property
    def ready(self) -> bool:
        """Whether it can take keys: it has said what it offers, or has a field for them."""
        return self.is_mounted and (time.monotonic() > self._ready_at or self.app.typing)

    def offer(self, offers: Iterable[Offer], rank: Rank = "own") -> None:
        """Replace those of this rank. Each is in the palette, and with a key in the footer."""
        before, self.ranked[rank], self._ready_at = self.ranked[rank], list(offers), 0
        if _hints(before) != _hints(self.ranked[rank]):
            self.refresh_bindings()

    def enter(self) -> None:
        """Take the focus."""
        self.screen.set_focus(next(iter(self._focusable(self.FOCUS)), None))

    def leave_field(self) -> None:
        """Put the focus where single keys act."""
        around = (*self._focusable(self.FOCUS), *self._focusable("*"))
        self.screen.set_focus(next((one for one in around if not is_field(one)), None))

    def _focusable(self, selector: str) -> list[Widget]:
        wanted = set(self.query(selector))
        return [one for one in self.screen.focus_chain if one in wanted]

    def on_mount(self) -> None:
        self.run_worker(self._follow, group="follow")  # type: ignore[arg-type]

    async def _follow(self) -> None:
        try:
            await self.follow()
        except RoostError as error:
            await self.fail(text.failure(error))
        self._ready_at = 0

    async def fail(self, why: Content) -> None:
        """Show only this. What was there is out of date, and so are its offers."""
        for offers in self.ranked.values():
            offers.clear()
        for child in self.children:
            child.display = False
        await self.mount(Static(why, classes="empty"))
        self.refresh_bindings()


class Broken(Pane):
    """In the place of one that raised."""

    def __init__(self, desk: Desk, place: Place, error: BaseException, report: Path) -> None:
        super().__init__(desk, place)
        what = text.toned(f"This view failed: {error!r:.200}", "failed")
        where = f"Your sessions are unharmed. The traceback is in {desk.style.path(str(report))}"
        self._why = what + "\n\n" + text.muted(where)

    def compose(self) -> ComposeResult:
        yield Static(self._why, classes="empty")
        self.offer([Command("Try again", partial(self.app.go, self.place, replace=True), "r")])


def _hints(offers: list[Offer]) -> list[tuple[str, str]]:
    return [(offer.key, offer.label) for offer in offers]


def is_field(widget: Widget | None) -> bool:
    """Whether letters are typed into it."""
    return widget is not None and widget.check_consume_key("a", "a")
