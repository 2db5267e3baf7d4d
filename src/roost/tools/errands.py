"""One request of the shim's to the daemon, sent again until some daemon has answered it."""

import os
import time

from roost.core import barejson, dial, wire
from roost.core.paths import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    import _socket
    from collections.abc import Callable
    from typing import Any

    Json = dict[str, Any]

NOT_RUNNING = "Roost is not running"
RETRYING = 30.0  # seconds for a daemon to come back, once one may have begun the work
PAUSE = 0.1
BEAT = 5.0  # seconds between signs of life
CHUNK = 1 << 16


class Unanswered(Exception):
    """No daemon answered, or the errand was called off."""


class Errand:
    """One thread runs it, and any may call it off."""

    def __init__(self, socket: str) -> None:
        self.sent = False  # whether a daemon may have it
        self.wanted = True
        self._home = Home("/")  # for its check of who owns the socket's directory
        self._home.socket, self._home.runtime = socket, os.path.dirname(socket)
        self._link: _socket.socket | None = None

    def run(self, request: "Json", beat: "Callable[[], object] | None" = None) -> "Json":
        """The reply, through any number of restarts. It never starts a daemon."""
        began = beaten = time.monotonic()
        deadline, why = 0.0, NOT_RUNNING
        while self.wanted:
            if beat and time.monotonic() - beaten > BEAT:
                beaten = time.monotonic()
                beat()
            timed = barejson.encode(request | {"elapsed": round(time.monotonic() - began)})
            try:
                return self.attempt(timed, BEAT if beat else None, beat)
            except ConnectionError:
                deadline = time.monotonic() + RETRYING
            except (Unanswered, OSError) as error:
                why = str(error)
                if time.monotonic() > deadline:
                    break
            time.sleep(PAUSE)
        raise Unanswered(why)

    def attempt(
        self, request: bytes, patience: float | None, beat: "Callable[[], object] | None" = None
    ) -> "Json":
        """Raises ConnectionError if the daemon goes. Without `beat`, patience can run out."""
        if not (link := dial.connect(self._home, RETRYING)):
            raise Unanswered(NOT_RUNNING)
        try:
            self._link = link
            if not self.wanted:
                raise ConnectionAbortedError
            self.sent = True
            link.sendall(wire.frame(wire.MESSAGE, request))
            link.settimeout(patience)
            kind, payload = _receive(link, beat)
        finally:
            self._link = None
            link.close()
        if kind == wire.MESSAGE:
            reply: Json = barejson.decode(payload)
            return reply
        if payload.decode() == wire.STOPPED:
            raise ConnectionResetError
        raise Unanswered(f"{NOT_RUNNING}: {payload.decode()}")

    def call_off(self) -> None:
        """A daemon works on for a client that has only stopped sending, so this takes its leave."""
        self.wanted = False
        try:
            if link := self._link:
                link.send(wire.frame(wire.GONE, b"cancelled"))
        except OSError:
            pass  # it has ended by itself


def _receive(link: "_socket.socket", beat: "Callable[[], object] | None") -> tuple[bytes, bytes]:
    frames = wire.Frames(join_parts=True)
    while True:
        try:
            data = link.recv(CHUNK)
        except TimeoutError:
            if not beat:
                raise
            beat()
            continue
        if not data:
            raise ConnectionResetError
        if complete := frames.feed(data):
            return complete[0]
