"""One run: what it waits for, and then a tab at a time."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import HorizontalGroup

from roost.tui import text
from roost.tui.heading import CURRENT, HeadingBar
from roost.tui.items import Items
from roost.tui.keys import Chip
from roost.tui.pane import Command, Pane
from roost.tui.sheets import SheetView
from roost.ui import runs


class View(Pane):
    DEFAULT_CSS = """
    View > #run-tabs { margin-bottom: 1; }
    View > #run-tabs > Chip { margin-right: 3; }
    """
    FOCUS = "SheetView"

    def compose(self) -> ComposeResult:
        yield HeadingBar()
        yield HorizontalGroup(id="run-tabs")
        yield SheetView()

    async def follow(self) -> None:
        bar = self.query_one("#run-tabs")
        async for viewed in runs.followed(self.desk, self.place):
            tabs = [
                Command(tab.label, partial(self.app.go, tab.place, replace=True), tab.key)
                for tab in viewed.tabs
            ]
            if not bar.children:
                await self.mount(Items(self.desk, viewed.heading.row.id), before=bar)
                for tab in tabs:
                    current = tab.label == viewed.tab.label
                    label = (
                        text.flat(tab.label, CURRENT) if current else text.keyed(tab.key, tab.label)
                    )
                    bar.mount(Chip(label, tab.run))
            self.query_one(HeadingBar).show(viewed.heading)
            self.query_one(SheetView).show(viewed.sections)
            self.offer([offer for one in viewed.sections for offer in one.offers])
            self.offer([*self.ranked["session"], *tabs], "session")
