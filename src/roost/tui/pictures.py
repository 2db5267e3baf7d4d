"""A graph in box-drawing characters, a row at a time."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace
from textual.content import Content

from roost.tui import text
from roost.ui.graphs import FRAME, Box, Layout, Wire
from roost.ui.sheets import Node

UP, DOWN, LEFT, RIGHT = 1, 2, 4, 8
JOINTS = " │││─╯╮┤─╰╭├─┴┬┼"  # by the sum of the directions that meet in a cell


def band(layout: Layout, rows: range) -> Layout:
    """Only what shows in these rows, which is far quicker to go through for each of them."""
    boxes = layout.boxes.items()
    near = {id: box for id, box in boxes if rows.start - box.height < box.y < rows.stop}
    wires = []
    for wire in layout.wires:
        stretches = [one for one in wire.stretches if one[1] < rows.stop and one[3] >= rows.start]
        tips = [tip for tip in wire.tips if tip[1] in rows]
        if stretches or tips:
            wires.append(replace(wire, stretches=stretches, tips=tips))
    return replace(layout, boxes=near, wires=wires)


def row(layout: Layout, nodes: dict[str, Node], y: int, selected: str = "") -> Content:
    cells: dict[int, tuple[str, str]] = {}
    # Those of the selected box come last, and so lie on top.
    for lit, wire in sorted(_lit(layout, selected), key=lambda one: one[0]):
        style = "$primary" if lit else text.MUTED
        for x, joint in _joints(wire, y).items():
            # Where two only cross, one passes behind the other: a joint is always a connection.
            if lit or joint != "─" or x not in cells:
                cells[x] = joint, style
        for x in (x for x, at in wire.tips if at == y):
            cells |= {x + n: (one, style) for n, one in enumerate(f"▼{wire.label}")}
    pieces, reached = list[Content](), 0
    boxes = ((id, box) for id, box in layout.boxes.items() if 0 <= y - box.y < box.height)
    for id, box in boxes:
        pieces += _stretch(cells, reached, box.x)
        pieces.append(_box(nodes[id], box, y - box.y, id == selected))
        reached = box.x + box.width
    return Content.assemble(*pieces, *_stretch(cells, reached, max(cells, default=0) + 1))


def _lit(layout: Layout, selected: str) -> Iterator[tuple[bool, Wire]]:
    return ((selected in wire.sources or selected in wire.targets, wire) for wire in layout.wires)


def _joints(wire: Wire, y: int) -> dict[int, str]:
    ways: dict[int, int] = defaultdict(int)
    for left, top, right, bottom in wire.stretches:
        if top <= y <= bottom:
            for x in range(left, right + 1):
                ways[x] |= (
                    UP * (top < y) | DOWN * (y < bottom) | LEFT * (left < x) | RIGHT * (x < right)
                )
    return {x: JOINTS[way] for x, way in ways.items()}


def _stretch(cells: dict[int, tuple[str, str]], start: int, end: int) -> Iterator[Content]:
    found = (cells.get(x, (" ", "")) for x in range(start, end))
    for style, alike in itertools.groupby(found, lambda cell: cell[1]):
        yield Content.styled("".join(character for character, _ in alike), style)


def _box(node: Node, box: Box, part: int, selected: bool) -> Content:
    corners, across, down = ("╭╮╰╯", "╌", "╎") if node.faint else ("╭╮╰╯", "─", "│")
    frame = text.MUTED if node.tone == "quiet" else f"$tone-{node.tone}"
    room, last = box.width - FRAME, box.height - 1
    if selected:
        corners, across, down, frame = "┏┓┗┛", "━", "┃", "$primary"
    if part == 0:
        head = text.toned(node.head, node.tone).truncate(room, ellipsis=True).pad(1, 1)
        rest = across * (box.width - 2 - head.cell_length)
        return Content.assemble((corners[0], frame), head, (rest + corners[1], frame))
    if part == last:
        return Content.styled(corners[2] + across * (box.width - 2) + corners[3], frame)
    words = text.flat(node.text, "bold" if selected else text.MUTED * node.faint)
    first = len(words.wrap(room)[0].plain.rstrip()) if last > 2 and words else len(words)
    words = words[:first] if part == 1 else words[first + words.plain[first:].startswith(" ") :]
    words = words.truncate(room, ellipsis=True, pad=True)
    return Content.assemble((down, frame), words.pad(1, 1), (down, frame))
