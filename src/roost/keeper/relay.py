"""What every keeper does: the spool, the journal, its socket, and the daemon's connection."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import os

from roost.core import barejson, wire
from roost.keeper import INPUT, JOURNAL, NUMBER_BYTES, PROTOCOL
from roost.keeper.loop import CHUNK, Loop, Peer
from roost.keeper.spool import Spool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FULL_DISK_RETRY = 0.5
MAX_DESCRIPTOR = 1000  # `select` takes none past 1023


def journal(directory: str, **facts: object) -> None:
    with open(f"{directory}/{JOURNAL}", "ab") as file:
        file.write(barejson.encode(facts) + b"\n")


class Relay:
    """A subclass starts the child, sets `pid`, and fills in the last five methods."""

    pid: int

    def __init__(self, directory: str, listener: _socket.socket) -> None:
        self.directory = directory
        self.loop = Loop()
        self.spool = Spool(directory)
        self.exit: int | None = None
        self._listener = listener
        self._daemon: Peer | None = None
        self._taken = 0
        self._told: object = None
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        _signal.set_wakeup_fd(wake)
        for heeded in (_signal.SIGCHLD, _signal.SIGUSR1):
            _signal.signal(heeded, lambda *_: None)
        listener.setblocking(False)
        self.loop.readers |= {listener.fileno(): self._accept, self._signals: self._heed_signals}

    def run(self) -> None:
        while True:
            self.loop.turn()
            if self.spool.unwritten and "spool" not in self.loop.timers:
                self.loop.later("spool", FULL_DISK_RETRY, self._write_again)
            self._report()

    def _write_again(self) -> None:
        self.spool.append()
        self.on_room()

    def _heed_signals(self) -> None:
        if _signal.SIGUSR1 in os.read(self._signals, CHUNK):
            self._listen_again()
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.pid and self.exit is None:
                    self._finish(os.waitstatus_to_exitcode(ended[1]))
        except ChildProcessError:
            return

    def _listen_again(self) -> None:
        """Someone deleted the socket's file. The new socket takes the old one's descriptor."""
        fresh = _socket.socket(_socket.AF_UNIX)
        try:
            fresh.bind(self._listener.getsockname())
            fresh.listen()
            os.dup2(fresh.fileno(), self._listener.fileno())
            self._listener.setblocking(False)
        except OSError:
            return  # it is there after all, or the daemon will ask again
        finally:
            fresh.close()

    def _finish(self, status: int) -> None:
        self.exit = status
        self.on_exit()
        try:
            journal(self.directory, exit=status, taken=self._taken)
        except OSError:
            return  # without the entry, the daemon assumes the worst about the last inputs

    def _accept(self) -> None:
        try:
            fd: int = self._listener._accept()[0]  # type: ignore[attr-defined]
        except OSError:
            return  # the caller has already left
        if fd > MAX_DESCRIPTOR:
            return os.close(fd)
        Peer(self.loop, fd, lambda peer, hello: self.greet(peer, barejson.decode(hello)))

    def greet(self, peer: Peer, hello: dict[str, Any]) -> None:
        """The newest daemon counts: an older connection belonged to one that died."""
        if hello["role"] != "daemon":
            return peer.close()
        if self._daemon:
            self._daemon.close()
        self._daemon, self._told, peer.on_frame = peer, None, self._obey

    def _obey(self, kind: bytes, payload: bytes) -> None:
        if kind == INPUT:
            if int.from_bytes(payload[:NUMBER_BYTES]) == self._taken + 1 and self.exit is None:
                self._taken += 1
                self.take(payload[NUMBER_BYTES:])
        elif kind == wire.MESSAGE:
            order = barejson.decode(payload)
            self.spool.free(order.get("free", 0))
            self.on_room()
            if order.get("close") and self.exit is None:
                self.close()

    def _report(self) -> None:
        """Tell the daemon the latest status. One that is not reading misses only stale ones."""
        over = self.exit is not None and not self.spool.unwritten and not self.lingers()
        news = (self._taken, self.spool.size, self.exit if over else None)
        if news != self._told and self._daemon and not self._daemon.unsent:
            self._told = news
            who = {"protocol": PROTOCOL, "keeper_pid": os.getpid(), "agent_pid": self.pid}
            self._daemon.tell(who | dict(zip(("taken", "size", "exit"), news, strict=True)))

    def take(self, data: bytes) -> None:
        """Act on the next input."""

    def close(self) -> None:
        """Tell the child, gently, that nothing more will come."""

    def on_room(self) -> None:
        """The spool may have room again."""

    def lingers(self) -> bool:
        """Whether there is more to do after the child's exit, on hearing of which we are ended."""
        return False

    def on_exit(self) -> None:
        """Read the child's last words. Waiting for their end would not do: a process that it left
        behind may hold its output open."""
