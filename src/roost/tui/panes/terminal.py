"""A terminal session: what it asks, its screen as it is now, and the way in."""

import asyncio
import re

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import ScrollableContainer
from textual.content import Content
from textual.widgets import Static

from roost.core.errors import RoostError
from roost.core.style import plain, safe
from roost.sessions.api import Session
from roost.terminals.api import ReadOutput, ShowScreen
from roost.tui import text
from roost.tui.heading import HeadingBar
from roost.tui.items import Items
from roost.tui.pane import Command, Pane
from roost.ui import sessions

PAUSE = 0.15  # seconds between looks at a screen that never rests
FOR_EVER = 86400.0
_STYLE = re.compile(r"(\x1b\[[0-9;:]*m)")


class View(Pane):
    DEFAULT_CSS = """
    #window { height: 1fr; background: $surface; }
    #screen { width: auto; }
    #way-in { height: 1; }
    """
    FOCUS = "#window"

    def compose(self) -> ComposeResult:
        yield HeadingBar()
        yield ScrollableContainer(Static(id="screen"), id="window")
        yield Static(id="way-in")

    async def follow(self) -> None:
        watched = None
        async for now in sessions.followed(self.desk, self.place.id):
            session = now.session
            self.query_one(HeadingBar).show(sessions.heading(self.desk, session))
            if not watched:
                await self.mount(Items(self.desk, session.id))
            if watched != (watched := (session.runtime.generation, session.runtime.state)):
                self._show_way_in(session)
                self.run_worker(self._watch_screen(session), group="screen", exclusive=True)

    def _show_way_in(self, session: Session) -> None:
        async def attach() -> None:
            if complaint := await self.app.lend_terminal("attach", session.id):
                self.app.say(complaint, failed=True)

        live = session.runtime.state == "live"
        self.offer([Command("Attach", attach, key) for key in ("enter", "t")] * live)
        words = "Once attached, Ctrl-] comes back." if live else "This was its last screen."
        self.query_one("#way-in", Static).update(text.muted(words))

    async def _watch_screen(self, session: Session) -> None:
        """Where the output ends is asked before the screen is, so that nothing falls between."""
        id = session.id
        try:
            while True:
                end = await self.desk.call(ReadOutput(id, max_bytes=1))
                self._draw(_styled((await self.desk.call(ShowScreen(id, ansi=True))).lines))
                if session.runtime.state != "live":
                    return
                await asyncio.sleep(PAUSE)
                await self.desk.call(ReadOutput(id, end.generation, end.next_offset, 1, FOR_EVER))
        except RoostError as error:
            self._draw(text.failure(error))

    def _draw(self, screen: Content) -> None:
        """Of a screen that is too tall it shows the foot, unless someone has scrolled up."""
        window = self.query_one("#window")
        self.query_one("#screen", Static).update(screen)
        if window.is_vertical_scroll_end:
            self.call_after_refresh(window.scroll_end, animate=False, x_axis=False)


def _styled(lines: list[str]) -> Content:
    """Of all that a program may have written, only its colours and styles are obeyed."""
    while lines and not plain(lines[-1]).strip():
        lines.pop()
    pieces = _STYLE.split("\n".join(lines))
    pieces[::2] = map(safe, pieces[::2])
    return Content.from_rich_text(Text.from_ansi("".join(pieces)))
