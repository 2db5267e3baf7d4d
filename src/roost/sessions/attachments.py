"""Files that go with a message: checking them, and keeping a copy with the session. All block.

A request holds only their paths, since the files can be ten times what a frame takes. A copy's
directory is named after its content, so a request that is tried again leaves no second one. The
copy keeps its own name, with which it can be attached again.
"""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from roost.agents.api import Attachment
from roost.core.errors import Code, RoostError
from roost.core.files import sync, write
from roost.core.paths import Home

MAX_FILES, MAX_BYTES = 8, 5 << 20
TEXT = "text/plain"
IMAGES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}
# These mean something else to each process, and it is the daemon that reads.
_PER_PROCESS = ("/dev/fd/", "/dev/std", "/proc/")

Files = tuple[Attachment, ...]


def take(
    home: Home,
    session: str,
    paths: Sequence[str],
    within: str | None,
    check: Callable[[Files], None],
) -> Files:
    """Copy files, if all are good and `check` passes them. `within` is the only place allowed."""
    if len(paths) > MAX_FILES:
        why = f"{len(paths)} files are over the limit of {MAX_FILES} for one message"
        raise RoostError(Code.INVALID_INPUT, why)
    for path in paths:
        with suppress(OSError, ValueError):
            if os.path.samefile(path, home.credentials):
                why = f"cannot attach {path}: it holds the services' tokens"
                raise RoostError(Code.FORBIDDEN, why)
    contents, files = [_read(path, within) for path in paths], []
    for path, data in zip(paths, contents, strict=True):
        kind, name = _media_type(path, data), os.path.basename(path)
        copy = (
            directory(home, session) / hashlib.sha256(data).hexdigest()[:32] / _kept_as(name, kind)
        )
        files.append(Attachment(name, kind, len(data), str(copy)))
    check(tuple(files))
    try:
        for file, data in zip(files, contents, strict=True):
            _write(Path(file.path), data)
    except OSError as error:
        raise RoostError(Code.UNAVAILABLE, f"cannot keep {file.name}: {error.strerror}") from None
    return tuple(files)


def directory(home: Home, session: str) -> Path:
    return Path(home.state, "attachments", session)


def sessions(home: Home) -> set[str]:
    return {entry.name for entry in Path(home.state, "attachments").glob("*")}


def clear(home: Home, session: str) -> None:
    shutil.rmtree(directory(home, session), ignore_errors=True)


def _read(path: str, within: str | None) -> bytes:
    if not os.path.isabs(path) or "\0" in path:
        raise _refusal(path, "it is not an absolute path")
    if os.path.normpath(path).startswith(_PER_PROCESS):
        raise _refusal(path, "it is a stream", "Save it to a file first.")
    if within and not Path(os.path.realpath(path)).is_relative_to(within):
        why = f"an agent cannot attach {path}, which is outside its own directory"
        raise RoostError(Code.FORBIDDEN, why, "Ask the person you work for.")
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise _refusal(path, "it is not a regular file")
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise _refusal(path, error.strerror) from None
    if len(data) > MAX_BYTES:
        cure = "Tell the agent where it is instead."
        raise _refusal(path, f"it is over the limit of {MAX_BYTES >> 20} MiB", cure)
    if not data:
        raise _refusal(path, "it is empty")
    return data


def _media_type(path: str, data: bytes) -> str:
    for kind, magic in IMAGES.items():
        if re.match(magic, data, re.S):
            return kind
    if re.search(r"\.(png|jpe?g|gif|webp)$", path, re.I):
        raise _refusal(path, "it is named like an image, but holds none")
    try:
        if "\0" not in data.decode() and not data.startswith(b"%PDF-"):
            return TEXT
    except UnicodeDecodeError:
        pass
    why = "it is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image"
    raise _refusal(path, why, "Tell the agent where it is instead.")


def _kept_as(name: str, kind: str) -> str:
    """An agent may tell an image's type by its extension."""
    subtype = kind.removeprefix("image/")
    fits = kind == TEXT or name.lower().replace(".jpg", ".jpeg").endswith(f".{subtype}")
    return name if fits else f"{name[:50]}.{subtype}"


def _write(copy: Path, data: bytes) -> None:
    """On the disk before the commit that names it, as are the directories that lead to it."""
    write(copy, data)
    for parent in copy.parents[1:4]:
        sync(parent)


def _refusal(path: str, why: str | None, cure: str = "") -> RoostError:
    return RoostError(Code.INVALID_INPUT, f"cannot attach {path}: {why}", cure)
