"""The frame: the list, one pane, and the way from place to place."""

import asyncio
import inspect
import time
from collections.abc import Awaitable
from importlib import import_module
from pathlib import Path
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, Vertical
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Input, Static

from roost.core.errors import RoostError
from roost.core.style import safe
from roost.tui import text, themes
from roost.tui.acting import Acting, Entries
from roost.tui.keys import Footer, Sheet
from roost.tui.offers import Offers
from roost.tui.palette import Choice, Palette
from roost.tui.pane import Broken, Command, Offer, Pane, is_field
from roost.tui.remembered import Remembered
from roost.tui.roster import Roster
from roost.tui.sturdy import Sturdy
from roost.ui import everywhere, triage
from roost.ui.actions import Action, Outcome
from roost.ui.desk import Desk
from roost.ui.places import Link, Place
from roost.ui.triage import Row

HOME = Place()
WIDE = 120  # columns that the list and a pane need, side by side
DWELL = 0.12  # seconds on a row before it opens, which a key that is held down does not reach
TOAST = 600  # characters


class RoostApp(Sturdy):
    """`place` is where it is going, which `pane` shows a moment later.

    `entered` says that the person is in the pane, and not in the list.
    """

    CSS_PATH = Path(__file__).with_suffix(".tcss")
    AUTO_FOCUS = None
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+k,ctrl+p", "palette", show=False, priority=True),
        Binding("ctrl+c", "quit", show=False),
        Binding("ctrl+z", "suspend_process", show=False),
    ]

    def __init__(self, desk: Desk, place: Place = HOME) -> None:
        kept = Path(desk.home.state, "tui")
        super().__init__(kept / "fault.log")
        self.desk, self.place = desk, place
        self.drafts = Remembered(kept / "drafts.json")
        self.pane, self.roster = Pane(desk, place), Roster()
        self.acting, self.offers = Acting(self), Offers(self)
        self.entered = place != HOME
        self._settings = Remembered(kept / "settings.json")
        self._history: list[tuple[Place, bool]] = []  # and whether each was entered
        self._coming: Timer | bool = False
        self._banner = Static(id="banner")
        self._filter = Input(placeholder="Filter", id="filter", compact=True)
        self._body, self._stage = Horizontal(id="body"), Container(id="stage")
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self.theme = themes.chosen(self._settings.get("theme", ""))
        self.ansi_theme_dark = themes.for_ansi(themes.DARK)
        self.ansi_theme_light = themes.for_ansi(themes.LIGHT)
        self.animation_level = "none"

    @property
    def narrow(self) -> bool:
        return self.size.width < WIDE

    @property
    def typing(self) -> bool:
        return is_field(self.focused)

    @property
    def settled(self) -> bool:
        return not self._coming

    def compose(self) -> ComposeResult:
        yield self._banner
        with self._body:
            yield Vertical(self._filter, self.roster, id="side")
            yield self._stage
        yield Footer()

    def on_mount(self) -> None:
        self.run_worker(self._serve())
        self._show(self.place, entered=True)

    def on_unmount(self) -> None:
        self.save()

    def save(self) -> None:
        self.drafts.save()
        self._settings.save()

    async def _serve(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for job in (self.desk.run, self.drafts.keep, self._settings.keep, self._follow):
                    tasks.create_task(job())
        except Exception as error:
            self.die(error)

    async def _follow(self) -> None:
        async for _ in self.desk.changes():
            began = time.monotonic()
            self.roster.show(groups := triage.grouped(self.desk))
            self._body.set_class(not groups, "-empty")
            if groups and not self.entered and not self.focused:
                self._focus(entered=False)  # the list lost it while it was empty, and hidden
            self.name_window(triage.title(groups))
            self._draw_banner()
            self.refresh_keys()
            await asyncio.sleep(4 * (time.monotonic() - began))  # a huge list leaves time for keys

    def _draw_banner(self) -> None:
        words = Content()
        if banner := everywhere.banner(self.desk):
            said, way = banner
            tone = "failed" if self.desk.trouble else "needs"
            words = text.flat(said, f"bold $tone-{tone}") + "  " + text.keyed(way.key, way.label)
        if words != self._banner.content:
            self._banner.update(words)
            self._banner.display = bool(words)

    # For panes.

    def go(self, place: Place, *, replace: bool = False) -> None:
        """To come again to where one has been forgets the way in between."""
        if not replace and self.settled:
            self._history.append((self.pane.place, self.entered))
        visited = [one for one, _ in self._history]
        del self._history[visited.index(place) if place in visited else len(visited) :]
        self._show(place, entered=True)

    async def act(self, action: Action, entries: Entries | None = None) -> Outcome | None:
        """None if it was cancelled, failed, or is under way already. It outlives its caller."""
        return await asyncio.shield(self.run_worker(self.acting.act(action, entries)).wait())

    def take(self, offer: Offer) -> None:
        match offer:
            case Link():
                self.go(offer.place)
            case Action():
                self.run_worker(self.acting.act(offer, None))
            case Command():
                self.call_next(self._run, offer)

    def say(self, words: str, *, failed: bool = False) -> None:
        words = safe(words[:TOAST]) + "…" * (len(words) > TOAST)
        if failed:
            self.notify(words, severity="error", timeout=12, markup=False)
        else:
            self.notify(words, timeout=4, markup=False)

    def refresh_keys(self) -> None:
        self._body.refresh_bindings()

    # For keys.

    def back(self) -> None:
        if self._filter.has_focus or (self._filter.value and not self.entered):
            self._filter.value, self._filter.display = "", False
            self._focus(entered=False)
        elif self.typing:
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
            self._open(row, entered=self.entered and self.narrow)

    def go_to_next(self) -> None:
        if row := triage.next_needing(self.roster.groups, self.place.id):
            self._open(row, entered=True)
        else:
            self.say(triage.CALM)

    def filter(self) -> None:
        self._show(self.pane.place, entered=False)
        self._filter.display = True
        self.screen.set_focus(self._filter)

    def flip(self) -> None:
        self.theme = self._settings["theme"] = "light" if self.current_theme.dark else "dark"

    def show_keys(self) -> None:
        self.push_screen(Sheet(self.offers.for_sheet()))

    def action_palette(self) -> None:
        if not self.screen.is_modal:
            rows = (row for members in self.roster.groups.values() for row in members)
            self.push_screen(Palette([*self.offers.for_palette(), *rows]), self._choose)

    # Its own workings.

    async def on_event(self, event: events.Event) -> None:
        """An offer is taken before the next key is looked at, which may be meant for its field."""
        if isinstance(event, events.Key) and (offer := self.offers.for_key(event)):
            self.take(offer)
        else:
            await super().on_event(event)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget is self._body.screen.focused:
            self.entered = self._stage in event.widget.ancestors

    def on_resize(self, event: events.Resize) -> None:
        if event.size.width < WIDE and not self.entered and self.place != HOME:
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
            self._open(event.row, event.opened)

    def recover(self, error: BaseException) -> None:
        self.pane.display = False
        self.call_next(self._swap, Broken(self.desk, self.place, error, self.report))

    def _choose(self, choice: Choice | None) -> None:
        if isinstance(choice, Row):
            self._open(choice, entered=True)
        elif choice:
            self.take(choice)

    def _run(self, command: Command) -> None:
        if inspect.isawaitable(going := command.run()):
            self.run_worker(self._reporting(going))

    async def _reporting(self, going: Awaitable[object]) -> None:
        try:
            await going
        except RoostError as error:
            self.say(f"{error.message}\n{error.recover}".strip(), failed=True)

    def _open(self, row: Row, entered: bool) -> None:
        if entered or not self.narrow:
            self._history.clear()
            self._show(row.place, entered, 0 if entered else DWELL)

    def _show(self, place: Place, entered: bool, delay: float = 0) -> None:
        self.place = place = HOME if self.narrow and not entered else place
        if isinstance(self._coming, Timer):
            self._coming.stop()
        self._body.set_class(place != HOME, "-open")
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
            self._coming, self.faults = False, 0
            pane = import_module(f"roost.tui.panes.{self.place.view}").View(self.desk, self.place)
        with self.batch_update():
            self.pane = pane
            await self.clear(self._stage)
            await self._stage.mount(pane)
        if self.entered:
            self._focus(entered=True)
        self.refresh_keys()

    def _focus(self, entered: bool) -> None:
        self.entered = entered
        if entered and self.settled:
            self.pane.enter()
        else:
            self._body.screen.set_focus(None if entered else self.roster)
        self.refresh_keys()
