"""The routes of the page itself: its shell and files, its socket, and its actions."""

from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket

from roost.agents.api import Json
from roost.core.errors import Code, RoostError
from roost.core.style import safe
from roost.ui import actions
from roost.ui.desk import Desk
from roost.ui.places import Place
from roost.web import operations
from roost.web.live import Tab
from roost.web.page import templates
from roost.web.views import session

STATIC = Path(__file__).with_name("static")


class Act(Struct):
    """An action comes back whole, so it can be tried again after the server has restarted."""

    do: str
    fields: Json
    entries: dict[str, actions.Entry]
    key: str
    agreed: str = ""


def routes(desk: Desk) -> list[BaseRoute]:
    styles = "".join(sheet.read_text() for sheet in sorted(STATIC.glob("styles/*.css")))

    async def live(socket: WebSocket) -> None:
        await Tab(desk, socket).serve()

    return [
        WebSocketRoute("/live", live),
        Route("/act", partial(_act, desk), methods=["POST"]),
        Route("/aside", partial(session.aside, desk), methods=["POST"]),
        Route("/static/roost.css", Response(styles, media_type="text/css")),
        Mount("/static", StaticFiles(directory=STATIC)),
        Route("/{place:path}", _shell),
    ]


async def _shell(request: Request) -> Response:
    """The same for every place, whose view then comes by the socket."""
    status = 200
    try:
        Place.at(request.url.path)
    except RoostError:
        status = 404
    return HTMLResponse(templates.get_template("shell.html").render(), status)


async def _act(desk: Desk, request: Request) -> Response:
    answer: Json
    try:
        act = msgspec.json.decode(await request.body(), type=Act)
        asked = actions.filled(msgspec.convert(act.fields, operations.named(act.do)), act.entries)
        outcome = await actions.perform(desk, asked, act.key, act.agreed)
        place = outcome.place and outcome.place.url
        answer = {"said": safe(outcome.said), "go": place, "question": outcome.question}
    except msgspec.DecodeError as error:
        answer = {"error": RoostError(Code.INVALID_INPUT, str(error)).to_json()}
    except RoostError as error:
        words = {"message": safe(error.message), "recover": safe(error.recover)}
        answer = {"error": {"code": error.code, **words}}
    return Response(msgspec.json.encode(answer), media_type="application/json")
