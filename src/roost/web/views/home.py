"""What stands beside the list while nothing is open: how things stand, and what can be answered."""

from collections.abc import AsyncIterator

from roost.ui import items, triage
from roost.web.page import Page

MOST_ASKERS = 8  # the rest come up as these are answered


async def show(page: Page) -> AsyncIterator[str]:
    async for _ in page.desk.changes():
        groups = triage.grouped(page.desk)
        askers = groups.get("needs", [])[:MOST_ASKERS] if page.width else []  # a phone hides it
        asked = {row.id: items.cards(page.desk, row.id) for row in askers}
        cards = {card.id: card for some in asked.values() for card in some}  # runs repeat some
        cardless = [row for row in askers if not asked[row.id]]
        yield page.draw("home.html", groups=groups, cards=cards.values(), cardless=cardless)
