"""One frontend, and the verbs that it has once it has said hello."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from roost.agents.api import Json
from roost.asides.drafting import Subject
from roost.core.calls import Caller, Origin
from roost.core.errors import RoostError
from roost.core.operations import Operation
from roost.frontends import fields, folding, launching, sides, snapshots
from roost.frontends.feed import TOO_FAR, Feed, Follower
from roost.frontends.fields import refusal
from roost.frontends.sides import Sides
from roost.frontends.snapshots import Standing
from roost.runs import api, hosts, rows
from roost.runs.presence import Client
from roost.sessions.peer import Peer

if TYPE_CHECKING:
    from roost.frontends.service import Frontends

LET_GO = "let go"
HAS_CLOSED = "this host has closed"
NOT_ATTACHED = "this frontend is not attached"
NOTHING_TO_STOP = "no flow is running, so there is nothing to stop"


class Socket(Protocol):
    """What a frontend needs of its connection."""

    transport: asyncio.Transport

    def follow(self, follower: Follower) -> None: ...
    def let_go(self, why: str) -> None: ...
    def end(self) -> None: ...


class Frontend:
    def __init__(
        self, service: "Frontends", feed: Feed, client: Client, socket: Socket, peer: Peer
    ) -> None:
        self.client = client
        self.caller = Caller(client.name, client=client.client)
        self.feed = feed
        self.host = feed.host
        self.follower = Follower(feed, socket.transport, lambda: self.let_go(TOO_FAR))
        self.sides = Sides(service.asides, service.side_numbers[self.host.id])
        self.gone = ""  # why it was let go
        self._service = service
        self._runs = service.runs
        self._presence = service.runs.presence(self.host.id)
        self._socket = socket
        self._peer = peer

    def let_go(self, why: str = LET_GO) -> None:
        if not self.gone:
            self.gone = why
            self.follower.leave()
            self.sides.close_all()
            self._service.left(self)
            self._socket.let_go(why)

    async def perform(self, request: Json) -> Json:
        """Returns once this frontend has been handed whatever the request has caused so far."""
        verb = request.get("do")
        if not (isinstance(verb, str) and verb in VERBS):
            raise refusal(f"no such request: {verb!r}")
        if self.gone or self.feed.closing:
            raise refusal(HAS_CLOSED if verb == "start" and self.feed.closing else NOT_ATTACHED)
        try:
            return await VERBS[verb](self, request) or {}
        except msgspec.ValidationError as error:
            raise refusal(f"a malformed request: {error}") from None
        finally:
            if not self.gone:
                await self.feed.publish(stale=verb != "status")

    async def _start(self, request: Json) -> Json:
        store = self._runs.store
        operation = launching.operation(store, hosts.get(store, self.host.id), request)
        try:
            id = (await self._do(operation, request, self._origin(request))).run.id
        except RoostError as error:
            raise refusal(HAS_CLOSED) if self.feed.closing else error from None
        while (run := rows.run(store, id)).state == "starting":  # it gets its number once loaded
            await self._runs.log.changed([id])
        if self.feed.closing and not run.going:
            raise refusal(HAS_CLOSED)
        if not run.number:
            raise refusal(f"{run.name} ended before it had loaded: {run.why or 'it was stopped'}")
        # A resumed flow is given its first task again, so a chat's new one is its next line.
        if isinstance(operation, api.Resume) and run.flow == folding.CHAT and request.get("task"):
            key = fields.text(request, "idempotency_key")
            line = api.Say(run.id, request["task"])
            await self._do(line, {"idempotency_key": key and f"{key}:task"})
        return {"run": run.number}

    async def _say(self, request: Json) -> None:
        text = fields.required(request, "text", "a line says something")
        if not (run := self._standing().running):
            raise refusal("no flow is running to say it to")
        await self._do(api.Say(run.id, text, fields.text(request, "to")), request)

    async def _answer(self, request: Json) -> None:
        text = fields.required(request, "text", "an answer says something")
        self._runs.answer(self.host.id, fields.text(request, "question"), text, self.caller)

    async def _stop(self, request: Json) -> None:
        if run := hosts.occupant(self._runs.store, self.host.id):
            await self._do(api.Stop(run.id, linger=False), request)
        elif self._standing().stopping:
            raise refusal("the flow is already stopping: it is closing out the turn it was in")
        else:
            raise refusal(NOTHING_TO_STOP)

    async def _force(self, request: Json) -> Json:
        if not (run := hosts.occupant(self._runs.store, self.host.id) or self._standing().stopping):
            raise refusal(NOTHING_TO_STOP)
        stopped = await self._do(api.Stop(run.id, force=True, linger=False), request)
        return {"closed": stopped.closed}

    async def _afk(self, request: Json) -> None:
        if not isinstance(on := request.get("on"), bool):
            raise refusal("afk is on or off")
        self._runs.set_away(self.host.id, on, fields.text(request, "role"), self.caller)

    async def _claim(self, request: Json) -> None:
        self._presence.claim(self.caller, fields.text(request, "role"), bool(request.get("take")))

    async def _release(self, request: Json) -> None:
        self._presence.release(self.caller, fields.text(request, "role"))

    async def _board(self, request: Json) -> None:
        if not ((run := self._standing().last) and run.has_board):
            raise refusal("this run has no board")
        line = api.UseBoard(run.id, fields.text(request, "key"), fields.text(request, "value"))
        await self._do(line, request)

    async def _aside(self, request: Json) -> Json:
        if name := fields.text(request, "side"):
            if "answered" in request:
                return await self.sides.answer(name, fields.text(request, "answered"))
            return await self.sides.ask(name, fields.text(request, "prompt"))
        if key := fields.text(request, "key"):
            subject = sides.conversation(self._runs.store, self._standing().last, key)
        else:
            cwd = os.path.join(self.host.workspace, fields.text(request, "cwd"))
            recall = fields.text(request, "recall") or None
            subject = Subject(agent=fields.text(request, "runs"), recall=recall, cwd=cwd)
        fork, asks = bool(request.get("fork")), bool(request.get("asks"))
        side = await self.sides.open(self._origin(request), subject, fork, asks)
        if self.gone:
            self.sides.close_all()
            raise refusal("this frontend has gone")
        return {"side": side.name, "forked": side.forked}

    async def _unaside(self, request: Json) -> None:
        self.sides.close(fields.text(request, "side"))

    async def _status(self, request: Json) -> Json:
        return snapshots.status(self._runs, hosts.get(self._runs.store, self.host.id))

    async def _detach(self, request: Json) -> None:
        self.let_go()

    async def _quit(self, request: Json) -> None:
        await self._service.close(self.host, self.caller)

    def _standing(self) -> Standing:
        return Standing(self._runs.store, hosts.get(self._runs.store, self.host.id))

    def _origin(self, request: Json) -> Origin:
        given = fields.origin(request, self._peer)
        return msgspec.structs.replace(given, cwd=os.fsencode(self.host.workspace))

    async def _do(self, asked: Operation[Any], request: Json, origin: Origin | None = None) -> Any:
        key = fields.text(request, "idempotency_key") or None
        return await self._service.perform(asked, self.caller, key, origin)


VERBS: dict[str, Callable[[Frontend, Json], Awaitable[Json | None]]] = {
    "start": Frontend._start,
    "say": Frontend._say,
    "answer": Frontend._answer,
    "stop": Frontend._stop,
    "force": Frontend._force,
    "afk": Frontend._afk,
    "claim": Frontend._claim,
    "release": Frontend._release,
    "board": Frontend._board,
    "aside": Frontend._aside,
    "unaside": Frontend._unaside,
    "status": Frontend._status,
    "detach": Frontend._detach,
    "quit": Frontend._quit,
}
