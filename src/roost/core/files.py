"""Writing a file so that a crash leaves either all of it, or what was there before."""

import os
import tempfile
from pathlib import Path


def write(path: str | Path, data: bytes) -> None:
    """For this user alone, and through a link into their dotfiles if it is one. This blocks."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(prefix=f".{target.name[:50]}.", dir=target.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        sync(draft)
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync(target.parent)


def sync(path: str | Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
