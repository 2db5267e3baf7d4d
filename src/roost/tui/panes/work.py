"""One work: what waits for you, its tasks as a picture, and the selected one beneath that."""

import asyncio

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from roost.tui import text
from roost.tui.guard import Guard
from roost.tui.heading import HeadingBar
from roost.tui.pane import Pane
from roost.tui.sheets import GraphView, SheetView
from roost.ui import tasks, works
from roost.ui.actions import Action

TALL = 36  # rows, in which a task that nobody chose still leaves room for the picture


class View(Pane):
    DEFAULT_CSS = """
    View > #stalls { height: auto; max-height: 30%; border-bottom: solid $line; }
    View > #stalls { overflow-x: hidden; scrollbar-gutter: auto; display: none; }
    View > #task { height: 40%; border-top: solid $line; display: none; }
    View > #task:focus { border-top: solid $primary; }
    """
    FOCUS = "GraphView"

    _viewed: works.Viewed | None = None

    def compose(self) -> ComposeResult:
        self._stale = asyncio.Event()
        yield HeadingBar()
        yield SheetView("stalls")
        yield Static(id="legend")
        yield GraphView(self.place.query.get("task", ""))
        yield SheetView("task")

    async def follow(self) -> None:
        self.run_worker(self._follow_task)  # type: ignore[arg-type]
        picture = self.query_one(GraphView)
        async for viewed in works.followed(self.desk, self.place.id):
            self._viewed = viewed
            self.query_one(HeadingBar).show(viewed.heading)
            legend = Content("  ").join(text.toned(words, tone) for words, tone in viewed.legend)
            lines = filter(None, [legend, text.muted(viewed.note)])
            self.query_one("#legend", Static).update(Content("\n").join(lines))
            stalls = self.query_one("#stalls", SheetView)
            stalls.display = bool(viewed.stalls)
            stalls.show(viewed.waiting)
            if "task" not in self.place.query and (viewed.stalls or self.app.size.height >= TALL):
                picture.point_at(viewed.suggested(picture.selected))
            await picture.show(viewed.graph)
            self._stale.set()

    def on_graph_view_selected(self, event: GraphView.Selected) -> None:
        self.place = self.place.having(task=event.id or None)
        self.offer([])  # they were another task's
        self._stale.set()

    async def _follow_task(self) -> None:
        guard, offered = Guard(self), list[Action]()
        self.app.message_signal.subscribe(self, guard.heard, immediate=True)
        while await self._stale.wait():
            self._stale.clear()
            if not (viewed := self._viewed):
                continue
            id = self.query_one(GraphView).selected
            sections = await tasks.read(self.desk, viewed.work, id)
            if id == self.query_one(GraphView).selected:
                stalls, task = self.query(SheetView)
                task.display = bool(sections)
                task.show(sections)
                actions = [one for one in task.offers + stalls.offers if isinstance(one, Action)]
                if actions != offered:
                    guard.stir()
                self.offer(map(guard.over, offered := actions))
