"""What stands beside the list while nothing is open."""

from collections.abc import AsyncIterator

from roost.ui import triage
from roost.web.page import Page


async def show(page: Page) -> AsyncIterator[str]:
    async for _ in page.desk.changes():
        yield page.draw("home.html", groups=triage.grouped(page.desk), titles=triage.TITLES)
