"""The frontends' protocol over HTTP. A caller is one frontend of each host that it names."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute, Route

from roost.core import origin
from roost.core.errors import Code, RoostError
from roost.sdk.client import Client
from roost.web import answers
from roost.web.calling import fields_of
from roost.web.links import Link

# The daemon would take any operation on the same connection, and some are not for here.
VERBS = (
    *("start", "say", "answer", "stop", "force", "afk", "claim", "release", "board"),
    *("aside", "unaside", "status", "detach", "quit"),
)
AFTER_POST = 60.0  # seconds that a frontend stays for another post
AFTER_STREAM = 2.0  # and for its stream to be opened again
EVENTS = "text/event-stream"
UNBUFFERED = {"x-accel-buffering": "no"}  # or nginx would hold events back


class Held:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._links: dict[tuple[str, str, str], Link] = {}
        self._opening = asyncio.Lock()

    def routes(self) -> list[BaseRoute]:
        return [
            Route("/held/stream", self._stream),
            Route("/held/{do}", self._post, methods=["POST"]),
        ]

    async def _post(self, request: Request) -> Response:
        if (verb := request.path_params["do"]) not in VERBS:
            raise RoostError(Code.NOT_FOUND, f"no such request: {verb!r}")
        link = await self._link(request, fields := await fields_of(request))
        fields |= {"do": verb, "origin": origin.origin()}
        fields.setdefault("idempotency_key", request.headers.get("idempotency-key"))
        with link.used(AFTER_POST):
            reply = await link.ask(fields)
        return answers.json(reply, 200 if reply["ok"] else 409)

    async def _stream(self, request: Request) -> Response:
        if request.method == "HEAD":  # which would otherwise never end
            return Response(media_type=EVENTS)
        link = await self._link(request, request.query_params)
        seen = request.headers.get("last-event-id", "")[:18]

        async def events() -> AsyncIterator[bytes]:
            with link.used(AFTER_STREAM):
                async for event in link.events(int(seen) if seen.isdecimal() else 0):
                    yield event

        return StreamingResponse(events(), headers=UNBUFFERED, media_type=EVENTS)

    async def _link(self, request: Request, fields: Mapping[str, object]) -> Link:
        workspace, slot = fields.get("workspace") or ".", fields.get("slot") or ""
        if not isinstance(workspace, str) or not isinstance(slot, str) or "\0" in workspace:
            raise RoostError(Code.INVALID_INPUT, "a workspace is a path, and a slot is text")
        key = request.state.caller, os.path.realpath(workspace), slot
        async with self._opening:
            self._links = {key: link for key, link in self._links.items() if not link.last_word}
            if key not in self._links:
                self._links[key] = await self._hello(*key[1:])
            return self._links[key]

    async def _hello(self, workspace: str, slot: str) -> Link:
        socket = await self._client.detached()
        _, link = await asyncio.get_running_loop().create_unix_connection(Link, sock=socket)
        hello = {"do": "hello", "workspace": workspace, "slot": slot}
        with link.used(AFTER_POST):
            reply = await link.ask(hello | {"name": "browser", "kind": "web"})
        if not reply["ok"]:
            link.close()
            raise RoostError(Code.NOT_FOUND, reply["why"])
        return link
