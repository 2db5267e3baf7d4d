"""Cutting a spool into batches of whole lines."""

from collections.abc import Callable

from msgspec import Struct

from roost.agents.api import Unread
from roost.keeper import MAX_LINE

# One transaction reads about this much, which keeps the loop's other work waiting a few
# milliseconds at most.
BATCH_BYTES = 32 << 10
SAMPLE_BYTES = 1000


class Batch(Struct):
    lines: list[bytes | Unread]
    offset: int  # where the next batch starts
    skipping: bool  # whether that is inside a line over the limit

    def unread(self, why: str) -> list[Unread]:
        return [
            Unread(line.decode(errors="replace"), why) if isinstance(line, bytes) else line
            for line in self.lines
        ]


class Lines:
    """Reads by `read(offset, limit)`, and remembers only how far it has looked for a line's end."""

    def __init__(
        self, read: Callable[[int, int], bytes], limit: int = MAX_LINE, size: int = BATCH_BYTES
    ) -> None:
        self._read = read
        self._limit = limit
        self._size = size
        self._unbroken = range(0)

    def after(self, offset: int, skipping: bool, final: bool = False) -> Batch | None:
        """The next batch, or None until more is written. With `final`, no more will be."""
        start = self._unbroken.stop if self._unbroken.start == offset else offset
        while chunk := self._read(start, self._size):
            first = chunk.find(b"\n")
            end = start + (len(chunk) if first < 0 else first)
            if skipping or end - offset > self._limit:
                lines = [] if skipping else [self._too_long(offset)]
                return Batch([*lines], end + (first >= 0), skipping=first < 0)
            if first >= 0:
                whole = self._read(offset, start - offset) + chunk[: chunk.rindex(b"\n") + 1]
                return _batch(whole, offset)
            start = end
            self._unbroken = range(offset, start)
        if final and start > offset:
            return _batch(self._read(offset, start - offset), offset)
        return None

    def _too_long(self, offset: int) -> Unread:
        sample = self._read(offset, min(SAMPLE_BYTES, self._limit)).decode(errors="replace")
        return Unread(sample, f"a line of over {self._limit >> 20} MiB was skipped")


def _batch(data: bytes, offset: int) -> Batch:
    lines = data.split(b"\n")
    return Batch([line for line in lines if line and not line.isspace()], offset + len(data), False)
