"""A section of a sheet as rows of text, with the stretches of those that can be chosen."""

from collections.abc import Iterable

from msgspec import Struct
from rich.console import Console
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip

from roost.core.style import cells
from roost.tui import pictures, text
from roost.tui.markdown import document
from roost.ui.actions import Action
from roost.ui.places import Link
from roost.ui.sheets import Graph, Line, Output, Section, Timeline

METER, WORDS = 20, 38  # cells: of a meter at most, and those that it leaves for words
LABELS = 32  # cells up to which labels are lined up
BARS = {"done": "▆", "working": "▒", "quiet": "░", "failed": "✗"}


class Target(Struct, frozen=True):
    region: Region
    offer: Action | Link


class Drawn:
    def __init__(self, section: Section, width: int, console: Console) -> None:
        self.section, self._width = section, width
        self.rows: list[Content | Strip] = []
        self.targets: list[Target] = []
        if section.title:
            self._offers(text.flat(section.title, "bold") + "  ", section.offers)
        match body := section.body:
            case str():
                lines = console.render_lines(document(body), console.options.update(width=width))
                self.rows += map(Strip, lines)
            case Graph():
                self._graph(body)
            case Timeline():
                self._timeline(body)
            case Output():
                for pieces in body.lines:
                    self._wrapped(Content.assemble(*(_piece(*one) for one in pieces)))
            case _:
                labels = (2 * one.depth + cells(one.label) for one in body if one.note)
                column = max((size for size in labels if size <= LABELS), default=0)
                marked = any(one.tone and (one.place or one.share is None) for one in body)
                for line in body:
                    self._line(line, column, marked)
        if section.note:
            self._wrapped(text.muted(section.note))

    def _wrapped(self, words: Content, indent: int = 0) -> None:
        room = max(self._width - indent, 8)
        self.rows += (one.pad_left(indent) for one in words.wrap(room) or [words])

    def _target(self, x: int, width: int, offer: Action | Link) -> None:
        self.targets.append(Target(Region(x, len(self.rows), width, 1), offer))

    def _offers(self, row: Content, offers: Iterable[Action | Link]) -> None:
        """They follow `row` if there is room for all of them, and else go beneath it."""
        chips = [(offer, _chip(offer)) for offer in offers]
        needed = sum(chip.cell_length + 1 for _, chip in chips)
        for offer, chip in chips:
            if row.plain.strip() and row.cell_length + needed > self._width:
                self.rows.append(row)
                row = Content("  ")
            self._target(row.cell_length, chip.cell_length, offer)
            row, needed = row + chip + " ", needed - chip.cell_length - 1
        self.rows.append(row.truncate(self._width))

    def _line(self, line: Line, column: int, marked: bool) -> None:
        mark = text.toned(text.MARKS[line.tone], line.tone) + " " if line.tone else Content("  ")
        front = Content("  " * line.depth) + (mark if marked else "")
        label = text.flat(line.label, "$primary" if line.place else "")
        if line.place:
            self._target(front.cell_length, label.cell_length, Link(line.label, line.place))
        front += label + " " * (max(column - 2 * line.depth - label.cell_length, 0) + 2)
        if line.share is not None:
            room = min(max(self._width - front.cell_length - WORDS, METER // 4), METER)
            full = round(line.share * room)
            meter = ("━" * full, f"$tone-{line.tone}"), ("─" * (room - full), "$line")
            front += Content.assemble(*meter, "  ")
        row = front + text.flat(line.note, text.MUTED)
        if line.offers and not line.text:
            self._offers(row.truncate(self._width - 2, ellipsis=True) + "  ", line.offers)
            return
        if line.place:  # the rest is where it leads
            self.rows.append(row.truncate(self._width, ellipsis=True))
        elif line.label:
            self._wrapped(row.rstrip())
        if line.text:
            self._wrapped(text.inert(line.text), 2 * bool(line.label))
        if line.offers:
            self._offers(Content("  "), line.offers)

    def _graph(self, graph: Graph) -> None:
        layout = graph.laid_out(self._width)
        for id, box in layout.boxes.items():
            if place := graph.nodes[id].place:
                region = Region(box.x, len(self.rows) + box.y, box.width, box.height)
                self.targets.append(Target(region, Link(id, place)))
        self.rows += (pictures.row(layout, graph.nodes, y) for y in range(layout.height))

    def _timeline(self, timeline: Timeline) -> None:
        column = min(max(map(cells, timeline.lanes)), LABELS) + 2
        room, axis = max(self._width - column, 10), ""
        for share, when in timeline.ticks.items():
            axis = axis.ljust(int(share * room)) + f"╷{when}"
        self.rows.append(text.muted(axis).pad_left(column))
        for name, bars in timeline.lanes.items():
            track = [("·", "$line")] * room
            for bar in sorted(bars, key=lambda one: list(BARS).index(one.tone)):
                left = min(round(bar.left * room), room - 1)
                width = max(round(bar.right * room) - left, 1)
                track[left : left + width] = [(BARS[bar.tone], f"$tone-{bar.tone}")] * width
            label = text.flat(name).truncate(column - 2, ellipsis=True, pad=True)
            self.rows.append(Content.assemble(label, "  ", *track))
        keys = (
            text.toned(f"{BARS[tone]} {words}", tone) for tone, words in timeline.legend.items()
        )
        self.rows += [Content(), Content("   ").join(keys).pad_left(column)]


def _chip(offer: Action | Link) -> Content:
    key = [(f"{offer.key} ", text.KEY)] * bool(offer.key)
    label = text.flat(offer.label).truncate(40, ellipsis=True)
    return Content.assemble(" ", *key, label, " ").stylize_before("on $panel")


def _piece(words: str, look: str) -> Content:
    return text.inert(words, "bold" if look == "strong" else look and f"$tone-{look}")
