"""Blocks as one scrolling widget. Each is painted once, and only the lines in sight are drawn."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.reactive import reactive, var
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from roost.tui.blocks import Painter
from roost.ui.blocks import Block

SLICE = 0.03  # seconds of painting at a time; what is above the screen can wait for the next
OPENING = 12  # lines that are brought into sight when a block opens
Key = tuple[Block, bool, int]  # with whether it is open, and its indent


class Transcript(ScrollView, can_focus=True):
    """It stays at its end, unless it was scrolled away from there."""

    DEFAULT_CSS = """
    Transcript { overflow: hidden scroll; background: $background; width: 1fr; }
    Transcript > .transcript--cursor { background: $selected; }
    Transcript > .transcript--marked { background: $tone-needs 20%; }
    """
    COMPONENT_CLASSES: ClassVar[set[str]] = {"transcript--cursor", "transcript--marked"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("K,shift+up", "step(-1)", "Calls", key_display="J/K"),
        Binding("J,shift+down", "step(1)", show=False),
        Binding("enter,space", "toggle_block", "Open"),
    ]

    at_end = var(True)
    marked = reactive("")

    @dataclass
    class RanOut(Message):
        """Someone tried to scroll past one of its ends."""

        transcript: "Transcript"
        at_top: bool

    class Moved(Message):
        """To its end, or away from there."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.cwd = ""
        self._blocks: Sequence[Block] = ()
        self._opened: set[str] = set()
        self._cursor = self._sought = ""
        self._painted: dict[Key, list[Strip]] = {}
        self._look: tuple[int, str] = (0, "")  # the width and theme that they were painted for
        self._rows: list[tuple[Block | None, Strip]] = []
        self._tops: dict[str, int] = {}
        self._rest: asyncio.Handle | None = None  # for what is still to be painted
        self._ground = Style()  # `rich_style`, which is too slow to ask for at each line

    def watch_at_end(self) -> None:
        self.post_message(self.Moved())

    def show(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._lay_out()

    def seek(self, path: Sequence[str]) -> None:
        """Have the next `show` open at the last of these blocks, or with none at the end."""
        self._opened.update(path)
        self._sought, self.at_end = path[-1] if path else "", not path

    def let_go(self) -> None:
        """Stay at this place, though more comes below it."""
        self.at_end = False

    def scroll_to(self, x: float | None = None, y: float | None = None, **how: Any) -> None:
        self._run_out(y)
        super().scroll_to(x, y, **how)

    def on_mouse_scroll_up(self) -> None:
        self._run_out(self.scroll_y - 1)

    def on_mouse_scroll_down(self) -> None:
        self._run_out(self.scroll_y + 1)

    def _run_out(self, y: float | None) -> None:
        if y is not None and not 0 <= y <= self.max_scroll_y:
            self.post_message(self.RanOut(self, y < 0))

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self._lay_out))

    def on_resize(self) -> None:
        self._lay_out()

    def watch_scroll_y(self, old: float, new: float) -> None:
        super().watch_scroll_y(old, new)
        self.at_end = new >= self.max_scroll_y

    def _walk(self, blocks: Sequence[Block], indent: int) -> Iterator[Key | None]:
        """None is a blank line. Lines that fold stand close together."""
        for before, block in zip([None, *blocks], blocks, strict=False):
            if before and not (before.folds and block.folds) and block.kind not in ("step", "file"):
                yield None
            opened = block.id in self._opened
            yield block, opened, indent
            if opened or not block.folds:
                yield from self._walk(block.inside, indent + 2 * (block.kind != "user"))

    def _lay_out(self) -> None:
        """From the end upwards, so that a long transcript shows its last screen at once."""
        if self._rest:
            self._rest.cancel()
        width, height = self.scrollable_content_region.size
        if width < 16:
            return
        if self._look != (look := (width, self.app.theme)):
            self._look, self._painted, self._ground = look, {}, self.rich_style
        known, self._painted, blank = self._painted, {}, Strip.blank(width, self._ground)
        painter, parts = Painter(self, self.cwd), list[list[tuple[Block | None, Strip]]]()
        deadline, lines = time.monotonic() + SLICE, 0
        for key in reversed(list(self._walk(self._blocks, 0))):
            if not key:
                parts.append([(None, blank)])
                continue
            block, opened, indent = key
            if (rows := known.get(key)) is None:
                if self.at_end and lines > height and time.monotonic() > deadline:
                    loop = asyncio.get_running_loop()
                    self._rest = loop.call_later(SLICE, self.call_later, self._lay_out)
                    break
                rows = painter.indented(painter.lines(block, opened, width - indent - 1), indent)
            self._painted[key], lines = rows, lines + len(rows)
            parts.append([(block, row) for row in rows])
        self._place([row for part in reversed(parts) for row in part], height)

    def _place(self, rows: list[tuple[Block | None, Strip]], height: int) -> None:
        """What is at the top of the screen stays there."""
        top, before, stuck = round(self.scroll_y), self._tops, self.at_end
        shown, self._rows, self._tops = self._rows[top : top + height], rows, {}
        for at, (block, _) in enumerate(rows):
            if block:
                self._tops.setdefault(block.id, at)
        kept = (id for id in before if id in self._tops and not id.startswith("-"))
        if self._sought in self._tops:
            top, self._sought = self._tops[self._sought] - height // 4, ""
        elif stuck:
            top = len(rows)
        elif nearest := min(kept, key=lambda id: abs(before[id] - top), default=""):
            top += self._tops[nearest] - before[nearest]
        self.virtual_size = Size(self._look[0], len(rows))
        self.scroll_target_y = self.scroll_y = max(min(top, len(rows) - height), 0)
        self.at_end = top >= len(rows) - height
        top = round(self.scroll_y)
        for at, (old, new) in enumerate(zip_longest(shown, rows[top : top + height]), top):
            if old != new:
                self.refresh_line(at)

    def render_line(self, y: int) -> Strip:
        at, width = y + round(self.scroll_y), self._look[0]
        if at >= len(self._rows):
            return Strip.blank(self.size.width, self.rich_style)
        block, row = self._rows[at]
        if block and block.id == self._cursor and self._tops[block.id] == at and self.has_focus:
            row = self._tinted(row, "transcript--cursor")
        elif block and block.id == self.marked:
            row = self._tinted(row, "transcript--marked")
        if self.text_selection and (span := self.text_selection.get_span(at)):
            start, end = span[0], row.cell_length if span[1] < 0 else span[1]
            chosen = self._tinted(row.crop(start, end), "transcript--cursor")
            row = Strip.join([row.crop(0, start), chosen, row.crop(end)])
        return row.adjust_cell_length(width, self._ground).apply_offsets(0, at)

    def _tinted(self, row: Strip, component: str) -> Strip:
        tint = Style(bgcolor=self.get_component_rich_style(component).bgcolor)
        return Strip(Segment.apply_style(row, post_style=tint), row.cell_length)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract("\n".join(row.text.rstrip() for _, row in self._rows)), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        at = event.y - self.gutter.top + round(self.scroll_y)
        block = self._rows[at][0] if 0 <= at < len(self._rows) else None
        if block and block.folds and self._tops[block.id] == at:
            self._cursor = block.id
            self.refresh()
            self.action_toggle_block()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The footer has little room for keys that would do nothing."""
        if action == "toggle_block":
            return self._cursor in self._tops
        return action != "step" or any(block.folds for block in self._blocks)

    def action_step(self, by: int) -> None:
        """From the cursor if it is in sight, and otherwise from the screen's edge."""
        top, height = round(self.scroll_y), self.size.height
        start = self._tops.get(self._cursor, -1)
        if not top <= start < top + height:
            start = top - 1 if by > 0 else top + height
        for id, at in list(self._tops.items())[::by]:
            if (at - start) * by > 0 and (block := self._rows[at][0]) and block.folds:
                self._cursor = id
                self.scroll_to_region(Region(0, at, 1, 1), animate=False, immediate=True)
                self.refresh()
                self.refresh_bindings()
                return

    def action_toggle_block(self) -> None:
        self._opened ^= {self._cursor}
        self.at_end = False  # or what opens would push its own first line out of sight
        self._lay_out()
        shown = min(self.size.height, OPENING if self._cursor in self._opened else 1)
        there = Region(0, self._tops[self._cursor], 1, shown)
        self.scroll_to_region(there, animate=False, immediate=True)
