"""One item, with all the room there is."""

from textual.app import ComposeResult
from textual.containers import Vertical

from roost.tui.items import show
from roost.tui.pane import Pane
from roost.ui import items
from roost.ui.places import Link


class View(Pane):
    FOCUS = ".body"
    DEFAULT_CSS = "View > .alone { padding-top: 1; }"

    def compose(self) -> ComposeResult:
        yield Vertical(classes="alone")

    async def follow(self) -> None:
        async for card in items.followed(self.desk, self.place):
            asker = Link(f"Open the {card.asker.place.view}", card.asker.place, "g")
            await show(self.query_one(Vertical), card, [asker], named=True)
            if self.app.entered and not self.app.focused:
                self.enter()
