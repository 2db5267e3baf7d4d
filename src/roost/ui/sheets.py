"""What the views of runs and works are made of: a sheet of sections, each with one kind of body."""

import asyncio
import functools
import time
from collections.abc import AsyncIterator
from typing import TypeVar

from msgspec import Struct

from roost.core.style import cells
from roost.ui import graphs
from roost.ui.actions import Action
from roost.ui.desk import Desk
from roost.ui.places import Link, Place
from roost.ui.triage import Tone

T = TypeVar("T")

PAUSE = 0.25  # seconds between two readings, at least
REST = 3  # times as long as a reading took, if that is longer
TICK = 2.0  # seconds between drawings of what only the clock changes
TEXT = 20_000  # characters


class Line(Struct, frozen=True):
    """`text` goes beneath it, as it was written. `share` is how full its meter is, from 0 to 1."""

    label: str
    note: str = ""
    text: str = ""
    tone: Tone | None = None
    place: Place | None = None
    depth: int = 0
    share: float | None = None
    offers: tuple[Action | Link, ...] = ()


class Node(Struct, frozen=True):
    """`head` says its state in a mark and in words. A `faint` one is not in play."""

    head: str
    text: str
    tone: Tone
    faint: bool = False
    place: Place | None = None


class Graph(Struct, frozen=True):
    nodes: dict[str, Node]
    edges: dict[graphs.Edge, str]

    def laid_out(self, room: int) -> graphs.Layout:
        longest = max((cells(one.text) for one in self.nodes.values()), default=0)
        return _laid_out(tuple(self.nodes), tuple(self.edges.items()), room, longest)


class Bar(Struct, frozen=True):
    """Its ends are shares of the whole time."""

    left: float
    right: float
    tone: Tone
    about: str


class Timeline(Struct, frozen=True):
    lanes: dict[str, list[Bar]]
    ticks: dict[float, str]
    legend: dict[Tone, str]


class Output(Struct, frozen=True):
    """Lines, each in pieces. A piece is its text and its look: a tone, `strong`, or nothing."""

    lines: list[list[tuple[str, str]]]


class Section(Struct, frozen=True):
    """A body that is a string is Markdown. `note` follows the body, or stands in for it.

    One that is `aside` stands beside the rest where there is room, and else after it.
    """

    title: str
    body: list[Line] | Graph | Timeline | Output | str
    note: str = ""
    offers: tuple[Action | Link, ...] = ()
    aside: bool = False


@functools.lru_cache(8)  # states change far more often than shapes
def _laid_out(
    ids: tuple[str, ...], edges: tuple[tuple[graphs.Edge, str], ...], room: int, longest: int
) -> graphs.Layout:
    return graphs.layout(ids, dict(edges), room, longest)


def cut(text: str, most: int = TEXT) -> str:
    more = len(text) - most
    return f"{text[:most]}… ({more:,} more characters)" if more > 0 else text.rstrip()


def joined(*facts: str | None) -> str:
    return " · ".join(filter(None, facts))


async def paced(desk: Desk, *ids: str) -> AsyncIterator[None]:
    """As `desk.changes`, but following a flood takes only a small part of the daemon's time."""
    async for _ in desk.changes(*ids):
        began = time.monotonic()
        yield
        await asyncio.sleep(max(PAUSE, REST * min(time.monotonic() - began, 1)))


async def aging(source: AsyncIterator[T]) -> AsyncIterator[tuple[T, float]]:
    """Each value as it comes, and again now and then until the next, with its age in seconds."""
    latest = await anext(source)
    while True:
        coming, since = asyncio.ensure_future(anext(source)), time.monotonic()
        try:
            while not coming.done():
                yield latest, time.monotonic() - since
                await asyncio.wait([coming], timeout=TICK)
        finally:
            coming.cancel()
        latest = coming.result()
