"""What shows one place, and what it offers to do there."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, ClassVar, Literal

from msgspec import Struct
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from roost.core.errors import RoostError
from roost.tui import text
from roost.ui.actions import Action
from roost.ui.desk import Desk
from roost.ui.places import Link, Place

if TYPE_CHECKING:
    from roost.tui.app import RoostApp


class Command(Struct, frozen=True):
    """Something that happens in the TUI itself. `run` may be a coroutine function."""

    label: str
    run: Callable[[], object]
    key: str = ""


Offer = Action | Link | Command
Rank = Literal["urgent", "own", "session"]


class Pane(Vertical):
    """`FOCUS` selects what may get the focus when a person comes in."""

    FOCUS: ClassVar[str] = "*"
    app: "RoostApp"

    def __init__(self, desk: Desk, place: Place) -> None:
        super().__init__()
        self.desk, self.place = desk, place
        self._offered: dict[Rank, list[Offer]] = {"urgent": [], "own": [], "session": []}

    async def follow(self) -> None:
        """Fill the pane and keep it current. It is cancelled when the pane is left."""

    @property
    def offers(self) -> list[Offer]:
        return [offer for ranked in self._offered.values() for offer in ranked]

    def offer(self, offers: Iterable[Offer], rank: Rank = "own") -> None:
        """Replace those of this rank. Each is in the palette, and with a key in the footer."""
        self._offered[rank] = list(offers)
        self.refresh_bindings()

    def enter(self) -> None:
        """Take the focus."""
        wanted = set(self.query(self.FOCUS))
        self.screen.set_focus(next((w for w in self.screen.focus_chain if w in wanted), None))

    def on_mount(self) -> None:
        self.run_worker(self._follow, group="follow")  # type: ignore[arg-type]

    async def _follow(self) -> None:
        try:
            await self.follow()
        except RoostError as error:
            await self.fail(text.failure(error))

    async def fail(self, why: Content) -> None:
        """Show only this. What was there is out of date, and so are its offers."""
        for ranked in self._offered.values():
            ranked.clear()
        for child in self.children:
            child.display = False
        await self.mount(Static(why, classes="empty"))
        self.refresh_bindings()
