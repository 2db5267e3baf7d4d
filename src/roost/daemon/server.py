"""The socket: frames in, replies out."""

import asyncio
import os
import pwd
import socket
import struct
import sys
from collections.abc import Coroutine
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Struct

from roost.core import api, barejson, wire
from roost.core.calls import Caller, Origin
from roost.core.errors import Code, RoostError
from roost.core.style import line
from roost.daemon import thin
from roost.daemon.control import Control
from roost.daemon.dispatch import Dispatcher, as_refusal
from roost.daemon.supervisor import BACKLOG
from roost.sessions import authority

FIRST_FRAME = 10.0  # seconds for a new connection to say something
LINGER = 5.0  # for replies to a client that has closed its sending side
NAME_CELLS = 80
SOL_LOCAL, LOCAL_PEERPID = 0, 2  # macOS

S = TypeVar("S", bound=Struct)

_encode = msgspec.json.Encoder().encode


class Envelope(Struct):
    """The fields that any request may carry beside its own."""

    do: Any = None
    id: Any = ""
    workspace: str | None = None
    idempotency_key: str | None = None
    origin: Origin | None = None


class Server:
    def __init__(self, dispatcher: Dispatcher, control: Control, tasks: asyncio.TaskGroup) -> None:
        self.dispatcher = dispatcher
        self.control = control
        self.tasks = tasks
        self.connections: set[Connection] = set()
        control.before_stop = lambda: self.let_go(wire.STOPPED)

    async def start(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        # Not `serve_forever`: were a task to fail, that would hold up the exit for every client.
        await loop.create_unix_server(lambda: Connection(self), sock=listener, backlog=BACKLOG)

    def let_go(self, why: str, but: "Connection | None" = None) -> int:
        others = self.connections - {but}
        for connection in others:
            connection.gone(why)
        return len(others)


class Connection(asyncio.Protocol):
    """One client. Its requests begin in the order sent, and one that waits holds up no other."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._frames = wire.Frames()
        self._tasks: set[asyncio.Task[None]] = set()
        self._caller: Caller | None = None
        self._half_closed = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._timer = asyncio.get_running_loop().call_later(FIRST_FRAME, transport.close)
        self._server.connections.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        """Cancelling is safe at any await: a change is either committed or not begun."""
        self._server.connections.discard(self)
        self._timer.cancel()
        for task in self._tasks:
            task.cancel()

    def eof_received(self) -> bool:
        self._half_closed = True
        self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(LINGER, self._transport.close)
        return bool(self._tasks)

    def pause_writing(self) -> None:
        """A client that does not read its replies gets to ask for no more."""
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    def data_received(self, data: bytes) -> None:
        try:
            frames = self._frames.feed(data)
        except ValueError as error:
            return self.gone(str(error))
        for kind, payload in frames:
            self._timer.cancel()
            if kind == wire.MESSAGE:
                self._start(self._message(payload))
            elif kind == wire.CONTROL:
                self._start(self._control(payload))
            else:
                return self.gone(f"a frame of kind {kind!r} is not one that this daemon reads")

    def gone(self, why: str) -> None:
        self._write(wire.GONE, why.encode())
        self._transport.close()

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._server.tasks.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if self._half_closed and not self._tasks:
            self._transport.close()

    def _write(self, kind: bytes, payload: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(wire.in_parts(kind, payload))

    async def _message(self, payload: bytes) -> None:
        id, ok = "", False
        try:
            id = _decode(payload, _Id).id
            body, ok = _encode(await self._answer(_decode(payload, Envelope), payload)), True
        except Exception as error:
            refusal = as_refusal(error)
            body = barejson.encode({"why": refusal.message, "error": refusal.to_json()})
        head = _encode({"type": "reply", "to": id, "ok": ok})
        self._write(wire.MESSAGE, head if body == b"{}" else b"%s,%s" % (head[:-1], body[1:]))

    async def _answer(self, envelope: Envelope, payload: bytes) -> object:
        dispatcher, key = self._server.dispatcher, envelope.idempotency_key
        if envelope.do == "command":
            request = _decode(payload, thin.Request)
            return await thin.run(
                request, dispatcher, self._identify(kind="cli"), key, envelope.origin
            )
        if operation := dispatcher.operations.get(str(envelope.do)):
            asked = _decode(payload, operation)
            if isinstance(asked, api.Introduce):
                self._caller = self._identify(asked.name, asked.kind)
            self._caller = self._caller or self._identify()
            return await dispatcher.perform(asked, self._caller, key, envelope.origin)
        raise _unserved(envelope)

    async def _control(self, payload: bytes) -> None:
        """One question, one answer, and the connection closes."""
        server, daemon = self._server, self._server.control.daemon
        answer: dict[str, object] = {"ok": True}
        stopping = False
        try:
            envelope = _decode(payload, Envelope)
            if envelope.workspace or envelope.do not in ("list", "status", "detach", "stop"):
                raise _unserved(envelope)
            if envelope.do in ("detach", "stop") and self._identify().session:
                raise RoostError(Code.FORBIDDEN, f"an agent cannot {envelope.do} the daemon")
            if envelope.do == "list":
                answer["held"] = []
            elif envelope.do == "status":
                answer |= msgspec.structs.asdict(daemon)
                answer |= {"kind": "daemon", "protocol": wire.PROTOCOL}
                answer["attached"] = len(server.connections) - 1
            elif envelope.do == "detach":
                answer["let go"] = server.let_go("let go", but=self)
            else:
                stopping = True
        except Exception as error:
            answer = {"ok": False, "why": as_refusal(error).message}
        self._write(wire.CONTROL, _encode(answer))
        self._transport.close()
        if stopping:
            server.control.stop()

    def _identify(self, name: str = "", kind: str = "socket") -> Caller:
        store = self._server.dispatcher.store
        if session := authority.session_of(store, self._peer_pid()):
            return Caller(f"agent:{session}", session)
        return Caller(line(name or f"{_login()}@{kind}", NAME_CELLS))

    def _peer_pid(self) -> int:
        link = self._transport.get_extra_info("socket")
        if sys.platform == "linux":
            credentials = link.getsockopt(
                socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i")
            )
            return int(struct.unpack("3i", credentials)[0])
        return int(link.getsockopt(SOL_LOCAL, LOCAL_PEERPID))


class _Id(Struct):
    """Read by itself first, so that the refusal of a malformed request can still name it."""

    id: Any = ""


def _decode(payload: bytes, kind: type[S]) -> S:
    try:
        return msgspec.json.decode(payload, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RoostError(Code.INVALID_INPUT, f"a malformed request: {error}") from None


def _unserved(envelope: Envelope) -> RoostError:
    if envelope.workspace:
        return RoostError(Code.NOT_FOUND, f"no runs are held in {envelope.workspace}")
    return RoostError(Code.INVALID_INPUT, f"no such request: {envelope.do!r}")


@cache
def _login() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container may run as a user without a name
        return "somebody"
