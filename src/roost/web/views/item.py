"""One item, which is where a notification leads."""

from collections.abc import AsyncIterator

from roost.ui import items
from roost.web.page import Page


async def show(page: Page) -> AsyncIterator[str]:
    async for card in items.followed(page.desk, page.place):
        yield page.draw("item.html", card=card)
