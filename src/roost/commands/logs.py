"""`roost daemon logs`: the daemon's log or the hooks' trace, read straight from the files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from roost.commands.local import DaemonLogs
from roost.commands.status import open_store
from roost.core import config
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.redaction import Redactor
from roost.core.style import Style, indent, safe
from roost.sessions import rows

STDERR_BYTES = 16 << 10
_COLOURS = {"info": "dim", "warning": "yellow"}
_ID = re.compile("[0-9a-f]{4,}")

Entry = dict[str, Any]


class Logs(Struct):
    path: str
    entries: list[Entry]


def read(home: Home, request: DaemonLogs) -> Logs:
    path = home.hook_log if request.hooks else home.log
    entries = _newest_first(path, None if request.hooks else home.stderr)
    if request.session is not None:
        id = _session_id(home, request.session)
        entries = (one for one in entries if id in f"{one.get('session')} {one.get('message')}")
    try:
        return Logs(path, _redactor(home).value(list(islice(entries, max(request.lines, 0)))[::-1]))
    except OSError as error:
        raise RoostError(Code.FAILED, f"cannot read {error.filename}: {error.strerror}") from None


def show(logs: Logs, style: Style) -> str:
    return "\n".join(_show(dict(entry), style) for entry in logs.entries)


def _redactor(home: Home) -> Redactor:
    """The log quotes no data, but what other programs wrote to stderr may."""
    with suppress(RoostError):  # the log is wanted most when something is broken
        return Redactor(os.environ, *(one.env for one in config.load(home.config).agents.values()))
    return Redactor(os.environ)


def _newest_first(path: str, stderr: str | None) -> Iterator[Entry]:
    if stderr:  # what no daemon has moved to the log yet, such as the last words of one
        with suppress(FileNotFoundError), open(stderr, errors="replace") as pending:
            if said := pending.read(STDERR_BYTES).rstrip():
                when = _stamp(os.fstat(pending.fileno()).st_mtime)
                yield {"time": when, "level": "warning", "message": "on stderr", "stderr": said}
    seen = None
    for name in (path, f"{path}.1"):
        with suppress(FileNotFoundError), open(name, "rb") as file:
            if (inode := os.fstat(file.fileno()).st_ino) != seen:  # else it was rotated just now
                seen = inode
                yield from map(_entry, filter(None, reversed(file.read().splitlines())))


def _entry(line: bytes) -> Entry:
    try:
        return msgspec.json.decode(line, type=Entry)
    except ValueError:
        return {"message": line.decode(errors="replace")}


def _session_id(home: Home, given: str) -> str:
    try:
        if store := open_store(home):
            return rows.find(store, given).id
        raise RoostError(Code.NOT_FOUND, f"there is no session {given}")
    except RoostError as error:
        if error.code == Code.AMBIGUOUS or not _ID.fullmatch(given):
            raise
        return given  # the log outlasts a session that was removed


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def _local_time(when: object) -> str:
    with suppress(ValueError, OverflowError, OSError):
        stamp = _stamp(when) if isinstance(when, int | float) else str(when)
        return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M:%S}"
    return safe(str(when))


def _show(entry: Entry, style: Style) -> str:
    when, level = _local_time(entry.pop("time", "")), safe(str(entry.pop("level", "")))
    message = safe(str(entry.pop("message", "")))
    below = [safe(str(entry.pop(name))) for name in ("traceback", "stderr") if name in entry]
    fields = safe(" ".join(f"{name}={value}" for name, value in entry.items()))
    words = (style.dim(when), style.paint(_COLOURS.get(level, "red"), level), message)
    head = " ".join(filter(None, (*words, style.dim(fields))))
    return "\n".join([head, *(indent(text, "    ") for text in below)])
