"""Usage: totals, a chart and bars."""

from collections.abc import AsyncIterator

from roost.ui import usage
from roost.web.page import Page


async def show(page: Page) -> AsyncIterator[str]:
    async for sheet in usage.followed(page.desk, page.place):
        yield page.draw("usage.html", sheet=sheet, nothing=usage.NOTHING)
        await page.visible.wait()
