"""Reviewing the changes of a session or a run, a stretch at a time: `file` and `from` say which."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from hashlib import blake2s

from msgspec import Struct

from roost.review.api import Spot
from roost.ui import comments, review
from roost.ui.diffs import SIGNS
from roost.ui.places import Place
from roost.ui.review import File, Review
from roost.web.page import Page

ROOM = 1000  # lines that are drawn at a time
TITLE = 5  # what a file counts for, beside its lines
NOWHERE = Spot("", 0, False, "")  # static/changes.js puts the chosen line in its place


class Stretch(Struct, frozen=True):
    file: File
    start: int
    stop: int

    def rows(self) -> Iterator[tuple[int, str, Spot | None]]:
        """A line's id is made of its text, so the browser keeps its place when it has moved."""
        path, lines = self.file.change.path, self.file.lines
        seen: Counter[str] = Counter()
        for at in range(self.start, self.stop):
            seen[id := _id(f"{path}\0{lines[at].kind}{lines[at].text}")] += 1
            spot = comments.spot(path, lines, at) if lines[at].kind in SIGNS else None
            yield at, f"{id}-{seen[id]}", spot


async def show(page: Page) -> AsyncIterator[str]:
    async for shown in review.followed(page.desk, page.place, [page.place.query.get("file", "")]):
        yield await asyncio.to_thread(_drawn, page, shown)


def _drawn(page: Page, shown: Review) -> str:
    stretches, rest = _stretches(shown.files, page.place)
    begins = not stretches or (stretches[0].file is shown.files[0] and not stretches[0].start)
    return page.draw(
        "changes.html",
        review=shown,
        stretches=stretches,
        begins=begins,
        rest=rest,
        listed=[(file.change, file.size, file.remarked) for file in shown.files],
        id_of=_id,
        comments=comments,
        letters=review.LETTERS,
        adding=comments.adding(shown.id, NOWHERE),
    )


def _stretches(files: list[File], place: Place) -> tuple[list[Stretch], Place | None]:
    """What fits, and where the rest is."""
    paths, given = [file.change.path for file in files], place.query.get("from", "")
    first, start = 0, 0
    if (named := place.query.get("file")) in paths:
        first, start = paths.index(named), int(given[:9]) if given.isdecimal() else 0
    stretches, room = [], ROOM
    for file in files[first:]:
        stop = min(start + max(room, 0), len(file.lines))
        if room > 0:
            stretches.append(Stretch(file, start, stop))
        if room <= 0 or stop < len(file.lines):
            return stretches, place.having(**{"file": file.change.path, "from": stop or None})
        start, room = 0, room - (stop - start) - TITLE
    return stretches, None


def _id(text: str) -> str:
    return f"diff-{blake2s(text.encode(), digest_size=6).hexdigest()}"
