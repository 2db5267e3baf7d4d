"""A host's records as frames, made once for all its frontends."""

import bisect
import functools
import logging

import msgspec
from msgspec import Struct

from roost.core import wire
from roost.core.store import Reader
from roost.runs.hosts import HostRow

logger = logging.getLogger(__name__)

REPLAYED = 32 << 20  # bytes of the newest records
PAGE = 1 << 17  # a page ends with the row that takes it past this, to fit a socket's buffer
PAGE_ROWS = 500  # or with this many: a millisecond's worth
CACHED = 8 << 20  # how far apart frontends may be, and still share their frames


class Place(Struct, frozen=True):
    """Just after a row of the history: the host's `seq` and `size` as they were then."""

    seq: int
    size: int


class Replay(Struct):
    """`front` is the part that is kept of the row before `place`."""

    front: bytes
    place: Place
    elided: int


class _Typed(Struct):
    type: str


def framed(messages: list[bytes]) -> bytes:
    """Frames for all but those that are too long for one."""
    lengths = list(map(len, messages))
    if max(lengths, default=0) > wire.MAX_SENT:
        for message in messages:
            if len(message) > wire.MAX_SENT:
                kind = msgspec.json.decode(message, type=_Typed).type
                logger.warning("a %s message was too long to carry", kind)
        return framed([message for message in messages if len(message) <= wire.MAX_SENT])
    parts = messages * 2  # filled in by slices, which spares a flood any Python for each record
    parts[::2], parts[1::2] = map(_header, lengths), messages
    return b"".join(parts)


@functools.lru_cache(4096)
def _header(length: int) -> bytes:
    return wire.MESSAGE + length.to_bytes(4)


def replay(store: Reader, host: HostRow) -> Replay:
    """Where the newest whole records begin that fit a replay."""
    beyond = "FROM history WHERE host = ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT 1"

    def size_beyond(seq: int) -> int:
        return store.value(f"SELECT size {beyond}", host.id, seq, host.seq) or host.size

    floor = host.size - REPLAYED
    after = bisect.bisect_right(range(host.seq), floor, host.since, key=size_beyond)
    row = store.run(f"SELECT seq, size, body {beyond}", host.id, after, host.seq).fetchone()
    if row is None:
        return Replay(b"", Place(host.seq, host.size), 0)
    seq, size, body = row
    if (excess := floor - (size - len(body))) > 0:
        body = body[body.index(b"\n", excess - 1) + 1 :]
    records = body.split(b"\n")[:-1]
    return Replay(framed(records), Place(seq, size), seq - len(records) - host.since)


class Pages:
    def __init__(self, store: Reader, host: str) -> None:
        self._store = store
        self._host = host
        self._pages: dict[int, tuple[bytes, Place]] = {}  # by the seq that each follows
        self._bytes = 0

    def after(self, seq: int, until: Place) -> tuple[bytes, Place]:
        """The frames of some records that follow `seq`, and where they end.

        Frontends that keep up ask for the same pages, since they are given the same `until`.
        """
        if (page := self._pages.get(seq)) is None:
            page = self._pages[seq] = self._read(seq, until)
            self._bytes += len(page[0])
            while self._bytes > CACHED:
                self._bytes -= len(self._pages.pop(next(iter(self._pages)))[0])
        return page if page[1].seq <= until.seq else self._read(seq, until)

    def forget(self) -> None:
        self._pages.clear()
        self._bytes = 0

    def _read(self, after: int, until: Place) -> tuple[bytes, Place]:
        sql = "SELECT seq, size, body FROM history WHERE host = ? AND seq > ? AND seq <= ?"
        rows = self._store.run(f"{sql} ORDER BY seq", self._host, after, until.seq)
        bodies, length, end = [], 0, until
        for seq, size, body in rows:
            bodies.append(body)
            if (length := length + len(body)) > PAGE or len(bodies) == PAGE_ROWS:
                end = Place(seq, size)
                break
        rows.close()
        return framed(b"".join(bodies).split(b"\n")[:-1]), end
