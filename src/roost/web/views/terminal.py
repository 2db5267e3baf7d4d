"""A session's terminal. Its bytes have a socket of their own: see `roost.web.viewer`."""

from collections.abc import AsyncIterator

from roost.ui import items, sessions
from roost.web.page import Page


async def show(page: Page) -> AsyncIterator[str]:
    async for now in sessions.followed(page.desk, page.place.id):
        heading = sessions.heading(page.desk, now.session)
        waiting = items.cards(page.desk, now.session.id)
        # One that says only to come here would take room from what it is about.
        cards = [card for card in waiting if "terminal" not in (to.place.view for to in card.links)]
        yield page.draw("terminal.html", heading=heading, session=now.session, cards=cards)
