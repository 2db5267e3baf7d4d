"""Holds the lock and the socket, and starts the daemon again whenever it dies."""

import _signal  # type: ignore[import-not-found]
import _socket
import fcntl
import os
import sys
import time

from roost.core import wire
from roost.core.dial import SUPERVISOR, supervisor_environment
from roost.core.paths import Home
from roost.daemon import RESTART, STOP, UP

ATTEMPTS = 3  # starts in a row that never came up
BACKLOG = 1024
LAST_CALLS = 0.3  # seconds to go on telling callers the cause, before leaving
# Seconds that a service waits for the lock. A manager restarts it as soon as the last supervisor
# is dead, which is a moment before that one's daemon lets go.
HANDOVER = 1.0
HEEDING = 3  # seconds for the daemon to stop when told to, before it is killed
LOCK, LISTENER = 3, 4  # the descriptors, in the supervisor and in the daemon


def start_clean() -> None:
    """Keep nothing of the first caller's: above all its pipes, which we would hold for ever."""
    while (nothing := os.open(os.devnull, os.O_RDWR)) < LOCK:
        os.set_inheritable(nothing, True)  # it stands in for a standard stream that was closed
    os.closerange(LOCK, 1 << 16)
    os.umask(0o077)
    os.chdir("/")


def take_lock(home: Home, seconds: float) -> bool:
    """False when another supervisor has it, or a daemon that is on its way out."""
    assert os.open(home.lock, os.O_RDWR | os.O_CREAT) == LOCK
    os.set_inheritable(LOCK, True)
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(LOCK, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.01)


def listen(home: Home) -> None:
    home.prepare()
    if os.path.lexists(home.socket):
        os.unlink(home.socket)
    listener = _socket.socket(_socket.AF_UNIX)
    listener.bind(home.socket)
    listener.listen(BACKLOG)
    if (bound := listener.detach()) != LISTENER:
        os.dup2(bound, LISTENER)
        os.close(bound)
    os.set_inheritable(LISTENER, True)


def run_daemon(home: Home) -> list[str]:
    """Run one daemon to its end, and return the lines that it said. SIGTERM counts as STOP."""
    ours, theirs = _socket.socketpair()
    pid = os.posix_spawn(
        sys.executable,
        [sys.executable, "-P", "-m", "roost.daemon"],
        supervisor_environment(home),
        file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), fd) for fd in (0, 1, 2)],
    )
    theirs.close()
    told = []

    def stop(*_: object) -> None:
        told.append(STOP)
        _signal.alarm(HEEDING)
        try:  # noqa: SIM105 (the supervisor does without contextlib)
            ours.send(STOP.encode())
        except OSError:
            pass

    _signal.signal(_signal.SIGALRM, lambda *_: os.kill(pid, _signal.SIGKILL))
    _signal.signal(_signal.SIGTERM, stop)
    said = b""
    try:
        while data := ours.recv(1 << 16):
            said += data
    except ConnectionResetError:
        pass  # it died without reading that
    _signal.signal(_signal.SIGTERM, _signal.SIG_DFL)
    _signal.alarm(0)
    ours.close()
    os.waitpid(pid, 0)
    return said.decode(errors="replace").splitlines() + told


def turn_away(why: str) -> None:
    listener = _socket.socket(fileno=LISTENER)
    deadline = time.monotonic() + LAST_CALLS
    while (left := deadline - time.monotonic()) > 0:
        listener.settimeout(left)
        try:
            with open(listener._accept()[0], "wb") as caller:  # type: ignore[attr-defined]
                caller.write(wire.frame(wire.GONE, why.encode()))
        except OSError:
            continue


def supervise(home: Home) -> None:
    failures = 0
    while failures < ATTEMPTS:
        if not os.path.exists(home.socket):
            listen(home)
        said = run_daemon(home) or [""]
        failures = 0 if UP in said else failures + 1
        if said[-1] == STOP:
            return
        if said[-1].startswith(RESTART):
            python = said[-1].removeprefix(RESTART)
            os.execv(python, [python, "-P", "-m", SUPERVISOR, "--again"])
    turn_away(why := f"the daemon could not start: {said[-1] or 'it was killed'}")
    sys.exit(why)


def main(mode: str = "--foreground") -> None:
    home = Home()
    if mode != "--again":
        start_clean()
        home.prepare()
        if not take_lock(home, HANDOVER if mode == "--service" else 0):
            sys.exit("a daemon is already running" if mode == "--foreground" else 0)
        listen(home)
    if mode == "--detach":
        if os.fork():
            os._exit(0)
        os.setsid()
        nothing = os.open(os.devnull, os.O_RDWR)
        for standard in (0, 1, 2):
            os.dup2(nothing, standard)
        os.close(nothing)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, [])
    for name in ("SIGINT", "SIGTERM", "SIGCHLD"):
        _signal.signal(getattr(_signal, name), _signal.SIG_DFL)
    supervise(home)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"the daemon could not start: {error}")
