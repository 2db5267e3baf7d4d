"""`roost runs trace`: read straight from the store, so that a long run stalls no daemon."""

import os
import re
from contextlib import closing
from functools import cache

import msgspec

from roost.commands import execute, status
from roost.commands.execute import Output
from roost.commands.tree import Invocation
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.redaction import Redactor
from roost.core.style import safe
from roost.runs import api, rows, views
from roost.runs.timeline import OPENING
from roost.runs.trace import trace
from roost.sessions import authority, origins

_STRING = re.compile(rb'"(?>[^"\\]++|\\.)*+"')


def write(home: Home, command: api.Trace, invocation: Invocation) -> Output:
    if command.output == "-" and invocation.json:
        raise RoostError(Code.INVALID_INPUT, "-o - and --json both want stdout", "Give one.")
    if (store := status.open_store(home)) is None:
        raise RoostError(Code.NOT_FOUND, f"there is no run {command.run}")
    with closing(store.db):
        store.run("BEGIN")  # one instant, while the daemon goes on writing
        run = rows.find(store, command.run)
        authority.require_reading(store, authority.own_caller(store), run.id)
        sessions = [run.id, *(member.id for member in rows.members(store, run.id))]
        kept = (origin.variables() for id in sessions if (origin := origins.kept(home, id)))
        redactor = Redactor(*origins.environments(home, run.id), *kept, os.environ)
        made = _redacted(trace(store, run, views.directory(home, run.id)), redactor)
    if command.output == "-":
        return Output(made.decode())
    path = os.path.expanduser(command.output or f"{run.name}.trace.json")
    try:
        _require_no_loss(path)
        with open(path, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(made)
    except OSError as error:
        raise RoostError(Code.INVALID_INPUT, f"cannot write {path}: {error.strerror}") from None
    text = f"Wrote {safe(path)}. Open it at https://ui.perfetto.dev."
    return execute.result({"path": os.path.abspath(path), "bytes": len(made)}, text, invocation)


def _redacted(made: bytes, redactor: Redactor) -> bytes:
    """String by string. Most of a trace's strings recur, and none is a secret by its key alone."""

    @cache
    def clean(literal: bytes) -> bytes:
        return msgspec.json.encode(redactor.text(msgspec.json.decode(literal, type=str)))

    return _STRING.sub(lambda found: clean(found[0]), made)


def _require_no_loss(path: str) -> None:
    if not os.path.isfile(path):
        return
    with open(path, "rb") as file:
        if file.read(len(OPENING)) not in (OPENING, b""):
            raise RoostError(
                Code.CONFLICT, f"{path} exists, and is not a trace", "Name another file with -o."
            )
