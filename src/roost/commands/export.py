"""`roost session export`: read straight from the store, so that a long one stalls no daemon."""

import os
import stat
from collections.abc import Iterable
from contextlib import closing

from msgspec import Raw

from roost.commands import execute, status
from roost.commands.execute import Output
from roost.commands.tree import Invocation
from roost.core import origin
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.redaction import Redactor
from roost.core.style import count, safe
from roost.history import api, messages
from roost.history.exporting import FORMATS
from roost.sessions import authority, origins, secrecy, views
from roost.sessions.api import RuntimeChanged


def export(home: Home, command: api.Export, invocation: Invocation) -> Output:
    if (store := status.open_store(home)) is None:
        raise RoostError(Code.NOT_FOUND, f"there is no session {command.session}")
    format = command.format or ("json" if (command.out or "").endswith(".json") else "markdown")
    with closing(store.db):
        store.run("BEGIN")  # one instant, while the daemon goes on writing
        row = authority.readable(store, authority.own_caller(store), command.session)
        # A stopped session's own environment is gone, but this shell's is likely much the same.
        redactor = Redactor(*origins.environments(home, row.id), os.environ)
        events = (e for e in messages.whole(store, row.id) if not isinstance(e, RuntimeChanged))
        session = secrecy.for_session(store, row, redactor).value(views.session(store, row))
        redactor.found = 0  # it repeats the last answer
        chunks = FORMATS[format](session, map(redactor.value, secrecy.mended(events, redactor)))
        about = {"session": row.id, "format": format}
        if command.out not in (None, "-"):
            size = _save(path := os.path.expanduser(command.out or ""), chunks, command.force)
            data = {"path": os.path.abspath(path), "bytes": size, "redacted": redactor.found}
            text = f"Wrote {safe(path)}, with {count(redactor.found, 'credential')} redacted."
            return execute.result(about | data, text, invocation)
        if invocation.json:
            text = "".join(chunks)
            # JSON has line breaks only between its values, and the envelope is one line.
            content = text if format == "markdown" else Raw(text.replace("\n", ""))
            return execute.success(about | {"redacted": redactor.found, "content": content})
        for chunk in chunks:
            origin.write(chunk)
    return Output()


def _save(path: str, chunks: Iterable[str], force: bool) -> int:
    if not force and os.path.isfile(path) and os.path.getsize(path):
        raise RoostError(Code.CONFLICT, f"{path} exists", "Name another file, or give --force.")
    try:
        with open(path, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                os.fchmod(file.fileno(), 0o600)  # one that was there has its own mode
            return sum(file.write(chunk.encode()) for chunk in chunks)
    except OSError as error:
        raise RoostError(Code.INVALID_INPUT, f"cannot write {path}: {error.strerror}") from None
