"""A terminal without a window: feed it a program's output, and read its screen.

Rows are numbered from the top of the screen, so those of the scrollback are negative.
"""

from __future__ import annotations

from ctypes import CDLL, byref, c_bool, c_int, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p
from ctypes import string_at as bytes_at

from roost.keeper.terminal import ghostty as vt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SCROLLBACK = 10_000  # rows, at least
CELL_BYTES, PAGE_BYTES = 9, 1 << 20  # what the library takes for a cell, and frees at a time
UNFINISHED = 1 << 20  # the longest escape sequence that a viewer can join halfway through
CANCEL = b"\x18"  # ends any escape sequence
CELL = (8, 16)  # pixels, for programs that ask
# Until a viewer's terminal says what its own are.
COLOURS = {"foreground": (229, 229, 229), "background": (0, 0, 0)}

Mark = tuple[bool, c_void_p]  # which screen, and a row of it that is followed as it scrolls


class Emulator:
    def __init__(self, library: CDLL, cols: int, rows: int) -> None:
        self.cols, self.rows = cols, rows
        self.on_reply: Callable[[bytes], object] = lambda _: None
        self._lib, self._it, self._widest = library, c_void_p(), 0
        self._call("terminal_new", None, byref(self._it), cols, rows)
        self._callbacks = (
            vt.WritePty(lambda _, __, data, size: self.on_reply(bytes_at(data, size))),
            vt.TellSize(self._tell_size),
        )
        for option, value in (
            *zip((vt.OPT_WRITE_PTY, vt.OPT_SIZE), self._callbacks, strict=True),
            (vt.OPT_SCROLLBACK_MAX_LINES, None),
            (vt.OPT_CONTINUATION_MAX_BYTES, byref(c_size_t(UNFINISHED))),
            (vt.OPT_KITTY_IMAGE_STORAGE_LIMIT, byref(c_uint64(0))),  # no repaint could show them
        ):
            self._call("terminal_set", self._it, option, value)
        self._make_room(cols)
        for which, rgb in COLOURS.items():
            self.set_colour(which, rgb)

    def __enter__(self) -> Emulator:
        return self

    def __exit__(self, *exception: object) -> None:
        self._lib.ghostty_terminal_free(self._it)

    def feed(self, data: bytes) -> None:
        self._lib.ghostty_terminal_vt_write(self._it, data, c_size_t(len(data)))
        if self._get(vt.DATA_COLS, c_uint16()).value != self.cols:
            self.resize(self.cols, self.rows)  # a program can ask for 80 or 132, but not get them

    def unfinished(self) -> bytes:
        """The start of the escape sequence or character that the output so far ends in."""
        try:
            return self._allocated("terminal_continuation_alloc", self._it)
        except ValueError:
            self.feed(CANCEL)  # it is too long to be continued elsewhere
            return b""

    def resize(self, cols: int, rows: int) -> None:
        self.cols, self.rows = cols, rows
        self._make_room(cols)
        self._call("terminal_resize", self._it, cols, rows, *CELL)

    def set_colour(self, which: str, rgb: tuple[int, ...]) -> None:
        option = vt.OPT_COLOR_FOREGROUND if which == "foreground" else vt.OPT_COLOR_BACKGROUND
        self._call("terminal_set", self._it, option, vt.Rgb(*rgb))

    def compress(self) -> None:
        """Shrink the scrollback, about fifty times, until it is next read."""
        self._call("terminal_compress", self._it, vt.COMPRESSION_MODE_FULL, byref(c_int()))

    @property
    def cursor(self) -> tuple[int, int]:
        """Its row and column."""
        y, x = (self._get(key, c_uint16()).value for key in (vt.DATA_CURSOR_Y, vt.DATA_CURSOR_X))
        return y, x

    @property
    def alternate(self) -> bool:
        return bool(self._get(vt.DATA_ACTIVE_SCREEN, c_int()).value)

    @property
    def top(self) -> int:
        """The oldest row that is kept."""
        return -int(self._get(vt.DATA_SCROLLBACK_ROWS, c_size_t()).value)

    @property
    def title(self) -> str:
        title = self._get(vt.DATA_TITLE, vt.String())
        return bytes_at(title.ptr, title.len).decode(errors="replace") if title.len else ""

    def mode(self, number: int) -> bool:
        return bool(self._get(vt.DATA_MODE, vt.TerminalModeConfig(number)).value)

    def text(self, first: int, last: int, ansi: bool = False, unwrap: bool = False) -> str:
        """These rows, both included, less any blank ones at the end."""
        start, end = self._cell(max(first, self.top), 0), self._cell(last, self.cols - 1)
        found = self._format(start, end, ansi, unwrap, trim=True)
        return found.decode(errors="replace").replace("\r\n", "\n")

    def lines(self, ansi: bool = False) -> list[str]:
        """The screen, one for each row."""
        found = self.text(0, self.rows - 1, ansi).split("\n")
        return found + [""] * (self.rows - len(found))

    def row(self, y: int, width: int, ansi: bool = False) -> bytes:
        """The first cells of a row, as they were written."""
        return self._format(self._cell(y, 0), self._cell(y, width - 1), ansi) if width else b""

    def wraps(self, y: int) -> bool:
        row, wraps = c_uint64(), c_bool()
        self._call("grid_ref_row", byref(self._cell(y, 0)), byref(row))
        self._call("row_get", row, vt.ROW_DATA_WRAP, byref(wraps))
        return wraps.value

    def backgrounds(self, y: int, width: int) -> list[bytes]:
        """The colour that each cell of a row was erased to, as SGR parameters."""
        place, cell, found = self._cell(y, 0), c_uint64(), []
        for place.x in range(width):
            self._lib.ghostty_grid_ref_cell(byref(place), byref(cell))
            found.append(cell.value)
        colours = {value: self._background(c_uint64(value)) for value in set(found)}
        return [colours[value] for value in found]

    def state(self) -> bytes:
        """What sets the scrolling region, the keyboard's protocols, the cursor and the pen.

        The library gives these only with some content, so it begins by drawing the first cell.
        """
        screen = vt.FormatterScreenExtra(True, True, True, False, True, True)
        extra = vt.FormatterTerminalExtra(False, False, True, False, False, True, screen)
        return self._format(self._cell(0, 0), self._cell(0, 0), True, extra=extra)

    def mark(self, y: int) -> Mark:
        tracked = c_void_p()
        point = vt.Point(vt.POINT_TAG_ACTIVE, (0, y))
        self._call("terminal_grid_ref_track", self._it, point, byref(tracked))
        return self.alternate, tracked

    def find(self, mark: Mark) -> int:
        """How many rows of its screen lie above the mark; none, if it has scrolled away."""
        point = vt.PointCoordinate()
        self._lib.ghostty_tracked_grid_ref_point(mark[1], vt.POINT_TAG_SCREEN, byref(point))
        return int(point.y)

    def since(self, mark: Mark) -> str:
        """The text from the mark down, unwrapped; just the screen, if the mark is on the other."""
        first = self.top + self.find(mark) if mark[0] == self.alternate else 0
        return self.text(first, self.rows - 1, unwrap=True)

    def forget(self, mark: Mark) -> None:
        self._lib.ghostty_tracked_grid_ref_free(mark[1])

    def _make_room(self, cols: int) -> None:
        """Under a limit in bytes the library reuses its pages; one in rows halves its speed."""
        self._widest = max(cols, self._widest)
        room = SCROLLBACK * (self._widest + 2) * CELL_BYTES + PAGE_BYTES
        self._call("terminal_set", self._it, vt.OPT_SCROLLBACK_MAX_BYTES, byref(c_size_t(room)))

    def _background(self, cell: c_uint64) -> bytes:
        tag, index, rgb = c_int(), c_uint8(), vt.Rgb()
        self._call("cell_get", cell, vt.CELL_DATA_CONTENT_TAG, byref(tag))
        if tag.value == vt.CELL_CONTENT_BG_COLOR_PALETTE:
            self._call("cell_get", cell, vt.CELL_DATA_COLOR_PALETTE, byref(index))
            return b"48;5;%d" % index.value
        if tag.value == vt.CELL_CONTENT_BG_COLOR_RGB:
            self._call("cell_get", cell, vt.CELL_DATA_COLOR_RGB, rgb)
            return b"48;2;%d;%d;%d" % tuple(rgb)
        return b""

    def _tell_size(self, terminal: int, user: int, size: Any) -> bool:
        size[0] = vt.SizeReportSize(self.rows, self.cols, *CELL)
        return True

    def _cell(self, y: int, x: int) -> vt.GridRef:
        tag, y = (vt.POINT_TAG_ACTIVE, y) if y >= 0 else (vt.POINT_TAG_SCREEN, y - self.top)
        self._call(
            "terminal_grid_ref", self._it, vt.Point(tag, (x, y)), byref(cell := vt.GridRef())
        )
        return cell

    def _format(
        self,
        start: vt.GridRef,
        end: vt.GridRef,
        ansi: bool,
        unwrap: bool = False,
        trim: bool = False,
        extra: vt.FormatterTerminalExtra | None = None,
    ) -> bytes:
        options = vt.FormatterTerminalOptions(ansi, unwrap, trim)
        options.extra = extra or vt.FormatterTerminalExtra(*[False] * 6, vt.FormatterScreenExtra())
        options.selection.contents = vt.Selection(start, end)
        self._call(
            "formatter_terminal_new", None, byref(formatter := c_void_p()), self._it, options
        )
        try:
            return self._allocated("formatter_format_alloc", formatter)
        finally:
            self._lib.ghostty_formatter_free(formatter)

    def _allocated(self, function: str, subject: c_void_p) -> bytes:
        start, size = c_void_p(), c_size_t()
        self._call(function, subject, None, byref(start), byref(size))
        data = bytes_at(start, size.value) if size.value else b""
        self._lib.ghostty_free(None, start, size)
        return data

    def _get(self, key: int, value: Any) -> Any:
        self._call("terminal_get", self._it, key, byref(value))
        return value

    def _call(self, function: str, *arguments: object) -> None:
        if failure := getattr(self._lib, f"ghostty_{function}")(*arguments):
            raise ValueError(f"ghostty_{function} failed with {failure}")
