"""The app: what feeds the frame, and what every pane can ask for."""

import asyncio
import inspect
import os
import time
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from roost.core.errors import RoostError
from roost.core.style import count, safe
from roost.tui import text, themes
from roost.tui.acting import Acting, Entries
from roost.tui.frame import HOME, WIDE, Frame
from roost.tui.keyboard import Keyboard
from roost.tui.keys import Footer, Sheet
from roost.tui.offers import Offers
from roost.tui.palette import Choice, Palette
from roost.tui.pane import Broken, Command, Offer, Pane, is_field
from roost.tui.remembered import Remembered
from roost.tui.sturdy import Sturdy
from roost.ui import everywhere, triage
from roost.ui.actions import Action, Outcome
from roost.ui.desk import Desk
from roost.ui.places import Link, Place
from roost.ui.triage import Row

TOAST = 600  # characters


class RoostApp(Sturdy):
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
        self.desk, self.frame = desk, Frame(desk, place)
        self.drafts = Remembered(kept / "drafts.json")
        self.acting, self.offers = Acting(self), Offers(self)
        self.keyboard = Keyboard(self, super().on_event)
        self._settings = Remembered(kept / "settings.json")
        self._banner = Static(id="banner")
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self.theme = themes.chosen(self._settings.get("theme", ""))
        self.ansi_theme_dark = themes.for_ansi(themes.DARK)
        self.ansi_theme_light = themes.for_ansi(themes.LIGHT)
        self.animation_level = "none"

    @property
    def pane(self) -> Pane:
        return self.frame.pane

    @property
    def entered(self) -> bool:
        return self.frame.entered

    @property
    def typing(self) -> bool:
        return is_field(self.focused)

    def compose(self) -> ComposeResult:
        yield self._banner
        yield self.frame
        yield Footer()

    def on_mount(self) -> None:
        self.run_worker(self._serve())

    def on_unmount(self) -> None:
        self.save()

    def save(self) -> None:
        self.drafts.save()
        self._settings.save()

    async def _serve(self) -> None:
        keeping = (self.drafts.keep, self._settings.keep)
        try:
            async with asyncio.TaskGroup() as tasks:
                for job in (self.desk.run, self._follow, self.keyboard.run, *keeping):
                    tasks.create_task(job())
        except Exception as error:
            self.die(error)

    async def _follow(self) -> None:
        async for _ in self.desk.changes():
            began = time.monotonic()
            self.frame.show_rows(groups := triage.grouped(self.desk))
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
        self.frame.go(place, replace)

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

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text := safe(text))
        if os.environ.get("TMUX"):  # which by default takes no copy from a program's output
            self.run_worker(_copy_to_tmux(text))
        self.say(f"Copied {count(len(text), 'character')}")

    def refresh_keys(self) -> None:
        self.frame.refresh_bindings()

    # For keys.

    def flip(self) -> None:
        self.theme = self._settings["theme"] = "light" if self.current_theme.dark else "dark"

    def show_keys(self) -> None:
        self.push_screen(Sheet(self.offers.for_sheet()))

    def action_palette(self) -> None:
        if not self.screen.is_modal:
            rows = (row for members in self.frame.roster.groups.values() for row in members)
            self.push_screen(Palette([*self.offers.for_palette(), *rows]), self._choose)

    # Its own workings.

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.keyboard.put(event)
        else:
            await super().on_event(event)

    def on_text_selected(self) -> None:
        """As in a terminal, whose own selecting is off while the mouse is Textual's."""
        if selected := self.screen.get_selected_text():
            self.copy_to_clipboard(selected)

    def recover(self, error: BaseException) -> None:
        while self.screen.is_modal:
            self.screen.dismiss()
        self.frame.replace_pane(Broken(self.desk, self.frame.place, error, self.report))

    def _choose(self, choice: Choice | None) -> None:
        if isinstance(choice, Row):
            self.frame.open(choice, entered=True)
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


async def _copy_to_tmux(text: str) -> None:
    with suppress(OSError):
        tmux = await asyncio.create_subprocess_exec(
            "tmux", "load-buffer", "-w", "-", stdin=PIPE, stderr=DEVNULL
        )
        await tmux.communicate(text.encode())
