"""Words that outlive the process, such as drafts."""

import asyncio
import fcntl
from collections import UserDict
from contextlib import suppress
from pathlib import Path

import msgspec

from roost.core import files

PAUSE = 0.3  # seconds between writes while someone types


class Remembered(UserDict[str, str]):
    """Kept in a file for this user alone. To set a key to "" forgets it.

    Only the keys that changed here are written, so several windows can share the file.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._unsaved: dict[str, str] = {}
        self._changed = asyncio.Event()
        self.reload()

    def __setitem__(self, key: str, text: str) -> None:
        if text == self.get(key, ""):
            return
        self.data[key] = self._unsaved[key] = text
        if not text:
            del self.data[key]
        self._changed.set()

    def __delitem__(self, key: str) -> None:
        self[key] = ""

    async def keep(self) -> None:
        """Saves as it changes. What changed in the last moment takes a call of `save`."""
        while await self._changed.wait():
            await asyncio.sleep(PAUSE)
            self._changed.clear()
            self.save()

    def reload(self) -> None:
        """Take in what other windows have saved."""
        try:
            saved = msgspec.json.decode(self._path.read_bytes(), type=dict[str, str])
        except (OSError, msgspec.DecodeError):
            saved = self.data
        self.data = {key: text for key, text in (saved | self._unsaved).items() if text}

    def save(self) -> None:
        if not self._unsaved:
            return
        with suppress(OSError):  # the disk may have room at the next change
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with self._path.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                self.reload()
                files.write(self._path, msgspec.json.encode(self.data))
            self._unsaved.clear()
