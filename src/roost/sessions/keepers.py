"""The daemon's side of a keeper: its files, starting it, and the connection to it."""

import asyncio
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

import msgspec
from msgspec import Struct

from roost import keeper
from roost.core import barejson, scopes, wire
from roost.core.paths import Home

PROGRAM = os.path.join(os.path.dirname(keeper.__file__), "__main__.py")


class Status(Struct):
    protocol: int
    keeper_pid: int
    agent_pid: int
    taken: int
    size: int
    exit: int | None


class Exit(Struct):
    """How a child ended, and the last input taken for it; None where the journal does not say."""

    status: int | None = msgspec.field(name="exit", default=None)
    taken: int | None = None


class Place:
    """One generation's files: the spool and journal with the state, the rest with the sockets."""

    def __init__(self, home: Home, generation: str) -> None:
        self._home = home
        self.directory = f"{home.state}/keepers/{generation}"
        self._runtime = f"{home.runtime}/keepers/{generation}"
        self._socket = f"{self._runtime}/sock"
        self._launch = f"{self._runtime}/launch"
        self._journal = Path(self.directory, keeper.JOURNAL)

    @staticmethod
    def generations(home: Home) -> set[str]:
        """Every generation that has files."""
        roots = (Path(home.state, "keepers"), Path(home.runtime, "keepers"))
        return {entry.name for root in roots for entry in root.glob("*")}

    def prepare(self, argv: list[str], cwd: str, environment: dict[str, str], umask: int) -> None:
        for directory in (self.directory, self._runtime):
            os.makedirs(directory)
        launch = {"argv": argv, "cwd": cwd, "environment": environment, "umask": umask}
        Path(self._launch).write_bytes(barejson.encode(launch))

    def clear(self) -> None:
        for directory in (self.directory, self._runtime):
            shutil.rmtree(directory, ignore_errors=True)

    def spawn(self) -> None:
        """Start the keeper, unless one runs or ever ran. This blocks.

        The lock and the socket are made here and inherited. So there is no moment at which a
        keeper exists without them, and a connection made at once waits until it is served.
        """
        if not os.path.exists(self._launch) or (lock := self._take_lock()) is None:
            return
        try:
            if self._journal.exists():
                return
            Path(self._socket).unlink(missing_ok=True)
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(self._socket)
                listener.listen()
                subprocess.run(
                    scopes.apart(
                        [sys.executable, "-IS", PROGRAM, self.directory, self._launch, str(lock)],
                        os.path.basename(self.directory),
                    ),
                    stdin=listener.fileno(),
                    stdout=subprocess.DEVNULL,
                    pass_fds=[lock],
                    cwd="/",
                )
        finally:
            os.close(lock)

    def occupied(self) -> bool:
        """Whether the keeper lives."""
        try:
            if (lock := self._take_lock()) is None:
                return True
        except FileNotFoundError:
            return False
        os.close(lock)
        return False

    def _take_lock(self) -> int | None:
        lock = os.open(self.directory, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            return None
        return lock

    async def connect(self, changed: Callable[[], None]) -> "Link | None":
        loop = asyncio.get_running_loop()
        try:
            return (await loop.create_unix_connection(lambda: Link(changed), self._socket))[1]
        except (FileNotFoundError, ConnectionError):
            return None

    def ask_to_listen(self, pid: int | None, started: float | None) -> None:
        """Have a living keeper make its socket again, after the runtime directory was wiped."""
        from roost.core import processes

        if (found := processes.find(pid, started)) and not os.path.exists(self._socket):
            self._home.prepare()
            os.makedirs(self._runtime, exist_ok=True)
            found.send_signal(signal.SIGUSR1)

    def exit(self) -> Exit:
        with suppress(OSError, IndexError, msgspec.DecodeError):
            return msgspec.json.decode(self._journal.read_bytes().splitlines()[-1], type=Exit)
        return Exit()

    def stderr(self) -> str:
        with suppress(OSError):
            return Path(self.directory, keeper.STDERR).read_text(errors="replace")
        return ""

    def keep_secret(self, number: int, data: bytes) -> None:
        self.secret(number).write_bytes(data)

    def secret(self, number: int) -> Path:
        return Path(self._runtime, f"secret-{number}")


class Link(asyncio.Protocol):
    """A connection to a keeper. `status` is the latest word from it."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.status: Status | None = None
        self.open = True
        self._changed = changed
        self._frames = wire.Frames()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if statuses := [body for kind, body in self._frames.feed(data) if kind == wire.MESSAGE]:
            self.status = msgspec.json.decode(statuses[-1], type=Status)
            self._changed()

    def connection_lost(self, error: Exception | None) -> None:
        self.open = False
        self._changed()

    def give(self, number: int, data: bytes) -> None:
        self._transport.write(
            wire.in_parts(keeper.INPUT, number.to_bytes(keeper.NUMBER_BYTES) + data)
        )

    def order(self, **order: int) -> None:
        self._transport.write(wire.frame(wire.MESSAGE, msgspec.json.encode(order)))

    def close(self) -> None:
        self._transport.abort()
