"""One work: what waits for you, its tasks as a picture, and the selected one."""

import asyncio
from collections.abc import AsyncIterator

from roost.ui import tasks, works
from roost.web import sheets
from roost.web.page import Page

ROOMY, ASIDE = 900, 360  # pixels: of a view in which a task stands beside the picture, and of that


async def show(page: Page) -> AsyncIterator[str]:
    selected = chosen = page.place.query.get("task", "")
    beside = page.width >= ROOMY
    room = sheets.room(page.width - ASIDE * beside)
    async for viewed in works.followed(page.desk, page.place.id):
        if beside and not chosen:
            selected = viewed.suggested(selected)
        layout = await asyncio.to_thread(viewed.graph.laid_out, room)
        sections = await tasks.read(page.desk, viewed.work, selected)
        drawn = {"viewed": viewed, "layout": layout, "sections": sections}
        yield page.draw("work.html", selected=selected, beside=beside, **drawn)
        await page.visible.wait()
