"""A terminal's files: its newest output, addressed by offset, and a picture of its screen.

Unlike a spool, the ring never makes the program wait. Old segments are deleted, and what a full
disk would not take is skipped; a reader finds either as a gap. The files outlast the keeper.
"""

import os

from roost.keeper import SEGMENT_BYTES

SEGMENTS = 8
SEGMENT = "output-"  # and the offset of its first byte
PICTURE = "picture"  # a line with the offset, columns and rows; then a repaint


class Ring:
    def __init__(self, directory: str) -> None:
        self.size = 0
        self._directory = directory
        self._paths: list[str] = []
        self._file: int | None = None
        self._room = 0

    def append(self, data: bytes) -> None:
        written = 0
        try:
            if self._file is None:
                self._begin_segment()
            assert self._file is not None
            written = os.write(self._file, data)
        except OSError:
            pass
        self.size += len(data)
        self._room -= written
        if self._file is not None and (self._room <= 0 or written < len(data)):
            os.close(self._file)
            self._file = None

    def save_picture(self, cols: int, rows: int, repaint: bytes) -> None:
        path = f"{self._directory}/{PICTURE}"
        try:
            with open(f"{path}.new", "wb") as file:
                file.write(b"%d %d %d\n%s" % (self.size, cols, rows, repaint))
            os.replace(f"{path}.new", path)
        except OSError:
            return  # the output since the last picture will have to do

    def _begin_segment(self) -> None:
        if len(self._paths) > SEGMENTS:
            os.unlink(self._paths.pop(0))
        path = f"{self._directory}/{SEGMENT}{self.size}"
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        self._paths.append(path)
        self._room = SEGMENT_BYTES


def extents(directory: str) -> list[range]:
    """The stretches of output that are on the disk, oldest first."""
    found = []
    for name in os.listdir(directory) if os.path.isdir(directory) else ():
        if name.startswith(SEGMENT):
            start = int(name.removeprefix(SEGMENT))
            try:
                found.append(range(start, start + os.path.getsize(f"{directory}/{name}")))
            except FileNotFoundError:
                continue
    return sorted(filter(None, found), key=lambda extent: extent.start)


def read(directory: str, offset: int, limit: int) -> tuple[int, bytes]:
    """Up to `limit` unbroken bytes, and where they start: at `offset`, or after the gap there."""
    data = b""
    for extent in extents(directory):
        if extent.stop <= offset + len(data):
            continue
        if len(data) >= limit or (data and extent.start != offset + len(data)):
            break
        try:
            with open(f"{directory}/{SEGMENT}{extent.start}", "rb") as segment:
                offset = offset if data else max(offset, extent.start)
                segment.seek(offset + len(data) - extent.start)
                data += segment.read(limit - len(data))
        except FileNotFoundError:
            continue  # it fell out just now
    return offset, data


def picture(directory: str) -> tuple[int, int, int, bytes]:
    """The offset at which it was taken, the columns and rows, and the repaint."""
    with open(f"{directory}/{PICTURE}", "rb") as file:
        offset, cols, rows = map(int, file.readline().split())
        return offset, cols, rows, file.read()
