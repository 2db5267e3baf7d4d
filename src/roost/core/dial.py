"""Reaching the daemon's socket, and starting its supervisor. Light enough for the thin client."""

import _socket
import os
import sys

from roost.core.paths import Home

SUPERVISOR = "roost.daemon.supervisor"
# All that the daemon keeps of its first client's environment. It has no use for anyone's secrets.
_PASSED_ON = (
    *("HOME=", "PATH=", "XDG_", "LANG=", "LC_", "LD_LIBRARY_PATH="),
    *("PYTHONPATH=", "PYTHONHOME=", "PYTHONUSERBASE=", "ROOST_CRASH_POINTS=", "ROOST_CLOCK="),
)


def connect(home: Home, timeout: float) -> "_socket.socket | None":
    """A connection, or None when nothing listens."""
    link = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        home.check()
        link.connect(home.socket)
    except (FileNotFoundError, ConnectionError):
        link.close()
        return None
    link.settimeout(timeout)
    return link


def supervisor_environment(home: Home) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if f"{name}=".startswith(_PASSED_ON)}
    return kept | ({"ROOST_HOME": home.root} if home.root else {})


def start(home: Home) -> None:
    """Start a supervisor unless one runs: as the service, if that is installed and works.

    Raises OSError with the cause when it cannot listen.
    """
    if os.path.exists(home.unit):
        from roost.core import units

        if units.service(home).start():
            return
    reader, writer = os.pipe()
    pid = os.posix_spawn(
        sys.executable,
        [sys.executable, "-P", "-m", SUPERVISOR, "--detach"],
        supervisor_environment(home),
        file_actions=[(os.POSIX_SPAWN_DUP2, writer, 2)],
    )
    os.close(writer)
    with open(reader, errors="replace") as stderr:
        complaint = stderr.read().strip()
    try:
        failed = os.waitpid(pid, 0)[1] != 0
    except ChildProcessError:  # our caller ignores SIGCHLD, so the status is gone
        failed = bool(complaint)
    if failed:
        raise OSError(complaint)
