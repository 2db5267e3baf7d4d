"""The child's output on disk: written by the keeper, read by the daemon."""

import os

from roost.keeper import MAX_SPOOL, SEGMENT_BYTES, SPOOL


def _segment(directory: str, offset: int) -> str:
    return f"{directory}/{SPOOL}-{offset - offset % SEGMENT_BYTES}"


def read(directory: str, offset: int, limit: int) -> bytes:
    """Up to `limit` bytes from `offset`; fewer only at the end of what has been written."""
    pieces = []
    while limit:
        try:
            segment = os.open(_segment(directory, offset), os.O_RDONLY)
        except FileNotFoundError:
            break
        try:
            piece = os.pread(segment, min(limit, SEGMENT_BYTES), offset % SEGMENT_BYTES)
        finally:
            os.close(segment)
        pieces.append(piece)
        offset, limit = offset + len(piece), limit - len(piece)
        if not piece or offset % SEGMENT_BYTES:
            break
    return b"".join(pieces)


class Spool:
    def __init__(self, directory: str) -> None:
        self.size = 0
        self.unwritten = b""  # held here while the disk is full
        self._directory = directory
        self._freed = 0
        self._segment: int | None = None

    @property
    def held(self) -> int:
        return self.size - self._freed + len(self.unwritten)

    @property
    def has_room(self) -> bool:
        return not self.unwritten and self.held < MAX_SPOOL

    def append(self, data: bytes = b"") -> None:
        self.unwritten += data
        try:
            while self.unwritten:
                self._write()
        except OSError:
            return

    def free(self, offset: int) -> None:
        while self._freed + SEGMENT_BYTES <= min(offset, self.size):
            os.unlink(_segment(self._directory, self._freed))
            self._freed += SEGMENT_BYTES

    def _write(self) -> None:
        if self._segment is None:
            path = _segment(self._directory, self.size)
            self._segment = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        room = SEGMENT_BYTES - self.size % SEGMENT_BYTES
        written = os.write(self._segment, self.unwritten[:room])
        self.size += written
        self.unwritten = self.unwritten[written:]
        if written == room:
            os.close(self._segment)
            self._segment = None
