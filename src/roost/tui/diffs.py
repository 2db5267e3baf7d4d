"""Diffs for a terminal. Long lines fold, so that nothing hides beyond the edge."""

from itertools import accumulate

from rich.cells import chop_cells
from textual.content import Content
from textual.css.styles import RulesMap
from textual.strip import Strip
from textual.style import Style
from textual.visual import RenderOptions, Visual

from roost.core.style import safe
from roost.ui import marking
from roost.ui.diffs import SIGNS, Line
from roost.ui.marking import Span

TAB = " " * 4
COLOURS = {"added": "$added", "removed": "$removed", "deleted": "$removed"}
_GROUNDS = {"added": "on $added-background", "removed": "on $removed-background"}
_CHANGED = {"added": "on $added 20%", "removed": "on $removed 20%"}
_ROLES = {
    "comment": "$muted",
    "string": "$tone-done",
    "number": "$tone-needs",
    "keyword": "$primary",
    "name": "$tone-working",
}


def drawn(diff: str, cwd: str = "") -> Visual:
    """For a `Static`: every line of an agent's diff. It has no numbers, which an edit may lack."""
    return _Drawn(diff, cwd)


def shown(text: str) -> str:
    return safe(text).replace("\t", TAB).replace("\n", "\\n")


def pieces(text: str, width: int) -> list[int]:
    """How many characters go on each row of a folded line."""
    width = max(width, 2)
    if not text.isascii():
        return list(map(len, chop_cells(text, width))) or [0]
    return [min(width, len(text) - at) for at in range(0, len(text) or 1, width)]


def height(line: Line, width: int) -> int:
    """How many rows `folded` gives it, with this much room beside the sign."""
    if len(line.text) <= width and line.text.isascii() and line.text.isprintable():
        return 1
    return len(pieces(shown(marking.spelled(line.text)), width))


def folded(line: Line, spans: list[Span], width: int) -> list[Content]:
    """Its rows, which begin with two cells for the sign."""
    changed = _CHANGED.get(line.kind, "")
    text = Content.assemble(
        *((shown(one.text), f"{_ROLES.get(one.role, '')} {changed * one.changed}") for one in spans)
    )
    if line.kind not in SIGNS:
        text = Content.styled(text.plain, _ROLES["comment"])
    rows = text.divide(list(accumulate(pieces(text.plain, width - 2)))[:-1])
    signs = [SIGNS.get(line.kind, " "), *"↪" * (len(rows) - 1)]
    colour = COLOURS.get(line.kind, _ROLES["comment"])
    return [
        Content.assemble(
            (f"{sign} ", colour), row, " " * (width - 2 - row.cell_length)
        ).stylize_before(_GROUNDS.get(line.kind, ""))
        for sign, row in zip(signs, rows, strict=True)
    ]


class _Drawn(Visual):
    def __init__(self, diff: str, cwd: str) -> None:
        self._files = list(marking.previewed(diff, cwd))
        self._width = 0
        self._rows: list[Content] = []

    def get_optimal_width(self, rules: RulesMap, container_width: int) -> int:
        return container_width

    def get_height(self, rules: RulesMap, width: int) -> int:
        return len(self._laid_out(width))

    def render_strips(
        self, width: int, height: int | None, style: Style, options: RenderOptions
    ) -> list[Strip]:
        rows = self._laid_out(width)[:height]
        return [strip for row in rows for strip in row.render_strips(width, 1, style, options)]

    def _laid_out(self, width: int) -> list[Content]:
        if width != self._width:
            self._width, self._rows = width, []
            for file, lines in self._files:
                status = f"  {file.status}" * (file.status != "modified")
                title = Content.assemble(
                    (shown(file.title), "bold"), (status, COLOURS.get(file.status, ""))
                )
                if file.path:
                    self._rows += title.divide(list(accumulate(pieces(title.plain, width)))[:-1])
                self._rows += (row for line in lines for row in folded(*line, width))
        return self._rows
