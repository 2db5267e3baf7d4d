"""What the page posts: an action, or a side question.

Either goes on if the tab hangs up, as a sleeping phone does. It asks again by the same key.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from roost.agents.api import Json
from roost.asides.api import Aside
from roost.core.errors import Code, RoostError
from roost.core.style import safe
from roost.ui import actions, composing
from roost.ui.desk import Desk
from roost.web import answers, operations
from roost.web.calling import hang_up
from roost.web.page import templates
from roost.web.racing import first

Work = Callable[[Desk, bytes], Coroutine[Any, Any, Json]]


class Act(Struct):
    """An action comes back whole, so it can be tried again after the server has restarted."""

    do: str
    fields: Json
    entries: dict[str, actions.Entry]
    key: str
    agreed: str = ""


class Question(Struct):
    session: str
    text: str
    key: str


def routes(desk: Desk) -> list[BaseRoute]:
    under_way: set[asyncio.Task[Json]] = set()

    def route(path: str, work: Work) -> Route:
        async def finished(body: bytes) -> Json:
            under_way.add(task := asyncio.create_task(_or_why_not(work(desk, body))))
            task.add_done_callback(under_way.discard)
            return await asyncio.shield(task)

        async def answer(request: Request) -> Response:
            return answers.json(await first(finished(await request.body()), hang_up(request)))

        return Route(path, answer, methods=["POST"])

    return [route("/act", _act), route("/aside", _aside)]


async def _act(desk: Desk, body: bytes) -> Json:
    act = msgspec.json.decode(body, type=Act)
    asked = actions.filled(msgspec.convert(act.fields, operations.named(act.do)), act.entries)
    outcome = await actions.perform(desk, asked, act.key, act.agreed)
    place = outcome.place and outcome.place.url
    return {"said": safe(outcome.said), "go": place, "question": outcome.question}


async def _aside(desk: Desk, body: bytes) -> Json:
    asked = msgspec.json.decode(body, type=Question)
    *_, answer = await composing.answered(desk, Aside(asked.session, asked.text), asked.key)
    return {"html": templates.get_template("aside.html").render(id=asked.key, answer=answer)}


async def _or_why_not(work: Coroutine[Any, Any, Json]) -> Json:
    try:
        return await work
    except msgspec.DecodeError as error:
        return {"error": RoostError(Code.INVALID_INPUT, str(error)).to_json()}
    except RoostError as error:
        words = {"message": safe(error.message), "recover": safe(error.recover)}
        return {"error": {"code": error.code, **words}}
