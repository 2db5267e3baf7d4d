"""`roost attach` to a terminal: this terminal joined straight to the keeper, with no daemon."""

import os
import select
import signal
import socket
import struct
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from roost.cli.keystrokes import Keystrokes
from roost.commands.execute import Output
from roost.core import barejson, wire
from roost.core.errors import Code, RoostError
from roost.core.style import Style, safe
from roost.core.viewing import KEYS, OUTPUT, RESET
from roost.terminals.api import Attached

STDIN, STDOUT = 0, 1
CHUNK = 1 << 18
PATIENCE = 5  # seconds that a keeper may leave our keys unread
SAVE_TITLE, RESTORE_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"
ASK_COLOURS = b"\x1b]10;?\x1b\\\x1b]11;?\x1b\\"
LEAVING = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)


def attach(attached: Attached, read_only: bool, style: Style) -> Output:
    name = attached.session.name
    if not style.interactive:
        raise RoostError(
            Code.INTERACTION_REQUIRED,
            f"attaching to {name} takes a terminal",
            "From a script, use `roost session screen`, `read`, `output` and `input`.",
        )
    if os.environ.get("ROOST_SESSION") == attached.session.id:
        raise RoostError(Code.CONFLICT, f"this is {name}'s own terminal", "Ctrl-] leaves it.")
    assert attached.socket
    try:
        with socket.socket(socket.AF_UNIX) as link:
            link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", PATIENCE, 0))
            link.connect(attached.socket)
            signals = _signals()
            with _raw():
                _tell(link, role="viewer", ticket=attached.ticket, **_size())
                why = _relay(link, signals, read_only)
    except (OSError, termios.error) as error:
        raise RoostError(
            Code.UNAVAILABLE, f"lost the terminal of {name}: {error}", "See `roost ls`."
        ) from None
    return Output(style.dim(safe(f"[{name}: {why}]" if why else f"[detached from {name}]")) + "\n")


def _relay(link: socket.socket, signals: int, read_only: bool) -> str:
    """Returns why the keeper ended it, or nothing when the person left."""
    frames, keystrokes, keeper = wire.Frames(join_parts=True), Keystrokes(read_only), link.fileno()
    while True:
        ready = select.select((STDIN, keeper, signals), (), ())[0]
        if STDIN in ready:
            if not (data := os.read(STDIN, CHUNK)):
                return ""
            keys, colours, leaving = keystrokes.feed(data)
            with suppress(BrokenPipeError):  # its last words may still be there to read
                if keys:
                    link.sendall(wire.frame(KEYS, keys))
                for colour, rgb in colours.items():
                    _tell(link, colour=colour, rgb=rgb)
            if leaving:
                return ""
        if keeper in ready:
            if not (data := link.recv(CHUNK)):
                raise ConnectionError("its keeper is gone")
            for kind, payload in frames.feed(data):
                if kind == OUTPUT:
                    _write(payload)
                elif kind == wire.GONE:
                    return payload.decode()
        if signals in ready:
            if set(os.read(signals, CHUNK)) != {signal.SIGWINCH}:
                return ""
            _tell(link, **_size())


@contextmanager
def _raw() -> Iterator[None]:
    """What was on the screen is scrolled off it, rather than painted over."""
    settings = termios.tcgetattr(STDIN)
    tty.setraw(STDIN, termios.TCSANOW)
    try:
        _write(b"\r" + b"\n" * _size()["rows"] + SAVE_TITLE + ASK_COLOURS)
        yield
    finally:
        with suppress(OSError, termios.error):  # the terminal may be gone
            _write(RESET + RESTORE_TITLE + b"\r\n\x1b[J")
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


def _tell(link: socket.socket, **message: object) -> None:
    link.sendall(wire.frame(wire.MESSAGE, barejson.encode(message)))


def _write(data: bytes) -> None:
    """Another program may have left the terminal non-blocking."""
    while data:
        try:
            data = data[os.write(STDOUT, data) :]
        except BlockingIOError:
            select.select((), (STDOUT,), ())
