"""Output as plain strings with ANSI colour, cheap enough to make inside the daemon.

Text from an agent is data. Whatever is shown goes through `safe` or `line` first.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo

from msgspec import Struct

from roost.core import clock
from roost.core.errors import RoostError
from roost.core.paths import Home

# Control characters, and the marks that reorder or hide text: any of them could make a command
# look like another.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069]")
_ANSI = re.compile("\x1b\\[[0-9;]*m")
_NOT_ASCII = re.compile("[^\0-\x7f]")
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))
NEAR = 6 * 86400  # seconds from now within which a weekday names a day
PIPED_WIDTH = 160  # where one-line summaries are cut when no terminal says


def safe(text: str) -> str:
    """The text with each control character spelled out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def line(text: str, width: int) -> str:
    """The text on one line, cut to `width` cells."""
    head = text[: width * 3]
    flat = safe(" ".join(head.split())[: width + 1])
    if len(head) == len(text) and len(flat) <= width and cells(flat) <= width:
        return flat
    flat = flat[: width - 1]
    while (over := cells(flat) + 1 - width) > 0 and flat:
        flat = flat[: -max(over // 2, 1)]  # no character is wider than two cells
    return flat + "…"


def cells(text: str) -> int:
    """How wide a terminal draws the text."""
    text = plain(text) if "\x1b" in text else text
    return len(text) + (0 if text.isascii() else sum(map(_extra_cells, _NOT_ASCII.findall(text))))


def _extra_cells(character: str) -> int:
    if unicodedata.combining(character):
        return -1
    return int(unicodedata.east_asian_width(character) in "WF")


def indent(text: str, prefix: str) -> str:
    return "\n".join(prefix + row for row in text.split("\n"))


def age(seconds: float) -> str:
    return next(
        (f"{int(seconds // size)}{unit}" for unit, size in _UNITS if seconds >= size),
        f"{max(int(seconds), 0)}s",
    )


def span(seconds: float) -> str:
    """As a duration is typed: `1h30m`, or `2.5s`."""
    if seconds < 60:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{number}{unit}" for number, unit in parts if number)


def dollars(cost: float | None, estimated: float = 0, unpriced: bool = False) -> str:
    """With ~ if any of it is an estimate, and ? for tokens whose price is unknown."""
    if not cost:
        return "?" if unpriced else "" if cost is None else "$0.00"
    number = f"{cost:,.2f}" if cost >= 0.01 else f"{max(cost, 0.0001):.4f}"
    return f"{'~' * bool(estimated)}${number}{'+?' * unpriced}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int = 5) -> str:
    """A list for a sentence."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def plain(text: str) -> str:
    """Without its colours."""
    return _ANSI.sub("", text)


class Style(Struct):
    """The client's screen, as `roost.core.origin` describes it."""

    terminal: bool = False
    interactive: bool = False
    colour: bool = False
    width: int = 0
    home: str = ""
    zone: str = ""  # its TZ

    @property
    def columns(self) -> int:
        return self.width or PIPED_WIDTH

    def paint(self, colour: str, text: str) -> str:
        return f"\x1b[{_CODES[colour]}m{text}\x1b[0m" if self.colour and text else text

    def dim(self, text: str) -> str:
        return self.paint("dim", text)

    def bold(self, text: str) -> str:
        return self.paint("bold", text)

    def markdown(self, text: str) -> str:
        """Markdown as it was written. The full client draws it when there is a terminal."""
        return safe(text.replace("\r\n", "\n")).strip("\n")

    def diff(self, text: str) -> str:
        rows = safe(text).rstrip("\n").split("\n")
        return "\n".join(
            self.paint(colour, row) if (colour := _DIFF_COLOURS.get(row[:1])) else row
            for row in rows
        )

    def path(self, path: str) -> str:
        inside = len(self.home) > 1 and (path + "/").startswith(self.home + "/")
        return safe("~" + path[len(self.home) :] if inside else path)

    def timezone(self) -> tzinfo:
        """`timezone` in config.toml, or else the client's."""
        from roost.core import config, zones

        configured = None
        with suppress(RoostError):  # a broken config.toml sets none
            configured = config.load(Home().config).timezone
        try:
            return zones.zone(zones.of_client(configured, {"TZ": self.zone}))
        except RoostError:
            return UTC

    def time(self, at: float) -> str:
        """On the user's clock. The zone is named, since a TZ that names none gives UTC."""
        day = "%a" if abs(at - clock.now()) < NEAR else "%F"
        return datetime.fromtimestamp(at, self.timezone()).strftime(f"{day} %H:%M %Z")

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        """Aligned columns. The last holds raw text, which is cut to the room that is left."""
        sized = [[(cell, cells(cell)) for cell in row[:-1]] for row in (header, *rows)]
        widths = [max(size for _, size in column) + 2 for column in zip(*sized, strict=True)]
        room = max(self.columns - sum(widths), 8 if self.terminal else 20)
        lines = [
            "".join(
                cell + " " * (width - size)
                for (cell, size), width in zip(front, widths, strict=True)
            )
            + line(row[-1], room)
            for front, row in zip(sized, (header, *rows), strict=True)
        ]
        return "\n".join([self.dim(lines[0].rstrip()), *map(str.rstrip, lines[1:])])

    def facts(self, facts: dict[str, object]) -> str:
        """Names and values in two columns, leaving out the empty ones."""
        shown = {name: value for name, value in facts.items() if value not in (None, "")}
        width = max(map(len, shown)) + 2
        return "\n".join(f"{self.dim(name.ljust(width))}{value}" for name, value in shown.items())
