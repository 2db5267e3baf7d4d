"""`roost attach` to a terminal: this terminal is lent to the keeper, and no daemon is between.

The thin client runs this too, so it imports little.
"""

import os
import select
import signal
import socket
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from roost.core import origin, wire
from roost.core.viewing import DETACH, RESET, hello, message

STDIN, STDOUT = 0, 1
UNAVAILABLE = 5
CHUNK = 1 << 16
PATIENCE = 2.0  # seconds between looks at whether the keeper still answers
SAVE_TITLE, RESTORE_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"
ASK_COLOURS = b"\x1b]10;?\x1b\\\x1b]11;?\x1b\\"
LEAVING = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)


def attach(path: str, ticket: str, session: str, name: str) -> int:
    """Returns the command's exit status."""
    if os.environ.get("ROOST_SESSION") == session:
        origin.write("", f"error: this is {name}'s own terminal\nCtrl-] leaves it.\n")
        return 1
    try:
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(path)
            link.settimeout(PATIENCE)
            signals = _signals()
            with _raw(), open(_own_descriptor(), "rb", 0) as window:
                socket.send_fds(link, [hello(ticket, **_size())], [window.fileno()])
                why = _stand_by(link, signals, window.fileno())
    except (OSError, termios.error) as error:
        origin.write("", f"error: lost the terminal of {name}: {error}\nSee `roost ls`.\n")
        return UNAVAILABLE
    origin.write(f"[{name}: {why}]\n" if why else f"[detached from {name}]\n")
    return 0


def _stand_by(link: socket.socket, signals: int, window: int) -> str:
    """Returns why the keeper ended it, or nothing when the person left.

    A keeper that has hung cannot see the detach key, so for as long as it is silent, we look.
    """
    frames, unanswered = wire.Frames(), 0
    while True:
        watched = [link.fileno(), signals, *[window] * (unanswered > 1)]
        ready = select.select(watched, (), (), PATIENCE)[0]
        if link.fileno() in ready:
            if not (data := link.recv(CHUNK)):
                raise ConnectionError("its keeper is gone")
            unanswered = 0
            for kind, payload in frames.feed(data):
                if kind == wire.GONE:
                    return payload.decode()
        elif signals in ready:
            if set(os.read(signals, CHUNK)) != {signal.SIGWINCH}:
                return _leave(link)
            _tell(link, **_size())
        elif ready:
            with suppress(BlockingIOError):
                if not (keys := os.read(window, CHUNK)) or DETACH in keys:
                    return ""
        elif (unanswered := unanswered + 1) == 1:
            _tell(link)


def _leave(link: socket.socket) -> str:
    """The keeper hangs up once it has stopped writing to the terminal."""
    with suppress(OSError):
        link.shutdown(socket.SHUT_WR)
        while link.recv(CHUNK):
            pass
    return ""


def _own_descriptor() -> int:
    """The keeper must never block on it, so it cannot share its flags with the shell's."""
    flags = os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK
    try:
        return os.open(os.ttyname(STDOUT), flags)
    except OSError:  # after `su`, the device belongs to the user who logged in
        return os.open("/dev/tty", flags)


@contextmanager
def _raw() -> Iterator[None]:
    """What was on the screen is scrolled off it, rather than painted over."""
    settings = termios.tcgetattr(STDIN)
    tty.setraw(STDIN, termios.TCSANOW)
    try:
        os.write(STDOUT, b"\r" + b"\n" * _size()["rows"] + SAVE_TITLE + ASK_COLOURS)
        yield
    finally:
        with suppress(OSError):  # the terminal may be gone
            os.write(STDOUT, RESET + RESTORE_TITLE + b"\r\n\x1b[J")
        with suppress(termios.error):
            termios.tcsetattr(STDIN, termios.TCSAFLUSH, settings)


def _signals() -> int:
    """A descriptor from which to read the numbers of the signals that came."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for heeded in (signal.SIGWINCH, *LEAVING):
        signal.signal(heeded, lambda *_: None)
    return reader


def _size() -> dict[str, int]:
    cols, rows = os.get_terminal_size(STDOUT)
    return {"cols": cols, "rows": rows}


def _tell(link: socket.socket, **fields: object) -> None:
    with suppress(OSError):  # if the keeper has hung up, reading tells why
        link.sendall(message(**fields))
