"""The daemon's side of a sender: starting one just once, and learning how it went.

A sender holds the lock of a *receipt*, and appends reports to it, of which the last counts. The
first says `unknown`, and is on the disk before anything is sent. So an empty receipt that nobody
has locked proves that nothing was sent, to any later daemon too.
"""

import asyncio
import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from roost.core import crash, scopes
from roost.core.calls import KEY_LIFETIME
from roost.core.paths import Home
from roost.notify.api import Outcome

SENDER = "roost.notify.sender"
LOOK = 0.05  # seconds between looks at the lock, since a sender is no child of the daemon


class Order(Struct):
    """A sender's stdin. One with no title only has its URL checked."""

    url: str
    environment: dict[str, str]
    title: str = ""
    body: str = ""


class Report(Struct):
    outcome: Outcome
    why: str = ""
    service: str = ""


class Senders:
    def __init__(self, home: Home) -> None:
        self._directory = Path(home.state, "receipts")

    async def once(self, id: str, order: Callable[[], Order | Report | None]) -> Report | None:
        """How it went, or None if there was nothing to send. `order` is called in a thread."""
        self._directory.mkdir(0o700, exist_ok=True)
        receipt, started = self._directory / id, False
        while True:
            with receipt.open("a+b") as file:
                while not _lock(file.fileno()):
                    await asyncio.sleep(LOOK)
                for said in reversed(receipt.read_bytes().splitlines()):
                    with suppress(msgspec.DecodeError):  # a full disk may have cut it short
                        return msgspec.json.decode(said, type=Report)
                if started:
                    return Report("failed", "the sender did not start; see `roost daemon logs`")
                if not isinstance(wanted := await asyncio.to_thread(order), Order):
                    return wanted
                crash.point("notify.before-spawn")
                await asyncio.to_thread(_spawn, id, wanted, file.fileno())
                crash.point("notify.after-spawn")
                started = True  # closing the file leaves the lock to the sender

    def forget(self, id: str) -> None:
        (self._directory / id).unlink(missing_ok=True)

    def tidy(self, going: set[str | None]) -> None:
        """Delete the receipts that no retried request can ask for any more."""
        for receipt in self._directory.glob("*"):
            with suppress(OSError):
                if (
                    receipt.name not in going
                    and receipt.stat().st_mtime < time.time() - KEY_LIFETIME
                ):
                    receipt.unlink()


def _lock(file: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _spawn(id: str, order: Order, receipt: int) -> None:
    subprocess.run(
        scopes.apart([sys.executable, "-P", "-m", SENDER, str(receipt)], id),
        input=msgspec.json.encode(order),
        stdout=subprocess.DEVNULL,
        pass_fds=[receipt],
        cwd=os.sep,
    )
