"""Starting a session."""

from collections.abc import AsyncIterator

from roost.ui import starting
from roost.web.page import Page


async def show(page: Page) -> AsyncIterator[str]:
    yield page.draw("start.html", start=await starting.session(page.desk, page.place))
