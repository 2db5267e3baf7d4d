"""What search, the digest and usage have in common."""

import asyncio
from collections.abc import AsyncIterator
from datetime import datetime, tzinfo

from msgspec import Struct

from roost.core import clock
from roost.core.style import NEAR
from roost.ui.desk import Desk
from roost.ui.places import Link, Place
from roost.ui.triage import Tone

PACE = 2  # seconds between readings: they sum up the whole store, and nobody waits for them
PERIOD_KEY = "p"


class Figure(Struct, frozen=True):
    value: str
    label: str
    tone: Tone | None = None


class Periods(Struct, frozen=True):
    """The one after the `current` has the key."""

    links: list[Link]
    current: Link | None


def periods(place: Place, labels: dict[str, str], since: str) -> Periods:
    """An address may name a period that is not among the `labels`."""
    at = list(labels).index(since) if since in labels else -1
    links = [
        Link(label, place.having(since=value), PERIOD_KEY * (number == (at + 1) % len(labels)))
        for number, (value, label) in enumerate(labels.items())
    ]
    return Periods(links, links[at] if since in labels else None)


async def paced(desk: Desk) -> AsyncIterator[None]:
    async for _ in desk.changes():
        yield
        await asyncio.sleep(PACE)


def when(at: float, zone: tzinfo) -> str:
    """Unlike an age, it stays true while it is on the screen."""
    recent = abs(clock.now() - at) < NEAR
    return datetime.fromtimestamp(at, zone).strftime("%a %H:%M" if recent else "%Y-%m-%d")
