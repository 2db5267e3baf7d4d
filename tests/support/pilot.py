"""A person at the TUI, which runs in this process with a world's environment and directory.

@piloted
async def test_something(world):
    async with opened(world, "/session/fix") as tui:
        await tui.sees("Allow")
        await tui.press("y")
"""

import asyncio
import contextlib
import functools
import os
import re
import shutil
import time
from unittest import mock

from textual._xterm_parser import XTermParser

from roost.core.style import Style
from roost.tui.app import RoostApp
from roost.ui.desk import Desk
from roost.ui.places import Place

NARROW, WIDE = (80, 24), (160, 45)
PATIENCE = 60
# Markup, an escape sequence, and a mark that reverses text; and how they must appear.
HOSTILE = "[b]x[/nope][@click=app.quit]\x1b[31m\u202e"
INERT = r"[b]x[/nope][@click=app.quit]\x1b[31m\u202e"


def piloted(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return run


class Watched(RoostApp):
    """It tells of each frame that it draws."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.drawn = asyncio.Event()
        self.raised = []

    def recover(self, error):
        self.raised.append(error)
        super().recover(error)

    def die(self, error):
        self.raised.append(error)
        super().die(error)

    def post_display_hook(self):
        self.drawn.set()


class Tui:
    def __init__(self, app, pilot):
        self.app, self.pilot, self._text = app, pilot, ""
        self.click, self.resize = pilot.click, pilot.resize_terminal

    def text(self):
        """Between two panes nothing can be drawn, and a terminal goes on showing the last."""
        compositor = self.app.screen._compositor
        if all(widget.is_attached for widget in compositor.visible_widgets):
            with contextlib.suppress(Exception):  # the app meets it too, and `check` raises that
                self._text = "\n".join(strip.text for strip in compositor.render_strips())
        return self._text

    def check(self):
        for error in self.app.raised:
            raise error

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self._typed()

    async def _typed(self):
        while self.app.keyboard.waiting and self.app.is_running:
            await asyncio.sleep(0.005)
        await self.pilot.pause()

    async def type(self, text):
        """As fast as a terminal can send it. The pilot would wait after each letter."""
        for key in XTermParser().feed(text.replace("\n", "\r")):
            self.app.post_message(key)
        await self.pilot.pause()
        await self._typed()

    async def until(self, holds):
        """`holds` is tried after each frame."""
        deadline = time.monotonic() + PATIENCE
        while not holds():
            self.check()
            assert time.monotonic() < deadline, f"it never came to that:\n{self.text()}"
            self.app.drawn.clear()
            with contextlib.suppress(TimeoutError):  # what holds may not be drawn
                await asyncio.wait_for(self.app.drawn.wait(), 0.1)

    async def sees(self, *texts):
        await self.until(lambda: all(map(self.text().__contains__, texts)))

    async def loses(self, text):
        await self.until(lambda: text not in self.text())

    async def go(self, url):
        self.app.go(place := Place.at(url))
        await self.until(lambda: self.app.pane.place == place and self.app.pane.is_mounted)

    async def picture(self, path):
        """Save the screen as a PNG, for a person to look at."""
        from playwright.async_api import async_playwright

        await self.pilot.pause()
        svg = re.sub(r"@font-face \{.*?\}", "", self.app.export_screenshot(), flags=re.DOTALL)
        svg = svg.replace("Fira Code", "DejaVu Sans Mono")
        width = 400 + 7 * self.app.size.width
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=CHROMIUM)
            page = await browser.new_page(viewport={"width": width, "height": 900})
            await page.set_content(svg)
            await page.locator("svg").screenshot(path=path)


CHROMIUM = shutil.which("chromium")


@contextlib.asynccontextmanager
async def opened(world, url="/", size=NARROW, theme=None):
    """What a pane raises fails the test when this ends."""
    with (
        mock.patch.dict(os.environ, world.env, clear=True),
        contextlib.chdir(world.work),
        # On a busy machine, keys would go ahead without the pane or the reply that they wait for.
        mock.patch("roost.tui.keyboard.PATIENCE", PATIENCE),
        mock.patch("roost.tui.composer.PATIENCE", PATIENCE),
        mock.patch("roost.tui.pane.LOADING", PATIENCE),
    ):
        desk = Desk(world.home, "tui", Style(home=world.env["HOME"]))
        app = Watched(desk, Place.at(url))
        app.theme = theme or app.theme
        try:
            async with app.run_test(size=size, notifications=True) as pilot:
                yield (tui := Tui(app, pilot))
                tui.check()
                app.exit()  # as a person would: that ends its workers before its widgets
        finally:
            desk.client.close()
