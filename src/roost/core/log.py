"""Each session's events, numbered from 1 with no gaps, and waiting for more of them."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import msgspec

from roost.core import clock
from roost.core.errors import Code, RoostError
from roost.core.events import Event
from roost.core.store import Reader, Store

PAGE_BYTES = 1 << 20  # a page ends with the event that takes it past this
SLICE = 2000  # events deleted at a time: a few milliseconds' worth

_encode = msgspec.json.Encoder().encode


def last_seq(store: Reader, session: str) -> int:
    seq: int = store.value("SELECT max(seq) FROM events WHERE session = ?", session) or 0
    return seq


def cursor(session: str, seq: int) -> str:
    """The place just after event `seq`."""
    return f"{session}:{seq}"


def position(store: Reader, session: str, given: str | None) -> int:
    """The seq that a cursor stands after. A bare seq will do as a cursor."""
    owner, _, seq = (given or "0").rpartition(":")
    if owner not in ("", session):
        raise RoostError(Code.INVALID_INPUT, f"the cursor {given} belongs to another session")
    if not seq.isdecimal() or int(seq[:19]) > last_seq(store, session):
        raise RoostError(
            Code.INVALID_INPUT,
            f"{given} is not a cursor of this session",
            "Use one that `session events`, `session inspect` or `watch --jsonl` gave.",
        )
    return int(seq)


class Log:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiters: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._discarding = asyncio.Event()
        # Later features, told of each append inside its transaction. They defer any change.
        self.listeners: list[Callable[[str, Sequence[Event]], None]] = []
        # The same, for a change that has no event.
        self.watchers: list[Callable[[str], None]] = []
        # Each deletes a slice of what it made of a session's events, and says if more is left.
        self.shredders: list[Callable[[str], bool]] = []

    def append(self, session: str, turn: str | None, *events: Event) -> int:
        """Add events inside a transaction, and return the seq of the last.

        One that already has a time keeps it, as in a history that was written elsewhere.
        """
        seq, now = last_seq(self._store, session), clock.now()
        rows = []
        for event in events:
            seq += 1
            event.seq, event.session, event.turn, event.at = seq, session, turn, event.at or now
            rows.append((session, seq, event.kind, _encode(event)))
        self._store.db.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
        self._store.after_commit(lambda: self.wake(session))
        for listener in self.listeners:
            listener(session, events)
        return seq

    def page(self, session: str, after: int, limit: int) -> list[bytes]:
        """The events that follow `after`, as they were encoded when appended."""
        rows = self._store.run(
            "SELECT body FROM events WHERE session = ? AND seq > ? ORDER BY seq LIMIT ?",
            *(session, after, limit),
        )
        page, size = [], 0
        for (body,) in rows:
            page.append(body)
            if (size := size + len(body)) > PAGE_BYTES:
                break
        rows.close()
        return page

    def discard(self, session: str) -> None:
        """Delete a session's events, inside a transaction. `shred` sees to all but a slice."""
        sql = "DELETE FROM events WHERE session = ? AND seq > ?"
        left = last_seq(self._store, session) - SLICE
        self._store.run(sql, session, left)
        unfinished = [shredder(session) for shredder in self.shredders]
        if left > 0 or any(unfinished):
            self._store.run("INSERT OR IGNORE INTO discarded VALUES (?)", session)
            self._store.after_commit(self._discarding.set)
        else:
            self._store.run("DELETE FROM discarded WHERE session = ?", session)
        self.touch(session)

    async def shred(self) -> None:
        """Go on with long deletions, giving the loop back between slices. Never returns."""
        while True:
            self._discarding.clear()
            with suppress(RoostError):  # a full disk: the next removal or daemon tries again
                await self.finish_shredding()
            await self._discarding.wait()

    async def finish_shredding(self) -> None:
        while session := self._store.value("SELECT session FROM discarded"):
            with self._store.transaction("log.shred"):
                self.discard(session)
            await self._store.synced()

    def touch(self, session: str) -> None:
        """Wake a session's waiters when this transaction commits."""
        self._store.after_commit(lambda: self.wake(session))
        self.note(session)

    def note(self, session: str) -> None:
        """Tell the watchers of a change that no waiter has a use for."""
        for watcher in self.watchers:
            watcher(session)

    async def changed(self, sessions: Iterable[str]) -> None:
        """Return at the next commit that touches one of the sessions."""
        woken, watched = asyncio.Event(), set(sessions)
        for session in watched:
            self._waiters[session].add(woken)
        try:
            await woken.wait()
        finally:
            for session in watched:
                self._waiters[session].discard(woken)
                if not self._waiters[session]:
                    del self._waiters[session]

    def wake(self, session: str) -> None:
        for waiter in self._waiters.get(session, ()):
            waiter.set()
