"""One run: what it waits for, and then a tab at a time."""

from collections.abc import AsyncIterator

from roost.ui import items, runs
from roost.web import sheets
from roost.web.page import Page

ASIDE = 440  # pixels, as in sheets.css


async def show(page: Page) -> AsyncIterator[str]:
    room = sheets.room(min(page.width, ASIDE))
    async for heading, sections in runs.followed(page.desk, page.place):
        cards = items.cards(page.desk, heading.row.id)
        yield page.draw("run.html", heading=heading, sections=sections, cards=cards, room=room)
        await page.visible.wait()
