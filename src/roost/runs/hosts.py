"""Hosts in the store, and their history.

A host's waiters are woken under two names: `host.id` for new records, and `host.standing` for a
change in how things stand, which a flood of printed lines leaves alone.
"""

import itertools
import secrets
import time
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from roost.core.log import Log
from roost.core.store import Reader, Store
from roost.runs import rows
from roost.runs.api import How, Printed, Record
from roost.runs.protocol import MAX_PRINTED
from roost.runs.rows import RunRow

OWN_SLOT = ""
KEPT_PRINTED = 64 << 20  # bytes of a host's records, behind which a run's printed lines are deleted
REREAD = 4 << 20

_encoder = msgspec.json.Encoder()


class Away(Struct):
    all: bool = False
    of: dict[str, bool] = {}

    def holds(self, role: str) -> bool:
        return self.of.get(role, self.all)


class Ending(Struct):
    how: How
    why: str
    epic: str
    at: float
    run: int
    flow: str
    task: str


class HostRow(Struct):
    id: str
    workspace: str
    slot: str
    away: bytes = b"{}"
    runs: int = 0
    questions: int = 0
    seq: int = 0
    size: int = 0
    since: int = 0
    last_run: str | None = None
    ended: bytes | None = None
    kept: bool = False
    folded: bool = False
    clients: int = 0

    @property
    def standing(self) -> str:
        return standing(self.id)

    def absence(self) -> Away:
        return msgspec.json.decode(self.away, type=Away)


def standing(host: str) -> str:
    return f"{host}:standing"


def get(store: Reader, id: str) -> HostRow:
    row = store.first(HostRow, "SELECT * FROM hosts WHERE id = ?", id)
    assert row, "hosts are never deleted"
    return row


def at(store: Reader, workspace: str, slot: str = OWN_SLOT) -> HostRow | None:
    sql = "SELECT * FROM hosts WHERE workspace = ? AND slot = ?"
    return store.first(HostRow, sql, workspace, slot)


def everywhere(store: Reader) -> Away:
    """What `roost away` last said, which the host of no workspace holds."""
    return host.absence() if (host := at(store, "")) else Away()


def ensure(store: Store, workspace: str, slot: str = OWN_SLOT) -> HostRow:
    """Inside a transaction."""
    if not (host := at(store, workspace, slot)):
        host = HostRow(f"h{secrets.token_hex(6)}", workspace, slot)
        host.away = msgspec.json.encode(everywhere(store))
        store.insert("hosts", host)
    return host


def set_away(store: Store, host: HostRow, away: Away) -> None:
    store.update("hosts", host, away=msgspec.json.encode(away))


def spare_slot() -> str:
    return f"chat:{secrets.token_hex(6)}"


def occupant(store: Reader, host: str) -> RunRow | None:
    """The run that keeps another from starting. One that is only stopping does not."""
    runs = rows.unended(store, host)
    return next((run for run in runs if run.state in ("starting", "running")), None)


def clipped(value: Any) -> Any:
    """JSON, with each string cut to what frontends take."""
    if isinstance(value, str) and (over := len(value) - MAX_PRINTED) > 0:
        return f"{value[:MAX_PRINTED]}… ({over} more characters)"
    if isinstance(value, dict):
        return {key: clipped(inner) for key, inner in value.items()}
    return list(map(clipped, value)) if isinstance(value, list) else value


def printed(store: Reader, run: RunRow) -> list[str] | None:
    """All that a run has printed, unless that is more than can be read at once."""
    where = "FROM history INDEXED BY history_printed WHERE run = ? AND printed"
    if run.trimmed or store.value(f"SELECT total(length(body)) {where}", run.id) > REREAD:
        return None
    lines = msgspec.json.Decoder(Printed).decode_lines
    return [
        one.text for (body,) in store.run(f"SELECT body {where}", run.id) for one in lines(body)
    ]


class History:
    """Adds a run's records, inside a transaction."""

    def __init__(self, store: Store, log: Log, run: RunRow) -> None:
        self._store = store
        self._log = log
        self._run = run

    def add(self, record: Record) -> bytes:
        host = get(self._store, self._run.host)
        record.seq, record.run = host.seq + 1, self._run.number
        encoded = _encoder.encode(clipped(msgspec.to_builtins(record)))
        self._insert(host, 1, encoded + b"\n", printed=False)
        return encoded

    def print(self, lines: Sequence[str], stderr: bool) -> None:
        host = get(self._store, self._run.host)
        numbered = list(
            map(Printed, itertools.count(host.seq + 1), lines, itertools.repeat(stderr))
        )
        self._insert(host, len(lines), _encoder.encode_lines(numbered), printed=True)
        if host.size > KEPT_PRINTED:
            sql = "DELETE FROM history WHERE run = ? AND printed AND size < ? RETURNING id"
            if gone := self._store.run(sql, self._run.id, host.size - KEPT_PRINTED).fetchall():
                self._store.update("runs", self._run, trimmed=max(gone)[0])

    def _insert(self, host: HostRow, count: int, body: bytes, printed: bool) -> None:
        self._store.update("hosts", host, seq=host.seq + count, size=host.size + len(body))
        self._store.run(
            "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(host.id, self._run.id, host.seq, count, host.size, printed, time.time(), body),
        )
        self._log.touch(host.id)
        self._log.touch(self._run.id)
