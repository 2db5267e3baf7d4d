"""What every request and WebSocket has to pass, and the headers that every answer gets."""

import asyncio
import re
from contextlib import suppress
from urllib.parse import quote, urlencode, urlsplit

from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roost.core import websites, wire
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.web import answers
from roost.web.answers import Refusal
from roost.web.passes import COOKIE_LIFE, Passes
from roost.web.visitors import Visitors

LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
UPLOADS = "/api/uploads"
MAX_BODY, MAX_UPLOAD = wire.MAX_PAYLOAD, 5 << 20  # what the daemon takes: a request, an attachment
POLICY = (
    "default-src 'self'",
    "img-src 'self' data: blob:",
    "style-src-elem 'self' 'unsafe-inline'",  # xterm.js makes style elements
    *("object-src 'none'", "frame-src 'none'", "base-uri 'none'"),
    *("form-action 'self'", "frame-ancestors 'none'"),
)
HEADERS = {
    b"content-security-policy": "; ".join(POLICY).encode(),
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"no-referrer",
    b"cross-origin-opener-policy": b"same-origin",
    b"cross-origin-resource-policy": b"same-origin",
    b"cache-control": b"no-store",
}
FILE_HEADERS = HEADERS | {b"cache-control": b"private, no-cache"}  # kept while their ETag holds


class Guard:
    def __init__(self, app: ASGIApp, home: Home, passes: Passes, visitors: Visitors) -> None:
        self._app = app
        self._home = home
        self._passes = passes
        self._visitors = visitors

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = dict(message["headers"])
                usual = FILE_HEADERS if b"etag" in own else HEADERS
                added = (header for header in usual.items() if header[0] not in own)
                message["headers"] = [*message["headers"], *added]
            await send(message)

        asking, answer = HTTPConnection(scope), self._app
        try:
            answer = await self._admit(asking) or answer
        except RoostError as error:
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close"})  # which the client sees as 403
            answer = answers.refusal(asking, error)
        with suppress(ClientDisconnect):
            await answer(scope, _limited(asking, receive), send_with_headers)

    async def _admit(self, asking: HTTPConnection) -> Response | None:
        """Raises, or returns a redirect for a browser that is signing in."""
        passes, offered = self._passes, asking.query_params.get("token", "")
        scheme, _, bearer = asking.headers.get("authorization", "").partition(" ")
        has_token = passes.is_token(bearer.strip() if scheme.lower() == "bearer" else offered)
        asking.state.origin = self._own_origin(asking)
        self._require_own_page(asking, has_token)
        has_cookie = passes.is_cookie(cookie := asking.cookies.get(passes.cookie_name, ""))
        signing_in = bool(offered) and answers.is_visit(asking)
        has_ticket = signing_in and passes.take_ticket(offered)
        if not (has_token or has_cookie or has_ticket):
            raise _stranger(asking)
        ours = await self._visitors.require_owner(asking)
        if not (has_token or has_cookie or ours):  # other users could see the ticket too
            raise _stranger(asking)
        _require_json(asking, has_token)
        asking.state.caller = "" if has_token else cookie
        if not signing_in:
            return None
        response = RedirectResponse(_without_token(asking), 303)
        if not has_cookie:
            cookie = await asyncio.to_thread(passes.cookie)
            secure = asking.state.origin.startswith("https:")
            response.set_cookie(
                passes.cookie_name, cookie, COOKIE_LIFE, secure=secure, httponly=True
            )
        return response

    def _own_origin(self, asking: HTTPConnection) -> str:
        """Any other name may be one that a stranger has pointed at this machine."""
        if LOOPBACK.fullmatch(host := asking.headers.get("host", "").lower()):
            return f"http://{host}"
        url = urlsplit(websites.configured(self._home) or "")
        if url.hostname and re.sub(r":\d+$", "", host).strip("[]") == url.hostname:
            return f"{url.scheme}://{host}"
        cure = "If it is a proxy of yours, give its address to `roost config set web_url`."
        raise RoostError(Code.FORBIDDEN, "Roost does not go by this name", cure)

    def _require_own_page(self, asking: HTTPConnection, has_token: bool) -> None:
        """A page on another port of localhost is of the same site, so it is sent the cookie too."""
        if (named := asking.headers.get("origin")) is None:
            own = has_token or asking.scope["type"] == "http"
        else:  # a proxy may have changed Host, or left out its port
            own = named == asking.state.origin or named == websites.configured(self._home)
        foreign = asking.headers.get("sec-fetch-site") in ("same-site", "cross-site")
        if not own or (foreign and not answers.is_visit(asking)):
            raise RoostError(Code.FORBIDDEN, "only Roost's own page may ask for this")


def _require_json(asking: HTTPConnection, has_token: bool) -> None:
    """Another site's form cannot send that. With the token, a post may have no body at all."""
    if asking.scope.get("method") != "POST" or asking.scope["path"] == UPLOADS:
        return
    kind = asking.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind != "application/json" and (kind or not has_token):
        cure = "Say so in Content-Type, as `curl --json` does."
        raise Refusal(415, Code.INVALID_INPUT, "the body has to be application/json", cure)


def _limited(asking: HTTPConnection, receive: Receive) -> Receive:
    """A body may come in chunks, with no length given."""
    limit, size = MAX_UPLOAD if asking.scope["path"] == UPLOADS else MAX_BODY, 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > limit:
            raise Refusal(413, Code.INVALID_INPUT, f"that is over the limit of {limit >> 20} MiB")
        return message

    return counting


def _stranger(asking: HTTPConnection) -> RoostError:
    if answers.is_visit(asking):
        cure = "Run `roost web`, and open the address that it prints. This browser then stays "
        return Refusal(401, Code.FORBIDDEN, "sign in to Roost", f"{cure}signed in for 30 days.")
    cure = "Send the one that `roost web` printed, as `Authorization: Bearer TOKEN`."
    return Refusal(401, Code.FORBIDDEN, "this needs the server's token", cure)


def _without_token(asking: HTTPConnection) -> str:
    """With one slash in front: two would name another host."""
    rest = urlencode([pair for pair in asking.query_params.multi_items() if pair[0] != "token"])
    return f"/{quote(asking.scope['path'].lstrip('/'))}" + f"?{rest}" * bool(rest)
