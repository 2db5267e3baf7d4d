"""Search. The arrows and Enter work on the results while you type."""

import asyncio
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.widgets import Input, Select, Static

from roost.core.style import safe
from roost.tui import text
from roost.tui.lookback import Row, Sections, fitted
from roost.tui.pane import Command, Pane
from roost.ui import search
from roost.ui.places import Place

PAUSE = 0.12  # seconds without a key, after which it is worth searching
ABOUT_CELLS = 21


class Words(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "results('cursor_up')", show=False),
        Binding("down", "results('cursor_down')", show=False),
        Binding("enter", "results('select')", "Open"),
    ]

    async def action_results(self, action: str) -> None:
        await self.query_ancestor(Pane).query_one(Sections).run_action(action)


class View(Pane):
    FOCUS = "Words"
    DEFAULT_CSS = """
    #asked { border-bottom: solid $line; }
    #asked Words { width: 1fr; padding: 0 1 !important; background: $foreground 6%; }
    #asked Words:focus { background: $primary 20%; }
    #asked Select { width: 18; margin-left: 1; }
    #asked SelectCurrent { padding: 0 1 !important; }
    View Sections:blur > .option-list--option-highlighted { background: $selected; }
    """
    _stale = True

    def compose(self) -> ComposeResult:
        typed = safe(self.place.query.get("q", ""))
        yield HorizontalGroup(Words(typed, search.HINT, name="q", compact=True), id="asked")
        yield Static(id="found", classes="muted")
        yield Sections(self._go)

    async def follow(self) -> None:
        self.offer([Command("Edit the search", self.enter, "/")])
        self._search(0)
        for menu in await search.filters(self.desk, self.place):
            worded, chosen = (
                [(text.flat(one.label), one.value) for one in menu.options],
                menu.default,
            )
            select = Select(worded, value=chosen, allow_blank=False, name=menu.name, compact=True)
            await self.query_one("#asked").mount(select)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._ask("q", event.value)

    def on_select_changed(self, event: Select.Changed) -> None:
        self._ask(str(event.select.name), str(event.value))

    def _go(self, place: Place) -> None:
        if self._stale:
            return  # an Enter that came hard on the last letter
        if place.view == "search":  # more of the same, so the cursor stays
            self.place = place
            self._search(0)
        else:
            self.app.go(place)

    def _ask(self, name: str, value: str) -> None:
        if value != self.place.query.get(name, ""):
            self.place = self.place.having(**{name: value or None}, limit=None)
            self.query_one(Sections).highlighted = None
            self._search(PAUSE)

    def _search(self, pause: float) -> None:
        async def show() -> None:
            await asyncio.sleep(pause)
            results = await search.results(self.desk, self.place)
            sections = [(one.name, list(map(_row, one.matches))) for one in results.groups]
            if more := results.more:
                sections.append(("", [(text.flat(more.label, "$primary"), more.place)]))
            self.query_one("#found", Static).update(text.inert(results.summary))
            self.query_one(Sections).show(sections)
            self._stale = False

        self._stale = True
        self.run_worker(show, group="search", exclusive=True)  # type: ignore[arg-type]


def _row(match: search.Match) -> Row:
    stretches = (
        text.inert(stretch, "bold $tone-needs" if number % 2 else "")
        for number, stretch in enumerate(match.stretches)
    )
    about = fitted(text.flat(f"{match.when}  {match.who}", text.MUTED), ABOUT_CELLS)
    return Content.assemble(about, "  ", *stretches), match.place
