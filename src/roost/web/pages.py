"""The routes of the page itself: its shell and files, its socket, and its actions."""

import hashlib
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from roost.core.errors import RoostError
from roost.ui.desk import Desk
from roost.ui.places import Place
from roost.web import acting
from roost.web.live import Tab
from roost.web.page import SOURCES, templates

STATIC = Path(__file__).with_name("static")
KINDS = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def routes(desk: Desk) -> list[BaseRoute]:
    """The files are read now, so that an upgrade under this server leaves its page whole.

    A tab reloads when it comes back to a server of another edition.
    """
    files = {path.name: path.read_text() for path in STATIC.glob("*.*") if path.suffix in KINDS}
    files["roost.css"] = "".join(map(Path.read_text, sorted(STATIC.glob("styles/*.css"))))
    edition = hashlib.sha256(repr(sorted((files | SOURCES).items())).encode()).hexdigest()[:16]

    async def live(socket: WebSocket) -> None:
        await Tab(desk, socket).serve()

    async def shell(request: Request) -> Response:
        """The same for every place, whose view then comes by the socket."""
        html = templates.get_template("shell.html").render(edition=edition)
        return HTMLResponse(html, _status(request.url.path), {"roost-edition": edition})

    return [
        WebSocketRoute("/live", live),
        *acting.routes(desk),
        *(
            Route(f"/static/{name}", Response(text, media_type=KINDS[Path(name).suffix]))
            for name, text in files.items()
        ),
        Route("/{place:path}", shell),
    ]


def _status(path: str) -> int:
    try:
        Place.at(path)
    except RoostError:
        return 404
    return 200
