"""The part of libghostty-vt's C interface that Roost uses.

pyghostty ships the library. Its own bindings take a third of a second and 10 MB to load, which no
keeper can afford; a test compares these declarations with them.
"""

from __future__ import annotations

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_int,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)

OPT_WRITE_PTY = 1
OPT_SIZE = 6
OPT_COLOR_FOREGROUND = 11
OPT_COLOR_BACKGROUND = 12
OPT_KITTY_IMAGE_STORAGE_LIMIT = 15
OPT_SCROLLBACK_MAX_BYTES = 27
OPT_SCROLLBACK_MAX_LINES = 28
OPT_CONTINUATION_MAX_BYTES = 31

DATA_COLS = 1
DATA_CURSOR_X = 3
DATA_CURSOR_Y = 4
DATA_ACTIVE_SCREEN = 6
DATA_TITLE = 12
DATA_SCROLLBACK_ROWS = 15
DATA_MODE = 37

POINT_TAG_ACTIVE = 0
POINT_TAG_SCREEN = 2
ROW_DATA_WRAP = 1
CELL_DATA_CONTENT_TAG = 2
CELL_DATA_COLOR_PALETTE = 10
CELL_DATA_COLOR_RGB = 11
CELL_CONTENT_BG_COLOR_PALETTE = 2
CELL_CONTENT_BG_COLOR_RGB = 3
COMPRESSION_MODE_FULL = 1

ANSI_MODE = 1 << 15  # set in a mode's number when it is not one of DEC's private modes


class Sized(Structure):
    """A struct whose first field holds its own size."""

    def __init__(self, *fields: object) -> None:
        super().__init__(sizeof(self), *fields)


def _flags(names: str) -> list[tuple[str, type[c_bool]]]:
    return [(name, c_bool) for name in names.split()]


class String(Structure):
    _fields_ = (("ptr", c_void_p), ("len", c_size_t))


class PointCoordinate(Structure):
    _fields_ = (("x", c_uint16), ("y", c_uint32))


class _PointValue(Structure):
    """A union in C. ctypes cannot pass one by value, but this has the same layout."""

    _fields_ = (("x", c_uint16), ("y", c_uint32), ("padding", c_uint64))


class Point(Structure):
    _fields_ = (("tag", c_int), ("value", _PointValue))


class GridRef(Sized):
    _fields_ = (("size", c_size_t), ("node", c_void_p), ("x", c_uint16), ("y", c_uint16))


class Selection(Sized):
    _fields_ = (("size", c_size_t), ("start", GridRef), ("end", GridRef), ("rectangle", c_bool))


class FormatterScreenExtra(Sized):
    _fields_ = (
        ("size", c_size_t),
        *_flags("cursor style hyperlink protection kitty_keyboard charsets"),
    )


class FormatterTerminalExtra(Sized):
    _fields_ = (
        ("size", c_size_t),
        *_flags("palette modes scrolling_region tabstops pwd keyboard"),
        ("screen", FormatterScreenExtra),
    )


class FormatterTerminalOptions(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("emit", c_int),
        *_flags("unwrap trim"),
        ("extra", FormatterTerminalExtra),
        ("selection", POINTER(Selection)),
    )


class TerminalModeConfig(Structure):
    _fields_ = (("mode", c_uint16), ("value", c_bool))


class SizeReportSize(Structure):
    _fields_ = (
        *(("rows", c_uint16), ("columns", c_uint16)),
        *(("cell_width", c_uint32), ("cell_height", c_uint32)),
    )


Rgb = c_uint8 * 3
WritePty = CFUNCTYPE(None, c_void_p, c_void_p, c_void_p, c_size_t)
TellSize = CFUNCTYPE(c_bool, c_void_p, c_void_p, POINTER(SizeReportSize))
