"""The true diff of an edit that replaces a whole file, which a pure adapter cannot know."""

from pathlib import Path

from msgspec.structs import replace

from roost.agents import diffs
from roost.agents.api import Request
from roost.agents.signals import Overwrite

MAX_READ = 1 << 20  # this is read on the loop


def with_diff(request: Request, overwrite: Overwrite, cwd: str) -> Request:
    file = Path(cwd, overwrite.path)
    try:
        if not file.exists():
            return replace(request, text=diffs.unified(overwrite.path, None, overwrite.content))
        if file.is_file() and file.stat().st_size <= MAX_READ:
            old = file.read_bytes().decode()
            return replace(request, text=diffs.unified(overwrite.path, old, overwrite.content))
    except (OSError, ValueError):
        pass
    warning = "Replaces the whole file, whose present content cannot be shown."
    return replace(request, note=f"{warning}\n{request.note}".strip())
