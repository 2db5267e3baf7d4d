"""A conversation, what it waits for, and the composer."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from roost.ui import conversation, items
from roost.web.page import Page


async def show(page: Page) -> AsyncIterator[str]:
    async with aclosing(conversation.followed(page.desk, page.place, page.visible)) as states:
        async for now in states:
            cards = items.cards(page.desk, now.composer.session)
            yield page.draw("session.html", now=now, cards=cards, empty=conversation.EMPTY)
