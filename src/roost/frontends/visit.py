"""A connection in this protocol: hello comes first, and each request waits for the one before."""

import asyncio

from roost.agents.api import Json
from roost.core import wire
from roost.core.errors import Code, RoostError
from roost.frontends import fields
from roost.frontends.feed import message
from roost.frontends.frontend import HAS_CLOSED, Frontend, Socket
from roost.frontends.service import Frontends, NotHeld, locate
from roost.sessions.peer import Peer, default_name, user_of


class Visit:
    def __init__(self, service: Frontends, socket: Socket, peer: Peer) -> None:
        self._service = service
        self._socket = socket
        self._peer = peer
        self._order = asyncio.Lock()
        self._frontend: Frontend | None = None

    async def perform(self, request: Json) -> Json:
        async with self._order:
            if self._frontend is None:
                return await self._first(request)
            if request.get("do") == "hello":
                raise RoostError(Code.CONFLICT, "this frontend has already said hello")
            if request.get("do") != "aside":
                return await self._frontend.perform(request)
        return await self._frontend.perform(request)  # an agent's answer may take minutes

    async def finish(self) -> None:
        """Leave, after the requests that have been sent."""
        async with self._order:
            self.leave()

    def leave(self) -> None:
        if self._frontend:
            self._frontend.let_go()

    async def _first(self, request: Json) -> Json:
        try:
            if request.get("do") == "hello":
                return await self._hello(request)
            if request.get("workspace"):
                self._service.require_possible(*locate(request, self._peer))
        except NotHeld:
            self._socket.end()
            raise
        raise RoostError(Code.INVALID_INPUT, "a frontend says hello first")

    async def _hello(self, request: Json) -> Json:
        peer, kind = self._peer, fields.text(request, "kind") or "sdk"
        peer.require_owner("be a frontend")
        self._service.require_possible(*(place := locate(request, peer)))
        name = fields.text(request, "name")
        name = name or default_name(kind, user_of(fields.origin(request, peer)))
        frontend = self._frontend = self._service.attach(*place, name, kind, self._socket, peer)
        await frontend.feed.publish()
        if frontend.feed.closing:
            raise RoostError(Code.CONFLICT, HAS_CLOSED)
        if frontend.gone:
            raise RoostError(Code.CONFLICT, "the frontend went while it was saying hello")
        client, host = frontend.client, frontend.host
        who = {"client": client.client, "name": client.name, "kind": client.kind}
        where = {"workspace": host.workspace, "slot": host.slot, "pid": self._service.daemon.pid}
        welcome = message("welcome", **who, **where, protocol=wire.PROTOCOL)
        frontend.follower.greet(welcome, replay=request.get("replay") is not False)
        self._socket.follow(frontend.follower)
        return {"client": client.client}
