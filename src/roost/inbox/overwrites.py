"""What an edit would lose by replacing a whole file, which a pure adapter cannot know."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from roost.agents import diffs
from roost.agents.api import Request
from roost.agents.signals import Overwrite

MAX_READ = 1 << 20  # this is read on the loop


def with_losses(request: Request, overwrite: Overwrite | None, cwd: str) -> Request:
    """A diff may also add a file that is there already, or move another onto it."""
    if overwrite:
        path, content = overwrite.path, overwrite.content
        if not os.path.lexists(Path(cwd, path)):
            return replace(request, text=diffs.unified(path, None, content))
        if (old := _read(Path(cwd, path))) is None:
            return _warned(request, path)
        return replace(request, text=diffs.unified(path, old, content))
    for path in diffs.created(request.text, request.paths):
        if (old := _read(Path(cwd, path))) is not None:
            request = replace(request, text=diffs.unified(path, old, None) + request.text)
        elif os.path.lexists(Path(cwd, path)):
            request = _warned(request, path)
    return request


def _read(file: Path) -> str | None:
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= MAX_READ:
            return file.read_bytes().decode()
    return None


def _warned(request: Request, path: str) -> Request:
    warning = f"Replaces all of {path}, whose present content cannot be shown."
    return replace(request, note=f"{warning}\n{request.note}".strip())
