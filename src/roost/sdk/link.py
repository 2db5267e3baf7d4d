"""A frontend in Python: one connection to a host, as docs/protocol.md describes it."""

import itertools
import os
import queue
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

import msgspec

from roost.agents.api import Json
from roost.core import origin, wire
from roost.core.errors import Code, RoostError
from roost.sdk.client import framed

HELLO = 10.0  # seconds
CHUNK = 1 << 18
WENT_AWAY = "the host went away"

_decode = msgspec.json.Decoder(Json).decode


class Link:
    """Made by `Roost.link`. Threads may share one.

    Each verb returns its reply's fields, or raises a `RoostError` with the refusal. With `timeout`,
    it raises TimeoutError after that many seconds, and the request may still be carried out.
    """

    def __init__(self, connection: socket.socket, **hello: object) -> None:
        connection.settimeout(None)
        self._socket = connection
        self._ids = itertools.count(1)
        self._sending = threading.Lock()
        self._lock = threading.Lock()
        self._waiting: dict[str, queue.SimpleQueue[Json | None]] = {}
        self._messages: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        self._listening = self._closed = False
        self.gone: str | None = None  # why, once the host has let go or gone away
        threading.Thread(target=self._read, name="roost-link", daemon=True).start()
        request = {"do": "hello", "origin": origin.origin(), **hello}
        try:
            self.client: str = self.asked(request, timeout=HELLO)["client"]
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Hang up, which releases this frontend's claims. Runs go on."""
        with self._lock, suppress(OSError):
            self._closed = True
            self._socket.shutdown(socket.SHUT_RDWR)

    def __iter__(self) -> Iterator[Json]:
        """Every message but replies, until `gone` or `close`."""
        if self._listening:
            raise RuntimeError("this link has a listener, which gets its messages")
        return self.messages()

    def messages(self, timeout: float | None = None) -> Iterator[Json]:
        """As iterating does, but raises TimeoutError after a silence of that many seconds."""
        try:
            while (message := self._messages.get(timeout=timeout)) is not None:
                yield message
        except queue.Empty:
            raise TimeoutError(f"no message in {timeout}s") from None
        self._messages.put(None)  # for whoever iterates next

    def heard(self, listener: Callable[[Json], object]) -> None:
        """Have each message given to `listener`, on a thread. What it raises is ignored."""
        with self._lock:
            if self._listening:
                raise RuntimeError("this link has a listener already")
            self._listening = True

        def listen() -> None:
            for message in self.messages():
                with suppress(Exception):
                    listener(message)

        threading.Thread(target=listen, name=f"roost-link-{self.client}", daemon=True).start()

    def asked(self, request: Mapping[str, object], *, timeout: float | None = None) -> Json:
        """Send any request."""
        id, replies = f"r{next(self._ids)}", queue.SimpleQueue[Json | None]()
        frame = framed({**request, "id": id})
        with self._lock:
            if self.gone is not None:
                raise RoostError(Code.UNAVAILABLE, self.gone)
            self._waiting[id] = replies
        try:
            with self._sending:
                self._socket.sendall(frame)
            reply = replies.get(timeout=timeout)
        except OSError as error:
            why = self.gone or f"the host could not be reached: {error}"
            raise RoostError(Code.UNAVAILABLE, why) from error
        except queue.Empty:
            raise TimeoutError(f"no answer to {request.get('do')!r} in {timeout}s") from None
        finally:
            with self._lock:
                del self._waiting[id]
        if reply is None:
            raise RoostError(Code.UNAVAILABLE, self.gone or WENT_AWAY)
        if "error" in reply and not reply["ok"]:
            raise RoostError.from_json(reply["error"])
        if not reply["ok"]:
            raise RoostError(Code.FAILED, reply["why"])
        return {name: value for name, value in reply.items() if name not in ("type", "to")}

    def start(
        self,
        flow: str | os.PathLike[str],
        task: str = "",
        *,
        timeout: float | None = None,
        **how: Any,
    ) -> Json:
        """`how` takes the request's other fields. The run gets this program's environment."""
        request = {"do": "start", "flow": os.fspath(flow), "task": task, "origin": origin.origin()}
        return self.asked(request | how, timeout=timeout)

    def say(self, text: str, *, to: str = "", timeout: float | None = None) -> Json:
        return self.asked({"do": "say", "text": text, "to": to}, timeout=timeout)

    def answer(self, question: str, text: str, *, timeout: float | None = None) -> Json:
        return self.asked({"do": "answer", "question": question, "text": text}, timeout=timeout)

    def stop(self, *, timeout: float | None = None) -> Json:
        return self.asked({"do": "stop"}, timeout=timeout)

    def force(self, *, timeout: float | None = None) -> Json:
        return self.asked({"do": "force"}, timeout=timeout)

    def afk(self, on: bool, *, role: str = "", timeout: float | None = None) -> Json:
        return self.asked({"do": "afk", "on": on, "role": role}, timeout=timeout)

    def claim(self, role: str, *, take: bool = False, timeout: float | None = None) -> Json:
        return self.asked({"do": "claim", "role": role, "take": take}, timeout=timeout)

    def release(self, role: str, *, timeout: float | None = None) -> Json:
        return self.asked({"do": "release", "role": role}, timeout=timeout)

    def board(self, key: str, value: str, *, timeout: float | None = None) -> Json:
        return self.asked({"do": "board", "key": key, "value": value}, timeout=timeout)

    def aside(self, *, timeout: float | None = None, **fields: object) -> Json:
        return self.asked({"do": "aside", "origin": origin.origin(), **fields}, timeout=timeout)

    def unaside(self, side: str, *, timeout: float | None = None) -> Json:
        return self.asked({"do": "unaside", "side": side}, timeout=timeout)

    def status(self, *, timeout: float | None = None) -> Json:
        return self.asked({"do": "status"}, timeout=timeout)

    def detach(self, *, timeout: float | None = None) -> Json:
        return self.asked({"do": "detach"}, timeout=timeout)

    def quit(self, *, timeout: float | None = None) -> Json:
        return self.asked({"do": "quit"}, timeout=timeout)

    def _read(self) -> None:
        frames = wire.Frames(join_parts=True)
        with suppress(OSError, ValueError, msgspec.DecodeError):
            while data := self._socket.recv(CHUNK):
                for kind, payload in frames.feed(data):
                    if kind == wire.MESSAGE:
                        self._take(_decode(payload))
                    elif kind == wire.GONE:
                        self._take({"type": "gone", "why": payload.decode(errors="replace")})
        if self._closed:
            self.gone = self.gone or "let go"
            self._messages.put(None)
        self._take({"type": "gone", "why": WENT_AWAY})
        with self._lock:
            self._socket.close()
            for replies in self._waiting.values():
                replies.put(None)

    def _take(self, message: Json) -> None:
        if (kind := message.get("type")) == "reply":
            if replies := self._waiting.get(message["to"]):
                replies.put(message)
        elif self.gone is None:
            if kind == "gone":
                self.gone = message["why"]
            self._messages.put(message)
            if kind == "gone":
                self._messages.put(None)
