"""A daemon runs one version of Roost, although it imports parts late and files can be replaced."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder

import roost


class Sentry:
    """Made before the daemon imports anything else of Roost's."""

    def __init__(self) -> None:
        self._born = time.time()
        self._installation = _identity(roost.__file__)

    def watch(self, restart: Callable[[], object]) -> None:
        """From now on, restart rather than import from another version. Callers retry."""
        self._restart = restart
        sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if not name.startswith("roost."):
            return None
        spec = PathFinder.find_spec(name, path)
        _, changed = _identity(spec.origin if spec else None)
        # An installer replaces every file, and git only some. A time that is still to come is
        # the doing of a clock, and would restart every daemon.
        if _identity(roost.__file__) != self._installation or self._born < changed <= time.time():
            self._restart()
        return spec


def _identity(file: str | None) -> tuple[int, float]:
    """Its inode and when that last changed, which unlike its mtime no installer can set."""
    try:
        status = os.stat(file or "")
    except OSError:
        return 0, 0
    return status.st_ino, status.st_ctime
