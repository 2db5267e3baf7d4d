"""The connection between a terminal's keeper and someone attached to it. It only gains fields.

A viewer hands over a descriptor of its terminal, which the keeper then reads and writes itself.
Passing the bytes through the viewer's process would double the time that a key takes to echo.

    viewer → keeper   MESSAGE {role: "viewer", ticket, cols, rows}, first, with the descriptor
                      MESSAGE {cols, rows} when the window changes, or {} to see that it lives
    keeper → viewer   MESSAGE {}, for each of those
                      GONE    why it is over, or nothing after DETACH; the terminal has been let go
"""

from roost.core import barejson, wire

DETACH = b"\x1d"  # Ctrl-]
MAX_CELLS = 1000  # columns, or rows

# The private modes that a viewer's terminal has to share with the program, and their defaults:
# cursor keys, reverse video, wrapping, the cursor, the mouse, focus, pastes, graphemes, colours.
MODES = {1: False, 5: False, 7: True, 25: True, 45: False} | dict.fromkeys(
    (9, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2031), False
)


def hello(ticket: str, cols: int, rows: int) -> bytes:
    return message(role="viewer", ticket=ticket, cols=cols, rows=rows)


def message(**fields: object) -> bytes:
    return wire.frame(wire.MESSAGE, barejson.encode(fields))


def set_mode(mode: int, on: bool) -> bytes:
    return b"\x1b[?%d%s" % (mode, b"h" if on else b"l")


_PLAIN_KEYS = b"\x1b[<99u\x1b[=0;1u\x1b[>4m"  # kitty's protocol, whose stack is per screen; xterm's

# Undoes whatever a program may have turned on, and leaves the cursor on the main screen. Leaving
# the alternate screen restores a saved cursor even if it was never entered, hence the saves.
RESET = b"".join(
    (
        b"\x1b[?2026l" + _PLAIN_KEYS + b"\x1b7\x1b[?1049l" + _PLAIN_KEYS,
        b"\x1b7\x1b[?6l\x1b[?69l\x1b[r\x1b8",
        b"\x1b[0m\x1b(B\x0f\x1b]8;;\x1b\\\x1b[4l\x1b>\x1b[0 q\x1b[?2027l\x1b[?2048l",
        *(set_mode(mode, default) for mode, default in MODES.items()),
    )
)
