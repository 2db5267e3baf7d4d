"""`roost runs trace`: read straight from the store, so that a long run stalls no daemon."""

import os
from contextlib import closing

from roost.commands import execute, status
from roost.commands.execute import Output
from roost.commands.tree import Invocation
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.style import safe
from roost.runs import api, rows, views
from roost.runs.timeline import OPENING
from roost.runs.trace import trace


def write(home: Home, command: api.Trace, invocation: Invocation) -> Output:
    if command.output == "-" and invocation.json:
        raise RoostError(Code.INVALID_INPUT, "-o - and --json both want stdout", "Give one.")
    if (store := status.open_store(home)) is None:
        raise RoostError(Code.NOT_FOUND, f"there is no run {command.run}")
    with closing(store.db):
        store.run("BEGIN")  # one instant, while the daemon goes on writing
        run = rows.find(store, command.run)
        made = trace(store, run, views.directory(home, run.id))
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


def _require_no_loss(path: str) -> None:
    if not os.path.isfile(path):
        return
    with open(path, "rb") as file:
        if file.read(len(OPENING)) not in (OPENING, b""):
            raise RoostError(
                Code.CONFLICT, f"{path} exists, and is not a trace", "Name another file with -o."
            )
