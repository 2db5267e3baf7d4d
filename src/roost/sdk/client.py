"""Requests to the daemon: starting it, retrying through its restarts, and upgrading it."""

import os
import re
import select
import socket
import sys
import time
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from roost import __version__
from roost.core import api, dial, origin, wire
from roost.core.errors import Code, RoostError
from roost.core.operations import Operation, reply_type
from roost.core.paths import Home
from roost.gateway import api as gateway
from roost.sdk.io import Blocking

R = TypeVar("R", bound=Struct)

RETRYING = 30.0  # seconds to keep trying, and to wait for a reply that should be quick
LONGEST_PAUSE = 0.5
CHUNK = 1 << 16

_encode = msgspec.json.Encoder().encode


class _Verdict(Struct):
    ok: bool
    error: dict[str, Any] | None = None


_verdict = msgspec.json.Decoder(_Verdict).decode


class NoDaemon(RoostError):
    """Unlike a daemon's refusal, this says nothing about the request."""

    def __init__(self, why: str, recover: str = "Run `roost doctor`.") -> None:
        super().__init__(Code.UNAVAILABLE, why, recover)


class NotRunning(NoDaemon):
    def __init__(self) -> None:
        super().__init__("the daemon is not running", "Run `roost daemon start`.")


class Stopped(ConnectionError):
    """Someone stopped the daemon on purpose."""


class Client:
    """Each request under way has a connection to itself, so threads and tasks may share this."""

    def __init__(self, home: Home, io: Blocking, name: str = "", kind: str = "sdk") -> None:
        self.home = home
        self.welcome: api.Welcome | None = None
        # Set when the daemon was stopped under a wait, which must not undo that by starting one.
        self.stopped = False
        self._io = io
        self._introduction = api.Introduce(name, kind, origin.user())
        self._idle: list[socket.socket] = []
        self._upgraded = False

    async def call(self, request: Operation[R], /, key: str | None = None, start: bool = True) -> R:
        """Send a request until it is answered. With `start`, a daemon is started if none runs."""
        key = (key or os.urandom(16).hex()) if request.mutates else None
        began, attempt = time.monotonic(), request
        deadline, pause = None, 0.0
        while True:
            try:
                link = await self._connection(start and not self.stopped)
                self.stopped = False
                if request.waits:
                    deadline, pause = None, 0.0  # a long wait may see any number of restarts
                try:
                    reply = await self._exchange(link, attempt, key)
                except TimeoutError:
                    if not request.slow:
                        raise
                    deadline = None
                    continue  # a new connection shows that the daemon lives, and joins the work
                self._idle.append(link)
                return reply
            except (ConnectionError, TimeoutError, NotRunning) as error:
                if isinstance(error, NotRunning | Stopped) and not start:
                    raise NotRunning from None
                self.stopped |= isinstance(error, Stopped) and request.waits
                deadline = deadline or time.monotonic() + RETRYING
                if time.monotonic() > deadline or isinstance(error, TimeoutError):
                    cause, self.stopped = wire.STOPPED if self.stopped else error, False
                    raise _unavailable(cause, request, key) from error
            await self._io.sleep(pause)
            pause = min(pause * 2 or 0.005, LONGEST_PAUSE)
            attempt = request.waited(time.monotonic() - began)

    async def detached(self) -> socket.socket:
        """A connection for the caller to keep, to a daemon that is running and up to date."""
        await self.call(api.Describe())
        return await self._connection(start=True)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    async def _connection(self, start: bool) -> socket.socket:
        with suppress(IndexError):
            while _has_spoken(link := self._idle.pop()):
                link.close()
            return link
        try:
            if (raw := dial.connect(self.home, RETRYING)) is None and start:
                await self._io.run(lambda: dial.start(self.home))
                raw = dial.connect(self.home, RETRYING)
        except OSError as error:
            raise NoDaemon(str(error)) from error
        if raw is None:
            raise NotRunning
        link = socket.socket(fileno=raw.detach())
        self.welcome = await self._exchange(link, self._introduction, None)
        daemon = self.welcome.daemon
        if start and not self._upgraded and _order(daemon.version) < _order(__version__):
            self._upgraded = True  # once, in case the restart brings the same old code back
            await self._exchange(link, api.Replace(daemon.pid, sys.executable), None)
        return link

    async def _exchange(self, link: socket.socket, request: Operation[R], key: str | None) -> R:
        """One request and its reply. On any failure or refusal the connection is closed."""
        try:
            frame = _framed(request, key)
            with suppress(BrokenPipeError):  # there may still be a last word to read
                await self._io.send(link, frame, RETRYING)
            kind, payload = await self._frame(link, None if request.waits else RETRYING)
            if kind == wire.GONE:
                if (why := payload.decode()) == wire.STOPPED:
                    raise Stopped(why)
                raise NoDaemon(why)
            if error := _verdict(payload).error:
                raise self._explained(RoostError.from_json(error))
            reply: R = msgspec.json.decode(payload, type=reply_type(type(request)))
        except msgspec.ValidationError as error:
            link.close()
            raise self._explained(RoostError(Code.FAILED, f"a malformed reply: {error}")) from None
        except BaseException:
            link.close()
            raise
        return reply

    async def _frame(self, link: socket.socket, timeout: float | None) -> tuple[bytes, bytes]:
        frames = wire.Frames(join_parts=True)
        while data := await self._io.receive(link, CHUNK, timeout):
            if complete := frames.feed(data):
                return complete[0]
        raise ConnectionResetError("the daemon went away")

    def _explained(self, error: RoostError) -> RoostError:
        """Say which side is older, when the two did not understand each other."""
        theirs = self.welcome.daemon.version if self.welcome else __version__
        if theirs != __version__ and error.message.startswith(("no such request", "a malformed")):
            older = "the daemon" if _order(theirs) < _order(__version__) else "this client"
            error.recover = (
                f"The daemon is {theirs} and this client {__version__}: upgrade {older}."
            )
        return error


def _has_spoken(link: socket.socket) -> bool:
    """Whether an idle connection has anything to read, which can only be its end."""
    poll = select.poll()
    poll.register(link, select.POLLIN)
    return bool(poll.poll(0))


def _framed(request: Operation[Any], key: str | None) -> bytes:
    fields = msgspec.structs.asdict(request) | {"do": request.verb, "idempotency_key": key}
    if request.launches:
        fields["origin"] = origin.origin()
    return framed(fields)


def framed(fields: dict[str, object]) -> bytes:
    try:
        payload = _encode(fields)
    except UnicodeEncodeError as error:
        raise RoostError(Code.INVALID_INPUT, f"that is not UTF-8 text: {error}") from None
    if len(payload) > wire.MAX_SENT:
        raise RoostError(
            Code.INVALID_INPUT,
            f"{len(payload):,} bytes is over the limit of {wire.MAX_PAYLOAD >> 20} MiB",
            "Save the text to a file, and tell the agent where it is.",
        )
    return wire.frame(wire.MESSAGE, payload)


def _order(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _unavailable(cause: object, request: Operation[Any], key: str | None) -> RoostError:
    code = Code.UNAVAILABLE
    if isinstance(request, gateway.Call):  # which the gateway carries on with, without a daemon
        code, key = Code.RECOVERY_REQUIRED, request.split_key()[0] or key
    why = "it does not answer" if isinstance(cause, TimeoutError) else cause
    again = f" It may have been done: repeat it safely with --idempotency-key {key}" if key else ""
    return RoostError(
        code,
        f"could not reach the daemon for {RETRYING:.0f} seconds: {why}",
        f"See `roost daemon logs`.{again}",
        idempotency_key=key,
    )
