"""As much of an event loop as a keeper needs. asyncio would double its memory."""

from __future__ import annotations

import _socket
import os
import select
import sys
import time

from roost.core import barejson, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Action = Callable[[], object]

CHUNK = 1 << 16


class Loop:
    def __init__(self) -> None:
        self.readers: dict[int, Action] = {}
        self.writers: dict[int, Action] = {}
        self.timers: dict[object, tuple[float, Action]] = {}

    def later(self, name: object, seconds: float, action: Action) -> None:
        """Replaces any timer of that name."""
        self.timers[name] = (time.monotonic() + seconds, action)

    def turn(self) -> None:
        """Wait for something to happen, and see to it."""
        timers, timeout = self.timers, None
        if timers:
            timeout = max(min(due for due, _ in timers.values()) - time.monotonic(), 0)
        readable, writable, _ = select.select(self.readers, self.writers, (), timeout)
        for ready, actions in ((writable, self.writers), (readable, self.readers)):
            for fd in ready:
                if action := actions.get(fd):
                    _guarded(action)
        for name in list(timers):
            if name in timers and timers[name][0] <= time.monotonic():
                _guarded(timers.pop(name)[1])


def _guarded(action: Action) -> None:
    """A fault of Roost's own must not cost the child its keeper. The daemon logs our stderr."""
    try:
        action()
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)


def read(fd: int) -> bytes | None:
    """What can be read now, or None at the end of the stream."""
    try:
        return os.read(fd, CHUNK) or None
    except BlockingIOError:
        return b""
    except OSError:
        return None


class Outlet:
    """Writes to a descriptor without ever waiting, and drops what is for a reader that has left."""

    def __init__(self, loop: Loop, fd: int) -> None:
        os.set_blocking(fd, False)
        self.loop = loop
        self.fd = fd
        self.unsent = bytearray()
        self.on_drained: Action = lambda: None

    def write(self, data: bytes) -> None:
        self.unsent += data
        if self.fd not in self.loop.writers and not self._flush():
            self.loop.writers[self.fd] = self._resume

    def release(self) -> None:
        """Stop reading and writing the descriptor, and close it."""
        self.loop.readers.pop(self.fd, None)
        self.loop.writers.pop(self.fd, None)
        os.close(self.fd)

    def _resume(self) -> None:
        if self._flush():
            del self.loop.writers[self.fd]
            self.on_drained()

    def _flush(self) -> bool:
        try:
            del self.unsent[: os.write(self.fd, self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()
        return not self.unsent


class Peer(Outlet):
    """A connection to the keeper's socket."""

    def __init__(self, loop: Loop, fd: int, greet: Callable[[Peer, bytes], None]) -> None:
        super().__init__(loop, fd)
        self.open = True
        self.passed: int | None = None  # a descriptor that came with a frame, and was not claimed
        self._link = _socket.socket(fileno=fd)
        self.on_frame: Callable[[bytes, bytes], object] = lambda _, hello: greet(self, hello)
        self.on_closed: Action = lambda: None
        self._frames = wire.Frames(join_parts=True)
        loop.readers[fd] = self._read

    def send(self, kind: bytes, payload: bytes) -> None:
        if self.open:
            small = len(payload) <= wire.MAX_SENT
            self.write(wire.frame(kind, payload) if small else wire.in_parts(kind, payload))

    def tell(self, message: object) -> None:
        self.send(wire.MESSAGE, barejson.encode(message))

    def has_left(self) -> bool:
        try:
            return not self._link.recv(1, _socket.MSG_PEEK)
        except OSError as error:
            return not isinstance(error, BlockingIOError)

    def close(self) -> None:
        if self.open:
            self.open = False
            self.on_closed()
            self._link.detach()
            self.release()
            if self.passed is not None:
                os.close(self.passed)

    def _read(self) -> None:
        try:
            room = _socket.CMSG_LEN(4) if self.passed is None else 0
            data, extra, _, _ = self._link.recvmsg(CHUNK, room)
            for _, _, descriptor in extra:
                self.passed = int.from_bytes(descriptor, sys.byteorder)
            for kind, payload in self._frames.feed(data):
                self.on_frame(kind, payload)
            if not data:
                self.close()
        except BlockingIOError:
            return
        except Exception:
            self.close()  # nothing that comes over a socket may cost the child its keeper
