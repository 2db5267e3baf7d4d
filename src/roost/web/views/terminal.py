"""A session's terminal. Its bytes have a socket of their own: see `roost.web.viewer`."""

from collections.abc import AsyncIterator

from roost.ui import sessions
from roost.web.page import Page


async def show(page: Page) -> AsyncIterator[str]:
    async for now in sessions.followed(page.desk, page.place.id):
        heading = sessions.heading(page.desk, now.session)
        yield page.draw("terminal.html", heading=heading, session=now.session)
