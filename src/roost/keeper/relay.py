"""The keeper's loop: the child's pipes on one side, the spool and the daemon on the other."""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import select

from roost.core import barejson, wire
from roost.keeper import INPUT, JOURNAL, NUMBER_BYTES, PROTOCOL, STDERR, child
from roost.keeper.spool import Spool

CHUNK = 1 << 16
STDERR_BYTES = 16 << 10  # the end of the child's stderr that is kept, to explain its death
FULL_DISK_RETRY = 0.5


def keep(directory: str, launch_file: str, listener: _socket.socket) -> None:
    with open(launch_file, "rb") as file:
        launch = barejson.decode(file.read())
    # From here on the daemon knows that a child may have run, and never starts this one again.
    _journal(directory, keeper_pid=os.getpid())
    os.unlink(launch_file)
    child.adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    _signal.set_wakeup_fd(wake)
    for heeded in (_signal.SIGCHLD, _signal.SIGUSR1):
        _signal.signal(heeded, lambda *_: None)
    Relay(directory, listener, woken, *child.spawn(**launch)).run()


def _journal(directory: str, **facts: int) -> None:
    with open(f"{directory}/{JOURNAL}", "ab") as journal:
        journal.write(barejson.encode(facts) + b"\n")


class Relay:
    def __init__(
        self,
        directory: str,
        listener: _socket.socket,
        signals: int,
        pid: int,
        stdin: int,
        stdout: int,
        stderr: int,
    ) -> None:
        self.directory = directory
        self.listener = listener
        self.pid = pid
        self.stdin: int | None = stdin
        self.stdout = stdout
        self.stderr = stderr
        self.readers = {
            listener.fileno(): self.accept,
            signals: self.heed_signals,
            stdout: self.read_output,
            stderr: self.read_errors,
        }
        self.spool = Spool(directory)
        self.errors = b""
        self.input = bytearray()
        self.taken = 0
        self.closing = False
        self.exit: int | None = None
        self.daemon: int | None = None
        self.frames = wire.Frames()
        self.told: dict[str, object] = {}
        self.unsent = b""

    def run(self) -> None:
        while True:
            reading = [fd for fd in self.readers if fd != self.stdout or self.spool.has_room]
            waiting = ((self.stdin, self.input), (self.daemon, self.unsent))
            writing = [fd for fd, data in waiting if fd is not None and data]
            timeout = FULL_DISK_RETRY if self.spool.unwritten else None
            for fd in select.select(reading, writing, [], timeout)[0]:
                if fd in self.readers:
                    self.readers[fd](fd)
            self.spool.append()
            self.write_input()
            self.report()

    def read(self, fd: int) -> bytes:
        """What can be read now. At the end of the stream, the descriptor is dropped."""
        if fd not in self.readers:
            return b""
        try:
            if data := os.read(fd, CHUNK):
                return data
        except BlockingIOError:
            return b""
        except ConnectionError:
            pass
        self.drop(fd)
        return b""

    def drop(self, fd: int) -> None:
        del self.readers[fd]
        if fd == self.daemon:
            os.close(fd)
            self.daemon = None

    def read_output(self, fd: int) -> None:
        self.spool.append(self.read(fd))

    def read_errors(self, fd: int) -> None:
        if data := self.read(fd):
            self.errors = (self.errors + data)[-STDERR_BYTES:]
            try:
                with open(f"{self.directory}/{STDERR}", "wb") as file:
                    file.write(self.errors)
            except OSError:
                return  # a full disk costs only the explanation

    def heed_signals(self, fd: int) -> None:
        if _signal.SIGUSR1 in os.read(fd, CHUNK):
            self.listen_again()
        self.reap()

    def listen_again(self) -> None:
        """Someone deleted the socket's file. The new socket takes the old one's descriptor."""
        fresh = _socket.socket(_socket.AF_UNIX)
        try:
            fresh.bind(self.listener.getsockname())
            fresh.listen()
            os.dup2(fresh.fileno(), self.listener.fileno())
            self.listener.setblocking(False)
        except OSError:
            return  # it is there after all, or the daemon will ask again
        finally:
            fresh.close()

    def reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.pid and self.exit is None:
                    self.finish(os.waitstatus_to_exitcode(ended[1]))
        except ChildProcessError:
            return

    def finish(self, status: int) -> None:
        """The child is gone. Its last words are still in the pipes, which hold a megabyte at most.

        Waiting for their end would not do: a process that it left behind may hold them open.
        """
        for _ in range((1 << 20) // CHUNK):
            self.read_output(self.stdout)
            self.read_errors(self.stderr)
        self.exit = status
        try:
            _journal(self.directory, exit=status, taken=self.taken)
        except OSError:
            return  # without the entry, the daemon assumes the worst about the last inputs

    def accept(self, fd: int) -> None:
        """The newest connection is the daemon: an older one belonged to a daemon that died."""
        try:
            newest: int = self.listener._accept()[0]  # type: ignore[attr-defined]
        except OSError:
            return  # the caller has already left
        if self.daemon is not None:
            self.drop(self.daemon)
        self.daemon = newest
        os.set_blocking(self.daemon, False)
        self.readers[self.daemon] = self.read_daemon
        self.frames, self.told, self.unsent = wire.Frames(join_parts=True), {}, b""

    def read_daemon(self, fd: int) -> None:
        try:
            for kind, payload in self.frames.feed(self.read(fd)):
                self.obey(kind, payload)
        except Exception:
            self.drop(fd)  # nothing that comes over a socket may cost the child its keeper

    def obey(self, kind: bytes, payload: bytes) -> None:
        if kind == INPUT:
            if int.from_bytes(payload[:NUMBER_BYTES]) == self.taken + 1 and self.exit is None:
                self.taken += 1
                self.input += payload[NUMBER_BYTES:]
        elif kind == wire.MESSAGE:
            order = barejson.decode(payload)
            self.spool.free(order.get("free", 0))
            self.closing |= order.get("close", False)

    def write_input(self) -> None:
        if self.stdin is None:
            return
        try:
            if self.input:
                del self.input[: os.write(self.stdin, self.input)]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self.input.clear()
        if self.closing and not self.input:
            os.close(self.stdin)
            self.stdin = None

    def report(self) -> None:
        """Tell the daemon the latest status. One that is not reading misses only stale ones."""
        if self.daemon is None:
            return
        status: dict[str, object] = {
            "protocol": PROTOCOL,
            "keeper_pid": os.getpid(),
            "agent_pid": self.pid,
            "taken": self.taken,
            "size": self.spool.size,
            "exit": None if self.spool.unwritten else self.exit,
        }
        try:
            while self.unsent or status != self.told:
                if not self.unsent:
                    self.told = status
                    self.unsent = wire.frame(wire.MESSAGE, barejson.encode(status))
                self.unsent = self.unsent[os.write(self.daemon, self.unsent) :]
        except BlockingIOError:
            return
        except ConnectionError:
            self.drop(self.daemon)
