"""Files from a browser, kept for a message to attach by their paths. These block."""

import hashlib
import shutil
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from roost.core import files
from roost.core.errors import Code, RoostError
from roost.core.paths import Home

LIFE = 24 * 3600  # seconds; a session keeps its own copy of what it is sent
MAX_NAME = 200  # bytes, which leaves room for the name of a draft


class Uploaded(Struct):
    path: str


def keep(home: Home, name: str, data: bytes) -> Uploaded:
    """A message that is sent again names the same path, and so is the same request."""
    if name in ("", ".", "..") or "/" in name or "\0" in name or len(name.encode()) > MAX_NAME:
        why = f"`name` is the file's name, with no directory, in at most {MAX_NAME} bytes"
        raise RoostError(Code.INVALID_INPUT, why)
    if not data:
        raise RoostError(Code.INVALID_INPUT, f"{name} is empty")
    tidy(home)
    path = _directory(home) / hashlib.sha256(data).hexdigest()[:32] / name
    try:
        home.prepare()
        _directory(home).mkdir(0o700, exist_ok=True)
        files.write(path, data)
    except OSError as error:
        raise RoostError(Code.UNAVAILABLE, f"cannot keep {name}: {error}") from None
    return Uploaded(str(path))


def tidy(home: Home) -> None:
    for kept in _directory(home).glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - kept.stat().st_mtime > LIFE:
                shutil.rmtree(kept)


def _directory(home: Home) -> Path:
    return Path(home.runtime, "uploads")
