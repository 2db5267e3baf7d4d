"""Search. static/search.js puts what is typed into the address, which draws this afresh."""

from collections.abc import AsyncIterator

from roost.ui import search
from roost.web.page import Page


async def show(page: Page) -> AsyncIterator[str]:
    filters = await search.filters(page.desk, page.place)
    results = await search.results(page.desk, page.place)
    yield page.draw("search.html", hint=search.HINT, filters=filters, results=results)
