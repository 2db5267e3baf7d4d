"""The daemon's log: JSON lines, bounded, and free of anything that a person or an agent wrote.

Roost's own messages are logged as they are, with the fields given through `extra=`. Whatever might
quote data is left out: an exception's message, a warning's text, the values in asyncio's reports.

Stderr is a second file, which keepers inherit and hold for longer than any daemon lives. So it is
never renamed. The daemon empties it into the log, and that is also how the last words of a daemon
that crashed get there.
"""

import faulthandler
import logging
import os
import re
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from roost.core.errors import RoostError
from roost.core.paths import Home

FILE_BYTES = 4 << 20  # the log has two files
FIELD_CHARACTERS = 16 << 10
STDERR = 2
TRACEBACK = "Traceback (most recent call last):"

_APPEND = os.O_RDWR | os.O_CREAT | os.O_APPEND
_NOT_EXTRA = {*vars(logging.makeLogRecord({})), "message", "time", "level"}
_BEFORE_VALUES = re.compile(r"[\w .:-]*")

logger = logging.getLogger(__name__)


def start(home: Home) -> "LogFile":
    """From here on, all that the process has to say goes to the log."""
    try:
        stderr = os.open(home.stderr, _APPEND)
    except OSError:  # a full disk must not stop the daemon
        stderr = os.open(os.devnull, os.O_RDWR)
    os.dup2(stderr, STDERR)
    os.close(stderr)
    logging.raiseExceptions = False
    logging.basicConfig(level=logging.INFO, handlers=[file := LogFile(home.log)])
    faulthandler.enable()
    sys.excepthook = lambda _, error, __: logger.critical("the daemon failed", exc_info=error)
    threading.excepthook = lambda it: logger.error("a thread failed", exc_info=it.exc_value)
    sys.unraisablehook = lambda it: logger.error("a finalizer failed", exc_info=it.exc_value)
    warnings.showwarning = lambda _, category, filename, lineno, *__: logger.warning(
        "%s at %s:%s", category.__name__, filename, lineno
    )
    return file


class LogFile(logging.Handler):
    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = path
        self._file: int | None = None
        self._dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.flush()
        try:
            fields = {name: value for name, value in vars(record).items() if name not in _NOT_EXTRA}
            if record.exc_info and record.exc_info[1]:
                fields["traceback"] = "".join(_frames(record.exc_info[1], set())).rstrip()
            message = _message(record)
        except (TypeError, ValueError):
            message = str(record.msg)  # its arguments did not fit
        self._write(record.created, record.levelname.lower(), message, fields)

    def flush(self) -> None:
        """Move what was written to stderr into the log."""
        assert self.lock
        with self.lock, suppress(OSError):
            if (found := os.fstat(STDERR)).st_size:
                said = os.pread(STDERR, FIELD_CHARACTERS, 0).decode(errors="replace")
                os.ftruncate(STDERR, 0)
                fields = {"stderr": "\n".join(_without_messages(said)), "bytes": found.st_size}
                self._write(found.st_mtime, "warning", "written to stderr", fields)

    def _write(self, when: float, level: str, message: str, fields: dict[str, object]) -> None:
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(when))
        entry = {"time": f"{stamp}.{int(when % 1 * 1000):03}Z", "level": level, "message": message}
        fields = entry | fields | ({"dropped": self._dropped} if self._dropped else {})
        line = msgspec.json.encode({name: _plain(value) for name, value in fields.items()}) + b"\n"
        self._dropped += 1
        with suppress(OSError):
            file, size = self._room_for(len(line) + 1)
            if size and os.pread(file, 1, size - 1) != b"\n":
                line = b"\n" + line
            if os.write(file, line) == len(line):
                self._dropped = 0
            else:
                os.ftruncate(file, size)  # the disk is full, and half a line is not JSON

    def _room_for(self, wanted: int) -> tuple[int, int]:
        """The file to write to, and its size."""
        while True:
            if self._file is None:
                self._file = os.open(self._path, _APPEND)
            found = os.fstat(self._file)
            if found.st_nlink and (found.st_size + wanted <= FILE_BYTES or not found.st_size):
                return self._file, found.st_size
            os.close(self._file)
            self._file = None
            if found.st_nlink:
                os.replace(self._path, f"{self._path}.1")


def _message(record: logging.LogRecord) -> str:
    if record.name == "asyncio":  # it spells out the arguments of callbacks, and tasks' results
        return f"asyncio: {_BEFORE_VALUES.findall(str(record.msg))[0].strip()}"
    if not record.name.startswith(("roost.", "__main__")):
        return f"a report from {record.name}, at {record.pathname}:{record.lineno}"
    if isinstance(record.args, tuple):
        record.args = tuple(map(_plain, record.args))
    return record.getMessage()


def _plain(value: object) -> object:
    """A number or a string as it is, and only the kind of anything that might hold data."""
    if isinstance(value, str | os.PathLike):
        return str(value)[:FIELD_CHARACTERS].encode(errors="backslashreplace").decode()
    if isinstance(value, int | float | None):
        return value
    return _kind(value)


def _kind(value: object) -> str:
    name = type(value).__qualname__
    if isinstance(value, RoostError):
        return f"{name}: {value.code}"
    if isinstance(value, OSError) and isinstance(value.errno, int):
        return f"{name}: {os.strerror(value.errno)}"
    return f"{name}: {code}" if (code := getattr(value, "sqlite_errorname", None)) else name


def _frames(error: BaseException, seen: set[int]) -> Iterator[str]:
    """A traceback, with those of its causes before it and those of its members after."""
    if id(error) in seen:
        return
    seen.add(id(error))
    if cause := error.__cause__ or (not error.__suppress_context__ and error.__context__):
        yield from _frames(cause, seen)
    yield f"{TRACEBACK}\n"
    yield from traceback.format_tb(error.__traceback__, -20)
    yield f"{_kind(error)}\n"
    for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
        yield from _frames(member, seen)


def _without_messages(said: str) -> Iterator[str]:
    """Another process's stderr, with each traceback cut after the exception's name.

    A message may have any number of lines, so all is left out until another report begins.
    """
    in_frames = in_message = False
    for line in said.splitlines():
        if line == TRACEBACK or line.startswith("Fatal Python error"):
            in_frames, in_message = line == TRACEBACK, False
            yield line
        elif in_frames and not line.startswith(" "):
            in_frames, in_message = False, True
            yield line.partition(":")[0]
        elif not in_message:
            yield line
