"""Keeping the full-text index in step with the log.

An append only notes, in its own transaction, that its session is behind. The passages are made
later and in slices, each of which commits with how far the session has got. A search first brings
every session up to date, so the delay cannot be seen.
"""

import asyncio
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct, structs

from roost.agents.api import Subagent, Text, ToolCall
from roost.core.events import Event
from roost.core.log import Log, last_seq
from roost.core.store import Store
from roost.history import calls, words
from roost.history.api import Role
from roost.history.messages import Joiner, parsed, told, words_of
from roost.inbox.api import Answered, Asked
from roost.sessions import rows
from roost.sessions.api import RELAYED, Switched, TurnEnded, User

logger = logging.getLogger(__name__)

DELAY = 1.0  # seconds: out of the way of a turn's reply, and long enough to gather a batch
PAGE = 500  # events read at a time
ROW = 100  # a passage costs as much as this many characters more
MERGE = 64  # pages rewritten at a time: what a full slice adds, once for each of eight levels

_NOTED = (User, Text, ToolCall, Subagent, Asked, Answered, TurnEnded, Switched)
# An event outside any turn is shown with the turn before it.
_INSERT = """INSERT OR IGNORE INTO passages VALUES (NULL, ?1, ?2, ?3, coalesce(
    (SELECT number FROM turns WHERE id = ?4),
    (SELECT number FROM turns WHERE session = ?1 AND first_seq <= ?2 ORDER BY number DESC LIMIT 1)
), ?5, ?6, ?7, ?8, coalesce(
    (SELECT filed FROM passages WHERE session = ?1 LIMIT 1),
    (SELECT project FROM sessions WHERE id = ?1),
    ''
))"""


class Passage(Struct):
    session: str
    seq: int
    part: int
    turn: str | None
    at: float
    role: Role
    who: str
    text: str


class _Stored(Struct):
    id: int
    text: str


P = TypeVar("P", Passage, _Stored)


class Index:
    def __init__(self, store: Store, log: Log) -> None:
        self._store = store
        self._log = log
        self._behind = asyncio.Event()
        self._lock = asyncio.Lock()
        self._unfinished: dict[str, Joiner] = {}  # so that a long message is not read over again
        log.listeners.append(self._note)
        log.shredders.append(self._shred)

    def _note(self, session: str, events: Sequence[Event]) -> None:
        if any(isinstance(event, _NOTED) for event in events):
            sql = "INSERT OR IGNORE INTO unindexed SELECT id, ? FROM sessions WHERE id = ?"
            self._store.run(sql, events[0].seq - 1, session)
            self._store.after_commit(self._behind.set)

    async def follow(self) -> None:
        """Never returns."""
        while True:
            await asyncio.sleep(DELAY)
            self._behind.clear()
            try:
                await self.catch_up()
            except Exception as error:  # such as a full disk; a search tries again, and says why
                logger.warning("could not index: %r", error)
            await self._behind.wait()

    async def catch_up(self) -> None:
        """Return once every finished message that is in the log now can be found."""
        async with self._lock:
            for session, after in self._store.run("SELECT * FROM unindexed").fetchall():
                await self._index(session, self._unfinished.pop(session, Joiner(after)))

    async def _index(self, session: str, joiner: Joiner) -> None:
        store, end = self._store, last_seq(self._store, session)
        while joiner.read < end and self._is_behind(session):
            given = joiner.given
            page = self._log.page(session, joiner.read, min(PAGE, end - joiner.read))
            events = list(joiner.feed(parsed(session, enumerate(page, joiner.read + 1))))
            if joiner.read == last_seq(store, session) and not self._in_turn(session):
                events += joiner.flush()
            if joiner.given > given:
                await self._write(session, events, joiner.given)
            await asyncio.sleep(0)
        if joiner.held and self._is_behind(session):
            self._unfinished[session] = joiner

    async def _write(self, session: str, events: list[Event], reached: int) -> None:
        """Slices that committed before a crash are made again after it, and are passed over."""
        store, made, more = self._store, passages(events), True
        while more and self._is_behind(session):
            batch, more = _slice(made)
            with store.transaction("search.index"):
                add(store, batch)
                if not more:
                    self._pass(session, events, reached)
            await store.synced()

    def _pass(self, session: str, events: list[Event], reached: int) -> None:
        store = self._store
        for event in events:
            if isinstance(event, Switched):
                sql = "UPDATE passages SET who = ? WHERE session = ? AND seq < ? AND who = ''"
                store.run(sql, event.previous, session, event.seq)
        if reached == last_seq(store, session):
            store.run("DELETE FROM unindexed WHERE session = ?", session)
        else:
            store.run("UPDATE unindexed SET seq = ? WHERE session = ?", reached, session)

    def _is_behind(self, session: str) -> bool:
        """False too once it has been removed."""
        return bool(self._store.value("SELECT 1 FROM unindexed WHERE session = ?", session))

    def _in_turn(self, session: str) -> bool:
        return any(turn.state == "running" for turn in rows.open_turns(self._store, session))

    def _shred(self, session: str) -> bool:
        self._unfinished.pop(session, None)
        store = self._store
        found = store.run("SELECT id, text FROM passages WHERE session = ?", session)
        doomed, more = _slice(itertools.starmap(_Stored, found))
        found.close()
        ids = ",".join(str(passage.id) for passage in doomed)
        for table in ("words", "passages") if doomed else ():
            store.run(f"DELETE FROM {table} WHERE rowid IN ({ids})")
        merge(store)
        return more


def passages(events: Iterable[Event]) -> Iterator[Passage]:
    for event in events:
        if said := _said(event):
            role, who, text = said
            for number, part in enumerate(words.parts(text)):
                yield Passage(
                    event.session, event.seq, number, event.turn, event.at, role, who, part
                )


def _said(event: Event) -> tuple[Role, str, str] | None:
    match event:
        case User():
            return "agent" if event.by.startswith(RELAYED) else "user", event.by, told(event)
        case Text() | Subagent():
            return "agent", "", event.text
        case ToolCall():
            return "tool", event.name, calls.subject(event)
        case Asked() if event.request.kind != "approval" or event.request.format == "markdown":
            return "agent", "", event.request.wording  # other approvals repeat their calls
        case Answered():
            return "user", event.by, words_of(event.answer)
    return None


def add(store: Store, batch: Iterable[Passage]) -> None:
    """Index them with one statement, because FTS5 may write a segment for each statement."""
    last = store.value("SELECT max(id) FROM passages") or 0
    store.db.executemany(_INSERT, map(structs.astuple, batch))
    sql = """INSERT INTO words (rowid, text, scope)
        SELECT id, text, scope FROM passages WHERE id > ?"""
    store.run(sql, last)
    merge(store)


def merge(store: Store, everything: bool = False) -> bool:
    """A step in merging the index's segments, or the first in making them one. False when done."""
    before = store.db.total_changes
    store.run("INSERT INTO words (words, rank) VALUES ('merge', ?)", -1 if everything else MERGE)
    return store.db.total_changes - before > 1  # the command itself counts as one


def _slice(made: Iterator[P]) -> tuple[list[P], bool]:
    """As many as take a few milliseconds, and whether there may be more."""
    batch, size = [], 0
    for passage in made:
        batch.append(passage)
        if (size := size + len(passage.text) + ROW) >= words.PART:
            return batch, True
    return batch, False
