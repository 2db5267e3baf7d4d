"""Choosing a flow, and starting it."""

from collections.abc import AsyncIterator

from roost.ui import starting
from roost.web.page import Page


async def show(page: Page) -> AsyncIterator[str]:
    if page.place.id:
        yield page.draw("start.html", start=await starting.flow(page.desk, page.place))
    else:
        yield page.draw("flows.html", library=await starting.library(page.desk, page.place))
