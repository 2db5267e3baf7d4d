"""A conversation, what it waits for, and the composer."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from roost.asides.api import Aside
from roost.ui import composing, conversation, items
from roost.ui.desk import Desk
from roost.web.calling import fields_of
from roost.web.page import Page, templates


async def show(page: Page) -> AsyncIterator[str]:
    async with aclosing(conversation.followed(page.desk, page.place, page.visible)) as states:
        async for now in states:
            cards = items.cards(page.desk, now.composer.session)
            yield page.draw("session.html", now=now, cards=cards, empty=conversation.EMPTY)


async def aside(desk: Desk, request: Request) -> Response:
    """The answer to a side question, drawn. It is no part of the view, which goes on meanwhile."""
    fields = await fields_of(request)
    asked = Aside(str(fields.get("session")), str(fields.get("text")))
    *_, answer = await composing.answered(desk, asked)
    return HTMLResponse(templates.get_template("aside.html").render(answer=answer))
