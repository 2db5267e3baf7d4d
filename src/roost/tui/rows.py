"""How a row of the list looks: in columns when there is room, and otherwise stacked."""

import re
from collections.abc import Iterable
from typing import Self

from msgspec import Struct
from textual.content import Content

from roost.core import clock
from roost.core.style import age, cells
from roost.tui import text
from roost.ui.triage import TITLES, Group, Row

FULL = 70  # cells that all the columns need
AGE = 4
GAP = "  "
INDENT = Content("  ")
RULE = Content.styled("─" * 200, "$line")  # which is cut to fit
UNSEEN = Content.styled(" •", "$primary")


class Columns(Struct, frozen=True):
    """Widths. The branch gets what is left."""

    full: bool = False
    name: int = 0
    state: int = 0
    cost: int = 0

    @classmethod
    def fitting(cls, rows: list[Row], width: int) -> Self:
        name = min(_widest(row.name for row in rows) + len(UNSEEN), width // 4)
        state, cost = _widest(row.state for row in rows), _widest(row.cost for row in rows)
        return cls(width >= FULL, name, state, cost)


def title(group: Group, count: int) -> Content:
    colour = "$tone-needs" if group == "needs" else text.MUTED
    name = text.inert(f" {TITLES[group]}", f"bold {colour}")
    return name + text.muted(f" {count:,} ") + RULE


def height(row: Row, columns: Columns) -> int:
    stacked = not columns.full and bool(row.branch or row.size)
    return 1 + bool(row.why) + stacked + bool(row.warnings)


def waited(row: Row) -> str:
    return age(clock.now() - row.since)


def line(row: Row, number: int, columns: Columns, width: int) -> Content:
    if number == 0:
        return _first(row, columns, width)
    room = width - len(INDENT)
    below = [text.flat(row.why, "" if row.group == "needs" else text.MUTED)] * bool(row.why)
    if not columns.full and (row.branch or row.size):
        below.append(_changes(row, room))
    below.append(text.toned(f"! {'; '.join(row.warnings)}", "needs"))
    return INDENT + below[number - 1].truncate(room, ellipsis=True)


def _first(row: Row, columns: Columns, width: int) -> Content:
    mark, state = text.toned(text.MARKS[row.tone], row.tone), text.toned(row.state, row.tone)
    cost = row.cost.rjust(columns.cost if columns.full else 0)
    end = text.muted(f" {cost} {waited(row):>{AGE}}")
    room = width - len(INDENT) - end.cell_length
    if columns.full:
        name = _name(row, columns.name).truncate(columns.name, pad=True)
        front = name + GAP + state.truncate(columns.state, pad=True) + GAP
        front += _changes(row, room - front.cell_length - 1)
    else:
        front = _name(row, room - state.cell_length - len(GAP)) + GAP + state
    return Content.assemble(mark, " ", front.truncate(room, pad=True), end)


def _name(row: Row, room: int) -> Content:
    fresh = row.unseen or row.group == "needs"
    name = text.flat(row.name, "bold" if fresh else text.MUTED * (row.group == "stopped"))
    mark = UNSEEN if row.unseen else Content()
    return name.truncate(max(room - len(mark), 1), ellipsis=True) + mark


def _changes(row: Row, room: int) -> Content:
    size = " " + text.size(row.size) if row.size else Content()
    room = max(room - size.cell_length, 1)
    branch = row.branch if cells(row.branch) <= room else re.sub(".*/", "…/", row.branch)
    return text.flat(branch, text.MUTED).truncate(room, ellipsis=True, pad=True) + size


def _widest(words: Iterable[str]) -> int:
    return max(map(cells, set(words)), default=0)
