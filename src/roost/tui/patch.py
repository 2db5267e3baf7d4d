"""A whole review as one scroll with a cursor. Only the rows on the screen are drawn."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import ClassVar, Literal

from msgspec import Struct
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from roost.review.api import Comment, Spot
from roost.tui import diffs, text
from roost.ui import comments
from roost.ui.diffs import SIGNS
from roost.ui.review import LETTERS, File, Review

MARGIN = 2  # rows kept in sight ahead of the cursor


class Entry(Struct, gc=False):
    """What the cursor can be on. `file` is an index into the review's, and `at` into its lines."""

    kind: Literal["listed", "gap", "title", "unread", "line", "comment"]
    file: int = -1
    at: int = -1
    comment: Comment | None = None


class Patch(ScrollView, can_focus=True):
    DEFAULT_CSS = "Patch { height: 1fr; overflow: hidden scroll; background: $background; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "step(1)", show=False),
        Binding("up", "step(-1)", show=False),
        Binding("pagedown,space", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("home", "step(-1000000)", show=False),
        Binding("end", "step(1000000)", show=False),
    ]

    class Moved(Message):
        pass

    class Chosen(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.files: list[File] = []
        self._entries, self._tops = [Entry("gap")], [0, 1]
        self._cursor = self._digits = 0
        self._rows = lru_cache(256)(self._drawn)

    @property
    def entry(self) -> Entry:
        return self._entries[self._cursor]

    @property
    def spot(self) -> Spot | None:
        return _spot(self.files, self.entry)

    @property
    def file_above(self) -> int | None:
        """The one whose title has scrolled out of sight."""
        entry = self._entries[self._at(self.scroll_offset.y)]
        return entry.file if entry.at >= 0 else None

    def show(self, review: Review) -> None:
        """The cursor and the first row stay on their lines, wherever those have moved."""
        files, top, cursor = self.files, self._entries[self._at(self.scroll_offset.y)], self.entry
        self.files, self._entries = review.files, list(_entries(review)) or [Entry("gap")]
        self._cursor = self._again(files, cursor)
        self._lay_out(self._again(files, top) if self.scroll_offset.y else 0)
        self.post_message(self.Moved())

    def open(self, file: int) -> None:
        """Go to a file's title; before the first, to the list."""
        if file < len(self.files):
            self._move(self._entries.index(Entry("title", file)) if file >= 0 else 0)
            self.scroll_to(y=self._tops[self._cursor], animate=False, immediate=True)

    def turn_file(self, by: int) -> None:
        entry = self.entry
        here = -1 if entry.kind == "listed" else entry.file
        self.open(here if by < 0 and entry.kind != "title" else here + by)

    def action_step(self, by: int) -> None:
        last = len(self._entries) - 1
        to = max(min(self._cursor + by, last), 0)
        self._move(min(to + (1 if by > 0 else -1) * (self._entries[to].kind == "gap"), last))

    def action_page(self, by: int) -> None:
        rows = by * (self.size.height - 1)
        self.scroll_relative(y=rows, animate=False, immediate=True)
        self._move(self._at(self._tops[self._cursor] + rows))

    def on_click(self, event: events.Click) -> None:
        """One click in the margin or on a file chooses it. Code takes a second."""
        if (y := self.scroll_offset.y + event.y) < self._tops[-1]:
            again = self._cursor == (at := self._at(y))
            self._move(at)
            if again or self.entry.kind != "line" or event.x < self._gutter:
                self.post_message(self.Chosen())

    def on_resize(self) -> None:
        self._lay_out(self._at(self.scroll_offset.y))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._rows.cache_clear()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Moved())

    def render_line(self, y: int) -> Strip:
        width, at = self._width, self._at(y := y + self.scroll_offset.y)
        if y >= self._tops[-1]:
            return Strip.blank(width, self.rich_style)
        row = self._rows(at)[y - self._tops[at]]
        row = row.extend_right(max(width - row.cell_length, 0))
        if at == self._cursor and self.has_focus:
            row = Content.styled("▌", "$primary") + row[1:]
            row = row.stylize("on $selected", 0, self._gutter if self.entry.at >= 0 else None)
        return Visual.to_strips(self, row, width, 1, self.visual_style, apply_selection=False)[0]

    @property
    def _width(self) -> int:
        return max(self.size.width - 1, 40)

    @property
    def _gutter(self) -> int:
        return 2 * self._digits + 3

    def _at(self, y: int) -> int:
        return max(min(bisect_right(self._tops, y), len(self._entries)) - 1, 0)

    def _move(self, to: int) -> None:
        up, self._cursor = to < self._cursor, max(to, 0)
        top, bottom = self._tops[self._cursor : self._cursor + 2]
        around = Region(0, top - MARGIN * up, 1, bottom - top + MARGIN)
        self.scroll_to_region(around, animate=False, immediate=True)
        self.refresh()
        self.post_message(self.Moved())

    def _again(self, files: list[File], entry: Entry) -> int:
        """Where an entry among the earlier `files` is now, or else what is nearest to that."""
        paths = [file.change.path for file in self.files]
        if entry.file < 0 or not paths:
            return 0
        path = files[entry.file].change.path
        file = paths.index(path) if path in paths else min(entry.file, len(paths) - 1)
        lines, spot = self.files[file].lines, _spot(files, entry)
        at = comments.located(spot, lines) if spot else None
        at = min(entry.at, len(lines) - 1) if at is None else at
        near = (Entry("line", file, at), Entry("title", file))
        wanted = (Entry(entry.kind, file, at, entry.comment), *near)
        return next(self._entries.index(one) for one in wanted if one in self._entries)

    def _lay_out(self, first: int) -> None:
        numbers = (max(line.old, line.new) for file in self.files for line in file.lines)
        self._digits = len(str(max(numbers, default=0)))
        self._rows.cache_clear()
        room = self._width - self._gutter - 2

        def height(at: int, entry: Entry) -> int:
            if entry.kind == "line":
                return diffs.height(self.files[entry.file].lines[entry.at], room)
            return len(self._rows(at)) if entry.comment else 1

        self._tops = [0, *accumulate(height(*one) for one in enumerate(self._entries))]
        self.virtual_size = Size(self._width, self._tops[-1])
        self.scroll_to(y=self._tops[first], animate=False, immediate=True)
        self.refresh()

    def _drawn(self, at: int) -> list[Content]:
        entry, width = self._entries[at], self._width
        if entry.comment:
            return _comment(entry.comment, entry.file < 0, self._gutter, width)
        if entry.kind == "gap":
            return [Content("")]
        file = self.files[entry.file]
        if entry.kind == "unread":
            return [text.muted(" Left out for its length. Enter reads it.")]
        if entry.kind != "line":
            return [title(file, width).stylize_before("bold on $panel" * (entry.kind == "title"))]
        line, spans = file.marked(entry.at)
        numbers = f" {line.old or '':>{self._digits}} {line.new or '':>{self._digits}} "
        rows = diffs.folded(line, spans, width - self._gutter)
        return [
            text.muted(" " * self._gutter if n else numbers) + row for n, row in enumerate(rows)
        ]


def title(file: File, width: int) -> Content:
    change, name = file.change, Content(diffs.shown(file.title))
    counts = text.muted("binary") if change.added is None else text.size(file.size)
    if file.remarked:
        counts = Content.assemble((f"✎ {file.remarked}  ", "$primary"), counts)
    room = width - counts.cell_length - 5
    name = Content("…") + name[1 - room :] if name.cell_length > room else name
    letter = (f" {LETTERS[change.status]} ", diffs.COLOURS.get(change.status, text.MUTED))
    return Content.assemble(letter, name.truncate(room, pad=True), " ", counts, " ")


def _comment(comment: Comment, astray: bool, gutter: int, width: int) -> list[Content]:
    words, room = text.inert(comment.text), width - gutter - 2
    if astray:
        quoted = f"{comments.where(comment.spot)}, not in this diff:\n> {comment.spot.quote}\n"
        words = text.muted(quoted) + words
    rows = (row for line in words.split(allow_blank=True) for row in line.wrap(room) or [line])
    bar = Content.styled("┃ ", "$primary")
    return [
        (bar + row.truncate(room, pad=True)).stylize_before("on $selected").pad_left(gutter)
        for row in rows
    ]


def _spot(files: list[File], entry: Entry) -> Spot | None:
    if entry.at < 0 or (file := files[entry.file]).lines[entry.at].kind not in SIGNS:
        return None
    return comments.spot(file.change.path, file.lines, entry.at)


def _entries(review: Review) -> Iterator[Entry]:
    listed = [Entry("listed", at) for at in range(len(review.files))] * (len(review.files) > 1)
    above = [*listed, *(Entry("comment", comment=one) for one in review.astray)]
    yield from above
    for index, file in enumerate(review.files):
        yield from [Entry("gap", index)] * bool(above or index)
        yield Entry("title", index)
        yield from [Entry("unread", index)] * file.left_out
        for at in range(len(file.lines)):
            yield Entry("line", index, at)
            for comment in file.remarks.get(at, ()):
                yield Entry("comment", index, at, comment)
