"""The list. Only the lines that are in view are ever drawn."""

from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from roost.tui import rows
from roost.ui.triage import Group, Row

Groups = dict[Group, list[Row]]
BLANK = Content()


class Roster(ScrollView, can_focus=True):
    """`selected` is an id, so that rows can come and go around it."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"roster--selected"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("end", "move(1_000_000)", show=False),
        Binding("home", "move(-1_000_000)", show=False),
        Binding("enter", "open", "Open"),
        Binding("right", "open", show=False),
    ]

    @dataclass
    class Chosen(Message):
        """Moved to, or with `opened` asked for."""

        row: Row
        opened: bool = False

    def __init__(self) -> None:
        super().__init__()
        self.groups: Groups = {}
        self.selected = ""
        self._words: list[str] = []
        self._rows: list[Row] = []
        self._index = 0  # of the selected row, or where it was when it left
        self._lines: list[Row | Content] = []  # a row is there once for each of its lines
        self._tops: dict[str, int] = {}
        self._columns = rows.Columns()
        self._ages: list[str] = []

    @property
    def row(self) -> Row | None:
        return self._rows[self._index] if self.selected in self._tops else None

    def show(self, groups: Groups) -> None:
        # To look at a row marks it as seen, which must not move it from under the cursor.
        before = {(row.id, row.since): at for at, row in enumerate(self.groups.get("done", []))}
        groups.get("done", []).sort(key=lambda row: before.get((row.id, row.since), -1))
        if groups != self.groups:
            self.groups = groups
            self._arrange()

    def narrow_to(self, words: str) -> None:
        self._words = words.casefold().split()
        if self._words:
            self.selected, self._index = "", 0
            self.scroll_to(y=0, animate=False, immediate=True)
        self._arrange()
        self.select(self.selected)

    def select(self, id: str) -> None:
        self.selected = id
        self._index = next((at for at, row in enumerate(self._rows) if row.id == id), self._index)
        if row := self.row:
            # With the line above, which may be its group's title.
            lines = Region(0, self._tops[id] - 1, 1, rows.height(row, self._columns) + 1)
            self.scroll_to_region(lines, animate=False, immediate=True, force=True)
        self.refresh()

    def step(self, by: int) -> Row | None:
        if self._rows:
            at = self._index + by - (by > 0 and not self.row)
            self.select(self._rows[max(0, min(at, len(self._rows) - 1))].id)
        return self.row

    def action_move(self, by: int) -> None:
        if row := self.step(by):
            self.post_message(self.Chosen(row))

    def action_page(self, direction: int) -> None:
        self.action_move(direction * len({row.id for row in self._in_view()}))

    def action_open(self) -> None:
        if row := self.step(0):
            self.post_message(self.Chosen(row, opened=True))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._rows)

    def on_mount(self) -> None:
        self.set_interval(1, self._tick)

    def _tick(self) -> None:
        ages = [rows.waited(row) for row in self._in_view()]
        if ages != self._ages:
            self._ages = ages
            self.refresh()

    def _in_view(self) -> list[Row]:
        top = self.scroll_offset.y
        return [one for one in self._lines[top : top + self.size.height] if isinstance(one, Row)]

    def on_resize(self) -> None:
        self._arrange()

    def on_show(self) -> None:
        self.call_after_refresh(lambda: self.select(self.selected))

    def on_click(self, event: events.Click) -> None:
        y = event.y + self.scroll_offset.y
        if y < len(self._lines) and isinstance(row := self._lines[y], Row):
            self.select(row.id)
            self.post_message(self.Chosen(row, self._columns.full or event.chain > 1))

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        width, style = max(self.scrollable_content_region.width, 1), self.visual_style
        line = self._lines[y] if y < len(self._lines) else BLANK
        if isinstance(line, Row):
            chosen = line.id == self.selected
            style = self.get_visual_style("roster--selected") if chosen else style
            edge = Content.styled("▌", "$primary") if chosen and self.has_focus else Content(" ")
            line = edge + rows.line(line, y - self._tops[line.id], self._columns, width - 2)
        line = line.truncate(width - 1).truncate(width, pad=True)
        return Visual.to_strips(self, line, width, 1, style)[0]

    def _arrange(self) -> None:
        was_at = self._tops.get(self.selected, -1) - self.scroll_offset.y
        found = {group: list(filter(self._matches, held)) for group, held in self.groups.items()}
        self._rows = [row for members in found.values() for row in members]
        self._columns = rows.Columns.fitting(self._rows, self.size.width)
        self._lines, self._tops = [], {}
        for group, members in found.items():
            if not members:
                continue
            self._lines += [BLANK] * bool(self._lines)
            self._lines.append(rows.title(group, len(members)))
            for row in members:
                self._lines += [BLANK] * (row is not members[0] and not self._columns.full)
                self._tops[row.id] = len(self._lines)
                self._lines += [row] * rows.height(row, self._columns)
        if self._words and not self._rows:
            self._lines = [Content.styled(" Nothing matches. Esc shows all.", "$muted")]
        self.virtual_size = Size(0, len(self._lines))
        self._index = next(
            (at for at, row in enumerate(self._rows) if row.id == self.selected), self._index
        )
        if self._columns.full and not self.row:
            self.step(0)  # alone on the screen, it always has a cursor
        elif 0 <= was_at < self.size.height:
            self.select(self.selected)
        self.refresh()

    def _matches(self, row: Row) -> bool:
        if not self._words:
            return True
        about = " ".join((row.name, row.what, row.state, row.project, row.branch, row.why))
        return all(map(about.casefold().__contains__, self._words))
