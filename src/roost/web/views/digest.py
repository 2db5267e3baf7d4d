"""What happened while you were away."""

from collections.abc import AsyncIterator

from roost.ui import digest
from roost.web.page import Page


async def show(page: Page) -> AsyncIterator[str]:
    async for story in digest.followed(page.desk, page.place):
        yield page.draw("digest.html", story=story, nothing=digest.NOTHING)
        await page.visible.wait()
