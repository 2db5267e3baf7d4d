"""All runs and works."""

from textual.app import ComposeResult

from roost.tui.pane import Pane
from roost.tui.sheets import SheetView
from roost.ui import works


class View(Pane):
    DEFAULT_CSS = "View > #listed { margin-top: 1; }"

    def compose(self) -> ComposeResult:
        yield SheetView("listed")

    async def follow(self) -> None:
        async for sections in works.listed(self.desk, self.place):
            self.query_one(SheetView).show(sections)
            self.offer(offer for one in sections for offer in one.offers)
