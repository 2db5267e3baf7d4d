"""What templates/sheets.html needs in order to draw sections. A view imports this."""

from roost.ui.graphs import Wire
from roost.web.page import templates

CELL, ROW = 7.5, 17  # pixels of a layout's cell
MARGINS = 36  # pixels beside a picture


def room(pixels: int) -> int:
    """The cells that a picture may take in a view so wide."""
    return int((pixels - MARGINS) / CELL)


def _path(wire: Wire) -> str:
    """In cells, through their middles. A box covers the end that begins inside it."""
    lines = ("M{} {}L{} {}".format(*one) for one in wire.stretches)
    tips = (f"M{x} {y}v.5m-.5 -.3l.5 .3l.5 -.3" for x, y in wire.tips)
    return "".join([*lines, *tips])


def _forks(wire: Wire) -> str:
    """Lines with no length, which their round caps make dots of."""
    return "".join(f"M{x} {y}h0" for x, y in wire.forks)


templates.globals |= {"CELL": CELL, "ROW": ROW}
templates.filters |= {"path": _path, "forks": _forks, "kind": lambda one: type(one).__name__}
