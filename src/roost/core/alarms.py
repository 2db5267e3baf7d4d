"""Doing things at the times that the store says."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ClassVar
from weakref import WeakSet

from roost.core import clock
from roost.core.setbacks import Setbacks

# The loop's own clock stands still while the machine sleeps, and knows of no change to the time.
LONGEST_SLEEP = 30.0


class Alarm:
    """Calls `ring` for as long as the time that `due` reads from the store has come.

    It holds no time itself, so a new daemon rings for whatever fell due while there was none.
    `ring` has to commit something that moves `due` on.
    """

    _all: ClassVar[WeakSet["Alarm"]] = WeakSet()

    def __init__(
        self, what: str, due: Callable[[], float | None], ring: Callable[[], Awaitable[None]]
    ) -> None:
        self._what = what
        self._due = due
        self._ring = ring
        self._changed = asyncio.Event()
        self._all.add(self)

    def reset(self) -> None:
        """Ask `due` again. It is safe inside a transaction, which ends before the loop goes on."""
        self._changed.set()

    @classmethod
    def reset_all(cls) -> None:
        for alarm in cls._all:
            alarm.reset()

    async def run(self) -> None:
        """Never returns."""
        setbacks = Setbacks(self._what)
        while True:
            self._changed.clear()
            try:
                await self._wait_or_ring()
            except Exception as error:
                await setbacks.bear(error)

    async def _wait_or_ring(self) -> None:
        if (due := self._due()) is None:
            await self._changed.wait()
        elif (left := due - clock.now()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), min(left, LONGEST_SLEEP))
        else:
            await self._ring()
            await asyncio.sleep(0)
