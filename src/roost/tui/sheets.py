"""Widgets that draw only the rows in view: a sheet of sections, and a graph to move about in."""

import asyncio
from abc import abstractmethod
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

from roost.tui import pictures
from roost.tui.pane import Pane
from roost.tui.sections import Drawn, Target
from roost.ui.actions import Action
from roost.ui.graphs import Layout
from roost.ui.places import Link
from roost.ui.sheets import Graph, Output, Section

BAND = 24  # rows


class Scrolled(ScrollView, can_focus=True):
    DEFAULT_CSS = "Scrolled { height: 1fr; overflow: auto; scrollbar-gutter: stable; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(0, -1)", show=False),
        Binding("down", "move(0, 1)", show=False),
        Binding("left", "move(-1, 0)", show=False),
        Binding("right", "move(1, 0)", show=False),
    ]

    @abstractmethod
    def row(self, y: int) -> Content | Strip: ...

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        row = self.row(top + y) if top + y < self.virtual_size.height else Content()
        if isinstance(row, Content):
            width = max(row.cell_length, 1)
            [row] = Visual.to_strips(self, row, width, 1, self.visual_style, pad=True)
        return row.apply_style(self.rich_style).crop_extend(
            left, left + self.size.width, self.rich_style
        )


class SheetView(Scrolled):
    """Arrows go from one link or action to the next, and scroll through what lies between."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "choose", "Choose")]

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._sections: list[Section] = []
        self._drawn: list[Drawn] = []
        self._rows: list[Content | Strip] = []
        self._targets: list[Target] = []
        self._chosen: Action | Link | None = None  # not a position, which a change could shift

    @property
    def offers(self) -> list[Action | Link]:
        return [one.offer for one in self._targets]

    def show(self, sections: list[Section]) -> None:
        if sections != self._sections:
            self._sections = sections
            self._draw()

    def on_resize(self) -> None:
        self._drawn = []
        self._draw()

    def _draw(self) -> None:
        width = self.scrollable_content_region.width or self.app.size.width
        self._drawn = [
            next((one for one in self._drawn if one.section == section), None)
            or Drawn(section, width, self.app.console)
            for section in self._sections
        ]
        self._rows, self._targets = [], []
        for drawn in self._drawn:
            self._rows += [Content()] * bool(self._rows)
            down = 0, len(self._rows)
            self._targets += (
                Target(one.region.translate(down), one.offer) for one in drawn.targets
            )
            self._rows += drawn.rows
        tailing = self.is_vertical_scroll_end and any(
            isinstance(one.body, Output) for one in self._sections
        )
        widest = max((one.cell_length for one in self._rows), default=0)
        self.virtual_size = Size(widest, len(self._rows))
        if tailing:
            self.scroll_end(animate=False, x_axis=False)
        self._begin()
        self.refresh()

    def _target(self) -> Target | None:
        return next((one for one in self._targets if one.offer == self._chosen), None)

    def row(self, y: int) -> Content | Strip:
        row, target = self._rows[y], self._target()
        if self.has_focus and target and y in target.region.line_range and isinstance(row, Content):
            ends = (len(row.truncate(x)) for x in target.region.column_span)
            return row.stylize("bold on $selected", *ends)
        return row

    def action_move(self, right: int, down: int) -> None:
        step, current = right or down, self._target()
        near = Region(0, int(self.scroll_y), self.virtual_size.width, self.size.height)
        near = near.grow((1, 0, 1, 0))
        found = [one for one in self._targets[::step] if one.region.overlaps(near)]
        if current and current in found:
            found = found[found.index(current) + 1 :]
            found = [one for one in found if right or one.region.y != current.region.y]
        if found:
            first = next(one for one in self._targets if one.region.y == found[0].region.y)
            chosen = found[0] if right else first
            self._chosen = chosen.offer
            self.scroll_to_region(chosen.region, animate=False, immediate=True)
        else:
            self.scroll_relative(right, down, animate=False, immediate=True)
        self.refresh_bindings()
        self.refresh()

    def action_choose(self) -> None:
        if target := self._target():
            self.query_ancestor(Pane).app.take(target.offer)

    def on_click(self, event: events.Click) -> None:
        if event.chain > 1:  # by now, something else may be under the pointer
            return
        at = event.get_content_offset_capture(self) + self.scroll_offset
        self._chosen = next((one.offer for one in self._targets if one.region.contains(*at)), None)
        self.action_choose()

    def _begin(self) -> None:
        """Begin on a link to something, and never on an action, which a stray Enter would take."""
        near = (one.offer for one in self._targets if one.region.y < self.size.height)
        links = (one for one in near if isinstance(one, Link) and one.place.id)
        self._chosen = self._chosen or next(links, None)
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "choose" or bool(self._target())


class GraphView(Scrolled):
    """`selected` is a node's id, or empty."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "app.focus_next", "Details")]

    @dataclass
    class Selected(Message):
        id: str

    def __init__(self, selected: str) -> None:
        super().__init__()
        self.selected = selected
        self._graph = Graph({}, {})
        self._layout_of = Layout(0, 0, {}, [])
        self._bands: dict[int, Layout] = {}  # by first row
        self._laying = asyncio.Lock()

    async def show(self, graph: Graph | None = None) -> None:
        async with self._laying:
            graph, room = graph or self._graph, self.scrollable_content_region.width
            layout = await asyncio.to_thread(graph.laid_out, room)
            moved = layout is not self._layout_of
            self._graph, self._layout_of = graph, layout
        self.virtual_size = Size(layout.width, layout.height)
        if moved:
            self._bands.clear()
            self.call_after_refresh(self._reveal)
        self.refresh()

    async def on_resize(self) -> None:
        await self.show()
        self._reveal()

    def row(self, y: int) -> Content:
        if (top := y - y % BAND) not in self._bands:
            self._bands[top] = pictures.band(self._layout_of, range(top, top + BAND))
        return pictures.row(self._bands[top], self._graph.nodes, y, self.selected)

    def point_at(self, id: str) -> None:
        if id != self.selected:
            self.selected = id
            self._reveal()
            self.refresh()

    def select(self, id: str) -> None:
        """As the person's own choice."""
        self.point_at(id)
        self.post_message(self.Selected(id))

    def action_move(self, right: int, down: int) -> None:
        boxes = self._layout_of.boxes
        if self.selected in boxes:
            self.select(self._layout_of.beside(self.selected, right, down))
        elif boxes:
            self.select(next((id for id, box in boxes.items() if box.y >= self.scroll_y), ""))

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset_capture(self) + self.scroll_offset
        under = (id for id in self._layout_of.boxes if self._region_of(id).contains(*at))
        self.select(next(under, ""))

    def _region_of(self, id: str) -> Region:
        box = self._layout_of.boxes[id]
        return Region(box.x, box.y, box.width, box.height)

    def _reveal(self) -> None:
        if self.selected in (boxes := self._layout_of.boxes):
            self.scroll_to_region(self._region_of(self.selected), animate=False)
        elif boxes and not self.scroll_offset:  # a wide picture's corner may be empty
            self.scroll_to_region(self._region_of(next(iter(boxes))), animate=False)
