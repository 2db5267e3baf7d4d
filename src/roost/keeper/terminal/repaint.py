"""Bytes that make another terminal show what an emulator shows."""

import os
from collections.abc import Callable

from roost.core.viewing import MODES, RESET, set_mode
from roost.keeper.terminal.emulator import CANCEL, Emulator
from roost.keeper.terminal.ghostty import ANSI_MODE

CLEAR = b"\x1b[0m\x1b[H\x1b[J"
SAVE_CURSOR, RESTORE_CURSOR = b"\x1b7", b"\x1b8"
ORIGIN, KEYPAD, MARGINS, GRAPHEMES, INSERT = 6, 66, 69, 2027, 4 | ANSI_MODE
WRAP, CURSOR, ALTERNATE = 7, 25, 1049


def whole(emulator: Emulator, seen: int = 0) -> bytes:
    """For a terminal of the same size: both screens, the scrollback after its first `seen` rows,
    the modes and the cursor. The program's further output can follow as it is."""
    unfinished = emulator.unfinished()
    return _in_a_copy(lambda: _take_apart(emulator, seen)) + unfinished


def _take_apart(emulator: Emulator, seen: int) -> bytes:
    """This spoils the emulator: the main screen can be read only by switching to it, and some
    settings only by asking as a program would."""
    start = RESET + set_mode(GRAPHEMES, emulator.mode(GRAPHEMES)) + CLEAR
    screens = [_history(emulator, seen, emulator.rows), _rows(emulator)]
    parts = [set_mode(MARGINS, emulator.mode(MARGINS)), _go(0, 0), emulator.state()]
    (y, x), title = emulator.cursor, emulator.title
    emulator.feed(CANCEL)
    if emulator.mode(ORIGIN):
        top = int(_setting(emulator, b"r").partition(b";")[0])
        parts += [set_mode(ORIGIN, True), _go(y - top + 1, x)]
    if (shape := _setting(emulator, b" q")) != b"2 q":  # else the viewer's own shape stays
        parts += [b"\x1b[" + shape]
    if title and title.isprintable():
        parts += [b"\x1b]2;%s\x07" % title.encode()]
    parts += [modes(emulator), b"\x1b[4h" * emulator.mode(INSERT)]
    emulator.feed(RESTORE_CURSOR)
    screens += [_go(*emulator.cursor), SAVE_CURSOR]
    if emulator.alternate:
        emulator.feed(set_mode(ALTERNATE, False))
        behind = [_history(emulator, seen, emulator.rows), _rows(emulator), _go(*emulator.cursor)]
        screens = [*behind, set_mode(ALTERNATE, True), CLEAR, *screens]
    return b"".join([start, *screens, *parts])


def _in_a_copy(work: Callable[[], bytes]) -> bytes:
    """Run it in a fork. The library's own snapshots fail on a wide character cut by a resize."""
    reader, writer = os.pipe()
    with open(reader, "rb") as made, open(writer, "wb") as making:
        if (pid := os.fork()) == 0:
            try:
                making.write(work())
                making.flush()
            finally:
                os._exit(0)
        making.close()
        drawn = made.read()
    os.waitpid(pid, 0)
    return drawn


def history(emulator: Emulator, rows: int) -> bytes:
    """The scrollback alone, for a terminal of any size."""
    return RESET + CLEAR + _history(emulator, 0, rows)


def frame(emulator: Emulator, cols: int, rows: int) -> bytes:
    """For a terminal of another size: as much of the screen as fits, with the cursor's row."""
    y, x = emulator.cursor
    first, width = max(y - rows + 1, 0), min(cols, emulator.cols)
    shown = range(first, min(first + rows, emulator.rows))
    parts = [set_mode(2026, True), set_mode(CURSOR, False), set_mode(WRAP, False)]
    parts += [_go(row - first, 0) + b"\x1b[0m\x1b[2K" + _row(emulator, row, width) for row in shown]
    parts += [_go(len(shown), 0) + b"\x1b[0m\x1b[J"] if len(shown) < rows else []
    parts += [_go(y - first, x), set_mode(WRAP, True), set_mode(CURSOR, emulator.mode(CURSOR))]
    return b"".join([*parts, set_mode(2026, False)])


def modes(emulator: Emulator) -> bytes:
    """After RESET, what makes keys, pastes and the mouse arrive as the program wants them."""
    changed = (mode for mode, default in MODES.items() if emulator.mode(mode) != default)
    keypad = b"\x1b=" * emulator.mode(KEYPAD)
    return keypad + b"".join(set_mode(mode, not MODES[mode]) for mode in changed)


def _history(emulator: Emulator, seen: int, rows: int) -> bytes:
    """Written from the top of a blank screen of that many rows, and then scrolled off it."""
    if (first := emulator.top + seen) >= 0:
        return b""
    last = -1
    while last > first and not emulator.row(last, emulator.cols):
        last -= 1
    text = emulator.text(first, last, ansi=True, unwrap=True).replace("\n", "\r\n")
    return text.encode() + b"\r\n" * (-1 - last + rows)


def _rows(emulator: Emulator) -> bytes:
    """A row that ran on into the next is first made to, so that it can be copied as one line."""
    rows, cols = range(emulator.rows), emulator.cols
    wraps = (_go(y, cols - 1) + b"  " for y in rows[:-1] if emulator.wraps(y))
    return b"".join([*wraps, *(_go(y, 0) + _row(emulator, y, cols) for y in rows)])


def _row(emulator: Emulator, y: int, width: int) -> bytes:
    """The library passes over a row that has colour but no text, as many a TUI's panels do."""
    if drawn := emulator.row(y, width, ansi=True):
        return drawn
    colours = emulator.backgrounds(y, width)
    changes = [x for x in range(width) if colours[x] != (colours[x - 1] if x else b"")]
    erased = (b"\x1b[%dG\x1b[0;%sm\x1b[%dX" % (x + 1, colours[x], width - x) for x in changes)
    return b"".join(erased) + b"\x1b[0m" * bool(changes)


def _setting(emulator: Emulator, name: bytes) -> bytes:
    """The control sequence that would restore a setting, without its introducer (DECRQSS)."""
    replies: list[bytes] = []
    emulator.on_reply = replies.append
    emulator.feed(b"\x1bP$q%s\x1b\\" % name)
    return replies[0].removeprefix(b"\x1bP1$r").removesuffix(b"\x1b\\")


def _go(y: int, x: int) -> bytes:
    return b"\x1b[%d;%dH" % (y + 1, x + 1)
