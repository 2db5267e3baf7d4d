"""Where the page is: at `web_url`, or wherever a `roost web` is serving. These block."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from roost.core import config, files
from roost.core.errors import RoostError
from roost.core.paths import Home

NOTE = "serving.json"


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


def directory(home: Home) -> Path:
    return Path(home.state, "web")


def tokens(home: Home, server: int) -> Path:
    """Each file there holds the id of the session on whose terminal that token was printed."""
    return directory(home) / f"server-{server}" / "tokens"


def shows_token(home: Home, session: str) -> bool:
    for server in serving(home):
        for token in tokens(home, server.pid).glob("*"):
            with suppress(FileNotFoundError):
                if token.read_text() == session:
                    return True
    return False


def serving(home: Home) -> list[Serving]:
    """The oldest first. One that was killed has left its note, so each is checked."""
    from roost.core import processes  # and so psutil, which a daemon starts without

    found = []
    for note in directory(home).glob(f"server-*/{NOTE}"):
        with suppress(FileNotFoundError):
            one = msgspec.json.decode(note.read_bytes(), type=Serving)
            if processes.find(one.pid, one.started):
                found.append(one)
            else:
                shutil.rmtree(note.parent, ignore_errors=True)
    return sorted(found, key=lambda one: one.started or 0)


@contextmanager
def announced(home: Home, url: str) -> Iterator[Serving]:
    from roost.core import processes

    this = Serving(url, pid := os.getpid(), processes.start_of(pid))
    own = tokens(home, pid).parent
    shutil.rmtree(own, ignore_errors=True)  # of a server that was killed, and had the same pid
    files.write(own / NOTE, msgspec.json.encode(this))
    try:
        yield this
    finally:
        shutil.rmtree(own, ignore_errors=True)
