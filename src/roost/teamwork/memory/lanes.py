"""Lanes as they are stored: reading two as one, and changing pages with their index."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from roost.core import clock
from roost.core.errors import Code, RoostError
from roost.core.schema.memory import IDLE_DAYS, SPAN
from roost.core.store import Reader, Store
from roost.history import words
from roost.teamwork.memory import api
from roost.teamwork.memory.pages import PageRow, normal
from roost.teamwork.memory.shredding import PAGE_COST, merge

DAY = 86400
VERSIONS = 20  # kept of each shared page
AT_ONCE = 50  # pages read to make up one slice
# Pages and bytes. A working lane is copied to a fork in one transaction, so it is small.
QUOTAS: dict[api.Lane, tuple[int, int]] = {"working": (1000, 2 << 20), "shared": (250_000, 1 << 30)}

# The plus keeps SQLite from searching by `entry`.
CURRENT = "SELECT * FROM pages WHERE lane = ? AND +entry NOTNULL"


class LaneRow(Struct):
    """One that has never been written to has no `id`, and reads as empty."""

    id: int | None
    session: str | None
    project: str | None
    expires: float | None = None
    pages: int = 0
    bytes: int = 0

    @property
    def name(self) -> api.Lane:
        return "shared" if self.project else "working"

    @property
    def entries(self) -> tuple[int, int]:
        """The first and the last row of the index that are set aside for it."""
        first = (self.id or 0) * SPAN
        return first, first + SPAN - 1

    def page(self, store: Reader, key: str) -> PageRow | None:
        return store.first(PageRow, f"{CURRENT} AND key = ?", self.id, normal(key))

    def require_room(self, pages: int, size: int) -> None:
        most, largest = QUOTAS[self.name]
        if self.pages + pages > most or self.bytes + size > largest:
            why = f"the {self.name} lane holds at most {most:,} pages and {largest >> 20:,} MiB"
            raise RoostError(Code.CONFLICT, why, "Make room with `memory forget`.")


class View(Struct):
    """What a session reads. Without a session, the working lane is empty."""

    project: str  # its name
    working: LaneRow
    shared: LaneRow

    def versions(self, store: Reader, key: str) -> list[PageRow]:
        """The working page, then the shared ones from the newest."""
        sql = "SELECT * FROM pages WHERE lane IN (?, ?) AND key = ? ORDER BY -version NULLS FIRST"
        return store.all(PageRow, sql, self.working.id, self.shared.id, normal(key))

    def shown(self, store: Reader, page: PageRow, **more: Any) -> api.Page:
        lane: api.Lane = "shared" if page.version else "working"
        under = None if page.version else self.shared.page(store, page.key)
        beneath = under.version if under and under.texts() != page.texts() else None
        return api.Page(page.key, page.title, page.summary, lane, page.version, beneath, **more)


def working(store: Reader, session: str | None) -> LaneRow:
    sql = "SELECT * FROM lanes WHERE session = ? AND expires > ?"
    return store.first(LaneRow, sql, session, clock.now()) or LaneRow(None, session, None)


def shared(store: Reader, project: str) -> LaneRow:
    sql = "SELECT * FROM lanes WHERE project = ?"
    return store.first(LaneRow, sql, project) or LaneRow(None, None, project)


def note_read(store: Store, lane: LaneRow) -> None:
    """Put off its expiry, at most once a day."""
    if lane.expires and lane.expires < _expiry() - DAY:
        with store.transaction("memory.read"):
            store.update("lanes", lane, expires=_expiry())


def put(store: Store, lane: LaneRow, pages: list[PageRow]) -> None:
    """Make these the current pages of their keys."""
    if lane.id is None:
        # A new lane clears away one that has expired: first of all, its session's last.
        sql = "SELECT id FROM lanes WHERE expires <= ? ORDER BY session IS ? DESC LIMIT 1"
        store.run(f"DELETE FROM lanes WHERE id = ({sql})", clock.now(), lane.session)
        lane.id = store.insert("lanes", lane)
    assert lane.id
    sql = "SELECT coalesce(max(entry), ?1) FROM pages WHERE entry BETWEEN ?1 AND ?2"
    last = store.value(sql, *lane.entries)
    replaced = [old for page in pages if (old := lane.page(store, page.key))]
    _count(store, lane, pages, replaced)
    for old in replaced:
        _retire(store, old)
    for entry, page in enumerate(pages, last + 1):
        page.lane, page.entry = lane.id, entry
        if lane.project:
            sql = """INSERT INTO page_digests SELECT ?1, ?2, coalesce(max(version), 0) + 1, ?3
                FROM page_digests WHERE lane = ?1 AND key = ?2 RETURNING version"""
            page.version = store.value(sql, lane.id, page.key, page.digest())
        store.insert("pages", page)
    _index(store, pages)


async def index_copies(store: Store, session: str | None) -> None:
    """Make searchable the pages that a fork was given."""
    sql = f"""{CURRENT} AND NOT EXISTS (SELECT 1 FROM page_words WHERE rowid = entry)
        LIMIT {AT_ONCE}"""
    while found := store.all(PageRow, sql, working(store, session).id):
        with store.transaction("memory.index"):
            _index(store, next(slices(found)))
            merge(store)
        await store.synced()


def drop(store: Store, lane: LaneRow, pages: list[PageRow]) -> None:
    _count(store, lane, [], pages)
    sql = f"DELETE FROM pages WHERE lane = ? AND key IN ({', '.join('?' * len(pages))})"
    store.run(sql, lane.id, *(page.key for page in pages))


def slices(pages: list[PageRow]) -> Iterator[list[PageRow]]:
    """As many at a time as take a few milliseconds to index."""
    batch, cost = [], 0
    for page in pages:
        batch.append(page)
        cost += len(page.body) + PAGE_COST
        if cost >= words.PART:
            yield batch
            batch, cost = [], 0
    if batch:
        yield batch


def _retire(store: Store, old: PageRow) -> None:
    """A working page that is replaced goes. A shared one stays as a version, out of the index."""
    if old.version is None:
        store.run("DELETE FROM pages WHERE entry = ?", old.entry)
        return
    store.run("DELETE FROM page_words WHERE rowid = ?", old.entry)
    store.run("UPDATE pages SET entry = NULL WHERE entry = ?", old.entry)
    sql = "DELETE FROM pages WHERE lane = ? AND key = ? AND version <= ?"
    store.run(sql, old.lane, old.key, old.version + 1 - VERSIONS)


def _index(store: Store, pages: list[PageRow]) -> None:
    """With one statement, because FTS5 may write a segment for each."""
    values = (one for page in pages for one in (page.entry, *map(words.marked, page.texts())))
    rows = ", ".join(["(?, ?, ?, ?, ?)"] * len(pages))
    store.run(f"INSERT INTO page_words (rowid, key, title, summary, body) VALUES {rows}", *values)


def _count(store: Store, lane: LaneRow, added: list[PageRow], gone: list[PageRow]) -> None:
    pages = len(added) - len(gone)
    size = sum(map(PageRow.size, added)) - sum(map(PageRow.size, gone))
    lane.require_room(pages, size)
    expires = _expiry() if lane.session else None
    store.update("lanes", lane, pages=lane.pages + pages, bytes=lane.bytes + size, expires=expires)
    merge(store)


def _expiry() -> float:
    return clock.now() + IDLE_DAYS * DAY
