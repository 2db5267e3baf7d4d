"""Drawing HTML for one part of one tab. All text is escaped, and its control characters spelled."""

import asyncio
import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup

from roost.core.operations import Operation
from roost.core.style import count, safe
from roost.ui.desk import Desk
from roost.ui.marking import previewed
from roost.ui.places import DESTINATIONS, NEXT_KEY, Place
from roost.web import prose

SOURCES = {one.name: one.read_text() for one in Path(__file__).parent.glob("templates/*.html")}


def _inert(value: object) -> object:
    return safe(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _exact(value: object) -> str:
    """JSON in ASCII, which `safe` leaves as it is: for a value that has to come back unchanged."""
    return json.dumps(msgspec.to_builtins(value))


def _digest(request: Operation[msgspec.Struct]) -> str:
    return hashlib.sha256(f"{request.verb}{_exact(request)}".encode()).hexdigest()[:16]


templates = jinja2.Environment(
    loader=jinja2.DictLoader(SOURCES),
    autoescape=True,
    finalize=_inert,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"Place": Place, "DESTINATIONS": DESTINATIONS, "NEXT_KEY": NEXT_KEY}
templates.filters |= {"exact": _exact, "digest": _digest, "counted": count, "previewed": previewed}
templates.filters["markdown"] = prose.markdown


class Page:
    """`visible` is set while the person can see the tab. `width` was the view's on arrival."""

    def __init__(self, desk: Desk, place: Place, visible: asyncio.Event, width: int = 0) -> None:
        self.desk = desk
        self.place = place
        self.visible = visible
        self.width = width  # pixels
        self._sent: dict[str, tuple[object, ...]] = {}
        self._drawn: dict[str, tuple[object, ...]] = {}

    def draw(self, template: str, /, **values: object) -> str:
        """What this returns has to be sent, since the next drawing counts on it."""
        self._sent, self._drawn = self._drawn, {}
        return templates.get_template(template).render(page=self, **values)

    def part(self, id: str, macro: Callable[..., Markup], *values: object) -> Markup:
        """The element that `macro(id, *values)` draws; or a stub, if the tab has just that."""
        self._drawn[id] = values
        if self._sent.get(id) == values:
            return Markup('<template id="{}" data-same></template>').format(id)
        return macro(id, *values)
