"""One run: what it waits for, and then a tab at a time."""

from textual.app import ComposeResult

from roost.tui.heading import HeadingBar
from roost.tui.items import Items
from roost.tui.pane import Pane
from roost.tui.sheets import SheetView
from roost.ui import runs


class View(Pane):
    DEFAULT_CSS = "View > Items > CardView { margin-bottom: 1; }"
    FOCUS = "SheetView"

    def compose(self) -> ComposeResult:
        yield HeadingBar()
        yield SheetView()

    async def follow(self) -> None:
        sheet = self.query_one(SheetView)
        async for heading, sections in runs.followed(self.desk, self.place):
            if not self.query(Items):  # which needs its id, where the place may have its name
                await self.mount(Items(self.desk, heading.row.id), before=sheet)
            self.query_one(HeadingBar).show(heading)
            sheet.show(sections)
            self.offer(offer for one in sections for offer in one.offers)
