"""Words that outlive the process, such as drafts."""

import asyncio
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
        self.data = self._read()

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

    def save(self) -> None:
        if self._unsaved:
            kept = {key: text for key, text in (self._read() | self._unsaved).items() if text}
            with suppress(OSError):  # the disk may have room at the next change
                files.write(self._path, msgspec.json.encode(kept))
                self._unsaved.clear()

    def _read(self) -> dict[str, str]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=dict[str, str])
        except (OSError, msgspec.DecodeError):
            return {}
