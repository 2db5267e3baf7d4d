"""All runs and works."""

from collections.abc import AsyncIterator

from roost.ui import works
from roost.web import sheets
from roost.web.page import Page


async def show(page: Page) -> AsyncIterator[str]:
    async for sections in works.listed(page.desk, page.place):
        yield page.draw("runs.html", sections=sections, room=sheets.room(page.width))
        await page.visible.wait()
