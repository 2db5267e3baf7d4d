"""All runs and works."""

from textual.app import ComposeResult
from textual.widgets import Static

from roost.tui.pane import Pane
from roost.tui.sheets import SheetView
from roost.ui import works


class View(Pane):
    def compose(self) -> ComposeResult:
        yield Static("Runs and work", classes="top")
        yield SheetView()

    async def follow(self) -> None:
        async for sections in works.listed(self.desk, self.place):
            self.query_one(SheetView).show(sections)
            self.offer(offer for one in sections for offer in one.offers)
