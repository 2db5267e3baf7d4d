"""The list, one pane, and the way from place to place."""

from importlib import import_module
from typing import TYPE_CHECKING

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical
from textual.timer import Timer
from textual.widgets import Input

from roost.tui.pane import Broken, Pane
from roost.tui.roster import Groups, Roster
from roost.ui import triage
from roost.ui.desk import Desk
from roost.ui.places import Place
from roost.ui.triage import Row

if TYPE_CHECKING:
    from roost.tui.app import RoostApp

HOME = Place()
WIDE = 120  # columns that the list and a pane need, side by side
DWELL = 0.12  # seconds on a row before it opens, which a key that is held down does not reach


class Frame(Horizontal):
    """`place` is where it is going, which `pane` shows a moment later.

    `entered` says that the person is in the pane, and not in the list.
    """

    app: "RoostApp"

    def __init__(self, desk: Desk, place: Place) -> None:
        super().__init__()
        self.place, self.entered = place, place != HOME
        self.pane, self.roster = Pane(desk, place), Roster()
        self._desk = desk
        self._history: list[tuple[Place, bool]] = []  # and whether each was entered
        self._coming: Timer | bool = False
        self._filter = Input(placeholder="Filter", id="filter", compact=True)
        self._stage = Container(id="stage")

    @property
    def narrow(self) -> bool:
        return self.app.size.width < WIDE

    @property
    def settled(self) -> bool:
        return not self._coming

    def compose(self) -> ComposeResult:
        yield Vertical(self._filter, self.roster, id="side")
        yield self._stage

    def on_mount(self) -> None:
        self._show(self.place, entered=True)

    def show_rows(self, groups: Groups) -> None:
        self.roster.show(groups)
        self.set_class(not groups, "-empty")
        if groups and not self.entered and not self.screen.focused:
            self._focus(entered=False)  # the list lost it while it was empty, and hidden

    def go(self, place: Place, replace: bool) -> None:
        """To come again to where one has been forgets the way in between."""
        if not replace and self.settled:
            self._history.append((self.pane.place, self.entered))
        visited = [one for one, _ in self._history]
        del self._history[visited.index(place) if place in visited else len(visited) :]
        self._show(place, entered=True)

    def open(self, row: Row, entered: bool) -> None:
        if entered or not self.narrow:
            self._history.clear()
            self._show(row.place, entered, 0 if entered else DWELL)

    def back(self) -> None:
        if self._filter.has_focus or (self._filter.value and not self.entered):
            self._filter.value, self._filter.display = "", False
            self._focus(entered=False)
        elif self.app.typing:
            self.pane.leave_field()
        elif self.entered and self._history:
            self._show(*self._history.pop())
        elif self.entered and self.place.id == self.roster.selected != "":
            self._show(self.pane.place, entered=False)
        else:
            self._show(HOME, entered=False)

    def move(self, by: int) -> None:
        """Not from a place that is no row's, where it would be a slip of the finger."""
        if (not self.entered or self.place.id == self.roster.selected) and (
            row := self.roster.step(by)
        ):
            self.open(row, entered=self.entered and self.narrow)

    def go_to_next(self) -> None:
        if row := triage.next_needing(self.roster.groups, self.place.id):
            self.open(row, entered=True)
        else:
            self.app.say(triage.CALM)

    def filter(self) -> None:
        self._show(self.pane.place, entered=False)
        self._filter.display = True
        self.screen.set_focus(self._filter)

    def replace_pane(self, pane: Pane) -> None:
        self.pane.display = False
        self.call_next(self._swap, pane)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget is self.screen.focused:
            self.entered = self._stage in event.widget.ancestors

    def on_resize(self) -> None:
        if self.narrow and not self.entered and self.place != HOME:
            self._show(HOME, entered=False)

    @on(Input.Changed, "#filter")
    def _filtered(self, event: Input.Changed) -> None:
        self.roster.narrow_to(event.value)

    @on(Input.Submitted, "#filter")
    def _filter_done(self) -> None:
        self._filter.display = bool(self._filter.value)
        self._focus(entered=False)
        self.roster.action_move(0)

    def on_roster_chosen(self, event: Roster.Chosen) -> None:
        if event.row.id == self.roster.selected:  # or a later key has overtaken it
            self.open(event.row, event.opened)

    def _show(self, place: Place, entered: bool, delay: float = 0) -> None:
        self.place = place = HOME if self.narrow and not entered else place
        if isinstance(self._coming, Timer):
            self._coming.stop()
        self.set_class(place != HOME, "-open")
        if place != HOME or not self.narrow:
            self.roster.select(place.id or self.roster.selected * self.narrow)
        showing = self.pane.is_attached and not isinstance(self.pane, Broken)
        if showing and place == self.pane.place:
            self._coming = False
        elif delay:
            self._coming = self.set_timer(delay, self._swap)
        else:
            self._coming = True
            self.call_next(self._swap)
        self._focus(entered and place != HOME)

    async def _swap(self, pane: Pane | None = None) -> None:
        if not pane:
            if self.settled:
                return
            self._coming, self.app.faults = False, 0
            self.app.drafts.reload()
            pane = import_module(f"roost.tui.panes.{self.place.view}").View(self._desk, self.place)
        with self.app.batch_update():
            self.pane = pane
            await self.app.clear(self._stage)
            await self._stage.mount(pane)
        if self.entered:
            self._focus(entered=True)
        self.refresh_bindings()

    def _focus(self, entered: bool) -> None:
        self.entered = entered
        if entered and self.settled:
            self.pane.enter()
        else:
            self.screen.set_focus(None if entered else self.roster)
        self.refresh_bindings()
