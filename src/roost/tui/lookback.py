"""What the panes of search, the digest and usage are made of."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from roost.tui import text
from roost.tui.keys import Chip
from roost.tui.pane import Command, Pane
from roost.ui.lookback import Figure, Periods
from roost.ui.places import Place

if TYPE_CHECKING:
    from roost.tui.app import RoostApp

Row = tuple[Content, Place | None]


class Sections(OptionList):
    """Rows under titles. Enter goes to a row's place."""

    DEFAULT_CSS = """
    Sections, Sections:focus {
        height: 1fr; max-height: initial; padding: 0; border: none;
        background: transparent; background-tint: transparent;
        text-wrap: nowrap; text-overflow: ellipsis;
        & > .option-list--option-disabled { color: $foreground; }
        & > .option-list--option-highlighted { text-style: none; }
    }
    Sections:blur > .option-list--option-highlighted { background: transparent; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
    ]

    def __init__(self, go: Callable[[Place], None]) -> None:
        super().__init__()
        self._go = go
        self._rows: list[tuple[Content, Place | None, bool]] = []

    def show(self, sections: list[tuple[str, list[Row]]]) -> None:
        """The cursor stays with its place, if that is still there."""
        rows: list[tuple[Content, Place | None, bool]] = []
        for title, members in sections:
            rows += [(Content(), None, True)] * bool(rows)
            rows += [(text.flat(title, "bold"), None, True)] * bool(title)
            rows += ((label, place, False) for label, place in members)
        at, held, scrolled = 0, None, 0.0
        if self.highlighted is not None:
            at, held, scrolled = self.highlighted, self._rows[self.highlighted][1], self.scroll_y
        self._rows = rows
        self.set_options(Option(label, disabled=inert) for label, _, inert in rows)
        open_rows = (number for number, (_, _, inert) in enumerate(rows) if not inert)
        self.highlighted = min(
            open_rows, key=lambda n: (bool(held) and rows[n][1] != held, abs(n - at)), default=None
        )
        self.scroll_to(y=scrolled, animate=False)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if place := self._rows[event.option_index][1]:
            self._go(place)


class Summary(VerticalGroup):
    """A title with the periods to choose from, and the figures of the one that is chosen."""

    DEFAULT_CSS = """
    Summary { margin-bottom: 1; }
    Summary .periods { border-bottom: solid $line; }
    Summary .name { width: 1fr; text-style: bold; }
    Summary Chip { margin-left: 2; }
    Summary .figure { width: auto; margin-right: 4; }
    """
    app: "RoostApp"

    async def show(self, title: str, periods: Periods, figures: list[Figure]) -> None:
        chips, offers = [], []
        for link in periods.links:
            go = partial(self.app.go, link.place, replace=True)
            style = "bold underline $primary" if link == periods.current else text.MUTED
            chips.append(Chip(text.flat(link.label, style), go))
            offers.append(Command(f"Show {link.label.lower()}", go, link.key))
        self.query_ancestor(Pane).offer(offers)
        async with self.batch():
            await self.remove_children()
            await self.mount(
                HorizontalGroup(Static(title, classes="name"), *chips, classes="periods"),
                HorizontalGroup(*(Static(_figure(one), classes="figure") for one in figures)),
            )


def fitted(words: Content, cells: int) -> Content:
    return words.truncate(cells, ellipsis=True, pad=True)


def _figure(figure: Figure) -> Content:
    value = text.flat(figure.value, f"bold $tone-{figure.tone}" if figure.tone else "bold")
    return Content.assemble(value, "\n", text.muted(figure.label))
