"""Where the page is: at `web_url`, or wherever a `roost web` is serving. These block."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from roost.core import config, files, processes
from roost.core.errors import RoostError
from roost.core.paths import Home


class Serving(Struct):
    url: str  # never with its token
    pid: int
    started: float | None


def configured(home: Home) -> str | None:
    with suppress(RoostError):  # config.toml is broken, which every command says
        return (config.load(home.config).web_url or "").rstrip("/") or None
    return None


def address(home: Home) -> str | None:
    return configured(home) or next((one.url for one in serving(home)), None)


def serving(home: Home) -> list[Serving]:
    """The oldest first. One that was killed has left its note, so each is checked."""
    found = []
    for note in Path(home.runtime).glob("web-*.json"):
        with suppress(FileNotFoundError):
            one = msgspec.json.decode(note.read_bytes(), type=Serving)
            if processes.find(one.pid, one.started):
                found.append(one)
            else:
                note.unlink()
    return sorted(found, key=lambda one: one.started or 0)


@contextmanager
def announced(home: Home, url: str) -> Iterator[None]:
    note = Path(home.runtime, f"web-{(pid := os.getpid())}.json")
    files.write(note, msgspec.json.encode(Serving(url, pid, processes.start_of(pid))))
    try:
        yield
    finally:
        note.unlink(missing_ok=True)
