"""The frame: the list, one pane, and the keys."""

import asyncio
import inspect
import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from textual import events
from textual.app import App, ComposeResult
from textual.containers import Container
from textual.widgets import Input, TextArea

from roost.core.errors import RoostError
from roost.core.style import safe
from roost.tui import themes
from roost.tui.pane import Command, Offer, Pane
from roost.tui.remembered import Remembered
from roost.ui.actions import Action, Entry, Outcome, filled, perform
from roost.ui.desk import Desk
from roost.ui.places import DESTINATIONS, Link, Place

HOME = Place()


class RoostApp(App[None]):
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = None

    def __init__(self, desk: Desk, place: Place = HOME) -> None:
        super().__init__()
        self.desk, self.place = desk, place
        self.drafts = Remembered(Path(desk.home.state, "tui", "drafts.json"))
        self.pane = Pane(desk, place)
        self.entered = True
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self.theme = "dark"

    def compose(self) -> ComposeResult:
        yield Container(id="stage")

    def on_mount(self) -> None:
        self.run_worker(self.desk.run())
        self.run_worker(self.drafts.keep())
        self.go(self.place)

    def go(self, place: Place, *, replace: bool = False) -> None:
        self.place = place
        self.call_later(self._open, place)

    async def _open(self, place: Place) -> None:
        stage = self.query_one("#stage")
        await stage.remove_children()
        self.pane = import_module(f"roost.tui.panes.{place.view}").View(self.desk, place)
        await stage.mount(self.pane)
        self.pane.enter()

    def say(self, words: str, *, failed: bool = False) -> None:
        self.notify(safe(words), severity="error" if failed else "information", markup=False)

    def take(self, offer: Offer) -> None:
        match offer:
            case Link():
                self.go(offer.place)
            case Action():
                self.run_worker(self.act(offer))
            case Command() if inspect.isawaitable(going := offer.run()):
                self.run_worker(going)

    def on_key(self, event: events.Key) -> None:
        typing = isinstance(self.focused, Input | TextArea)
        if self.screen.is_modal or event.key in self.active_bindings:
            return
        if typing and event.key == "escape":
            self.set_focus(None)
        key = event.character if event.is_printable else event.key
        for offer in (*self.pane.offers, *DESTINATIONS):
            if offer.key == key and not (typing and event.is_printable):
                return self.take(offer)

    async def act(
        self, action: Action, entries: Mapping[str, Entry] | None = None
    ) -> Outcome | None:
        return await asyncio.shield(self.run_worker(self._act(action, entries)).wait())

    async def _act(self, action: Action, entries: Mapping[str, Entry] | None) -> Outcome | None:
        if entries is None and (action.controls or action.warning):
            asking = import_module("roost.tui.forms").Asking(action)
            if (entries := await self.push_screen_wait(asking)) is None:
                return None
        try:
            request = filled(action.request, entries or {})
            outcome = await perform(self.desk, request, os.urandom(16).hex())
        except RoostError as error:
            self.say(f"{error.message}\n{error.recover}".strip(), failed=True)
            return None
        if said := outcome.said or action.done:
            self.say(said)
        if outcome.place:
            self.go(outcome.place)
        return outcome
