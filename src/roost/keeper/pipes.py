"""A child on pipes: its stdout is the spool, and the inputs are its stdin."""

from __future__ import annotations

import _socket
import os

from roost.keeper import STDERR, child
from roost.keeper.loop import CHUNK, Outlet, read
from roost.keeper.relay import Relay

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STDERR_BYTES = 16 << 10  # the end of the child's stderr that is kept, to explain its death
PIPE_BYTES = 1 << 20  # the most that a pipe can hold


class Pipes(Relay):
    def __init__(self, directory: str, listener: _socket.socket, launch: dict[str, Any]) -> None:
        super().__init__(directory, listener)
        (stdin, ours), (self._stdout, stdout), (self._stderr, stderr) = (
            os.pipe() for _ in range(3)
        )
        self.pid = child.spawn((stdin, stdout, stderr), **launch)
        for theirs in (stdin, stdout, stderr):
            os.close(theirs)
        os.set_blocking(self._stdout, False)
        os.set_blocking(self._stderr, False)
        self._stdin: Outlet | None = Outlet(self.loop, ours)
        self._errors = b""
        self.loop.readers |= {self._stdout: self._read_output, self._stderr: self._read_errors}

    def take(self, data: bytes) -> None:
        if self._stdin:
            self._stdin.write(data)

    def close(self) -> None:
        if self._stdin and self._stdin.unsent:
            self._stdin.on_drained = self.close
        elif self._stdin:
            self._stdin.release()
            self._stdin = None

    def on_room(self) -> None:
        if self.spool.has_room:
            self.loop.readers[self._stdout] = self._read_output

    def on_exit(self) -> None:
        for _ in range(PIPE_BYTES // CHUNK):
            self._read_output()
            self._read_errors()

    def _read_output(self) -> None:
        self.spool.append((data := read(self._stdout)) or b"")
        if data is None or not self.spool.has_room:
            self.loop.readers.pop(self._stdout, None)

    def _read_errors(self) -> None:
        if (data := read(self._stderr)) is None:
            self.loop.readers.pop(self._stderr, None)
        elif data:
            self._errors = (self._errors + data)[-STDERR_BYTES:]
            try:
                with open(f"{self.directory}/{STDERR}", "wb") as file:
                    file.write(self._errors)
            except OSError:
                return  # a full disk costs only the explanation
