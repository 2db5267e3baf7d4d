"""Usage: totals, a chart in block characters, and bars."""

import math
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget
from textual.widgets import Static

from roost.tui import text
from roost.tui.lookback import Row, Sections, Summary, fitted
from roost.tui.pane import Pane
from roost.ui import usage

NAME_CELLS, BAR_CELLS, AXIS_CELLS = 24, 24, 8
_EIGHTHS = " ▁▂▃▄▅▆▇█"


class Plot(Widget):
    """One column is read out above it: the one `back` from the latest."""

    DEFAULT_CSS = """
    Plot { height: 35%; min-height: 7; max-height: 15; margin-bottom: 1; text-wrap: nowrap; }
    """
    chart: reactive[usage.Chart | None] = reactive(None)
    back = reactive(0)

    def validate_back(self, back: int) -> int:
        return max(min(back, len(self.chart.columns) - 1), 0) if self.chart else 0

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if chart := self.chart:
            self.back = len(chart.columns) - 1 - (event.x - AXIS_CELLS) // self._pitch(chart)

    def _pitch(self, chart: usage.Chart) -> int:
        return max((self.size.width - AXIS_CELLS) // len(chart.columns), 1)

    def render(self) -> Content:
        if not (chart := self.chart):
            return Content()
        pitch, read = self._pitch(chart), chart.columns[-1 - self.validate_back(self.back)]
        gap = (pitch + 2) // 4
        rows = max((self.size.height - 3) // 2 * 2, 2)  # even, so that one is the middle
        axis = {rows: f"{chart.scale[2]} ┤", rows // 2: f"{chart.scale[1]} ┤"}
        lines = [Content.assemble((chart.title, "bold"), "  ", text.muted(read.reading))]
        for row in range(rows, 0, -1):
            parts = [text.muted(axis.get(row, "│").rjust(AXIS_CELLS))]
            for column in chart.columns:
                eighths = max(round(column.size * rows * 8), column.size > 0) - (row - 1) * 8
                block = _EIGHTHS[max(min(eighths, 8), 0)] * (pitch - gap)
                colour = "$primary" if column is read else "$primary 55%"
                parts.append(Content.styled(block.rjust(pitch), colour))
            lines.append(Content.assemble(*parts))
        floor, labels = f"{chart.scale[0]} └".rjust(AXIS_CELLS), ""
        for column in chart.columns:
            if label := column.label:
                centred = len(floor) + (pitch + gap - len(label)) // 2
                labels = labels.ljust(min(centred, self.size.width - len(label))) + label
            floor += "─" * gap + ("━" if column is read else "─") * (pitch - gap)
        return Content("\n").join([*lines, text.muted(floor), text.muted(labels)])


class View(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "read(1)", "Earlier", priority=True),
        Binding("right", "read(-1)", "Later", priority=True),
    ]

    def compose(self) -> ComposeResult:
        yield Summary()
        yield Plot()
        yield Sections(self.app.go)
        yield Static(classes="muted")

    async def follow(self) -> None:
        shown, plot = None, self.query_one(Plot)
        async for sheet in usage.followed(self.desk, self.place):
            if sheet == shown:
                continue
            shown = sheet
            await self.query_one(Summary).show("Usage", sheet.periods, sheet.figures)
            plot.chart, plot.display = sheet.chart, bool(sheet.chart)
            self.query_one(Sections).show(
                [(title, list(map(_row, bars))) for title, bars in sheet.groups.items()]
                or [("", [(text.muted(usage.NOTHING), None)])]
            )
            self.query_one(".muted", Static).update(text.inert("   ".join(sheet.notes)))

    def action_read(self, step: int) -> None:
        self.query_one(Plot).back += step


def _row(share: usage.Bar) -> Row:
    name = fitted(text.flat(share.name), NAME_CELLS)
    drawn = Content.styled("━" * math.ceil(share.size * BAR_CELLS), "$primary")
    figures = share.cost.rjust(11), text.muted(share.tokens.rjust(14))
    return Content.assemble(name, *figures, "  ", drawn), share.place
