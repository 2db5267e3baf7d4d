"""Keys on the screen: in the footer, and all of them on a sheet."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Static

from roost.core.style import age, line
from roost.tui import text
from roost.tui.pane import Offer

if TYPE_CHECKING:
    from roost.tui.app import RoostApp

LABEL = 24  # cells
GAP = 2
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
FRAME = 0.1  # seconds
GLANCE = 0.25  # seconds within which an action needs no sign that it is going


class Chip(Static):
    """A few words that can be clicked."""

    ALLOW_SELECT = False

    def __init__(self, label: Content, run: Callable[[], object]) -> None:
        super().__init__(label)
        self._run = run

    def on_click(self) -> None:
        self._run()


class Footer(Widget):
    """What is under way, and then as many keys as fit. Those at its right are always there."""

    ALLOW_SELECT = False
    app: "RoostApp"

    def __init__(self) -> None:
        super().__init__()
        self._spots: list[tuple[range, Offer]] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, self._changed)
        self.app.screen_change_signal.subscribe(self, self._changed)

    def _changed(self, _: object) -> None:
        self.auto_refresh = FRAME if self.app.acting.going else None
        self.refresh()

    def render(self) -> Content:
        drawn, self._spots = self._progress(), []
        left, right = self.app.offers.for_footer()
        edge = self.size.width - sum(_hint(offer).cell_length + GAP for offer in right)
        for offer in left:
            if drawn.cell_length + _hint(offer).cell_length > edge:
                break
            drawn = self._added(drawn, offer)
        drawn = drawn.truncate(max(edge + GAP, 0), pad=True)
        for offer in right:
            drawn = self._added(drawn, offer)
        return drawn.rstrip()

    def on_click(self, event: events.Click) -> None:
        self.render()  # an offer may have been replaced by one that looks the same
        for cells, offer in self._spots:
            if event.x - self.gutter.left in cells:
                self.app.take(offer)

    def _added(self, drawn: Content, offer: Offer) -> Content:
        hint, start = _hint(offer), drawn.cell_length
        self._spots.append((range(start, start + hint.cell_length), offer))
        return drawn + hint + " " * GAP

    def _progress(self) -> Content:
        going = list(self.app.acting.going.values())
        if not going or (taken := time.monotonic() - going[0].since) < GLANCE:
            return Content()
        turn = SPINNER[int(taken / FRAME) % len(SPINNER)]
        more = f" and {len(going) - 1} more" * (len(going) > 1)
        words = f"{turn} {line(going[0].label, LABEL)} {age(taken)}{more}"
        return text.toned(words, "working") + " " * GAP


class Sheet(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss")]
    AUTO_FOCUS = "VerticalScroll"

    def __init__(self, sections: dict[str, list[Offer]]) -> None:
        super().__init__()
        self._sections = {title: offers for title, offers in sections.items() if offers}

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog, HorizontalGroup():
            dialog.border_title, dialog.border_subtitle = "Keys", "esc closes"
            for title, offers in self._sections.items():
                keys = [text.spelled(offer.key) for offer in offers]
                width = max(map(len, keys)) + GAP
                lines = (
                    text.inert(key.ljust(width), text.KEY) + text.flat(offer.label)
                    for key, offer in zip(keys, offers, strict=True)
                )
                yield Static(Content("\n").join([Content.styled(title, "bold"), *lines]))


def _hint(offer: Offer) -> Content:
    return text.keyed(offer.key, line(offer.label, LABEL))
