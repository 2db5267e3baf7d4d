"""Keys, one at a time: each goes where the one before it has led, however fast they come.

Textual would hand a key to what has the focus now, while the dialog or the pane that it is meant
for is still on its way. There the letters of a prompt would each be a command.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from textual.events import Key, Paste

from roost.tui.pane import Command, Offer
from roost.ui.actions import Action
from roost.ui.places import NEXT_KEY

if TYPE_CHECKING:
    from roost.tui.app import RoostApp

PATIENCE = 3  # seconds that a key waits for a place that is slow to come
QUIET = 6  # rounds of the loop without a message, by when a worker has begun too
BEAT = 0.25  # seconds within which another letter shows that a key was the start of a word
PAUSE = 0.5  # seconds without a key, after which stray typing is over
MOVES = ("j", "k", NEXT_KEY, "up", "down", "pageup", "pagedown")
STRAY = "Single keys are commands here, so that typing was ignored."


class Keyboard:
    """`deliver` is Textual's own way with a key."""

    def __init__(self, app: "RoostApp", deliver: Callable[[Key | Paste], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self.waiting = deque[Key | Paste]()  # the first is being dealt with
        self._came = asyncio.Event()
        self._strayed = -PAUSE  # when the last key came that was taken for stray typing
        self._told = False

    def put(self, event: Key | Paste) -> None:
        self.waiting.append(event)
        self._came.set()

    async def run(self) -> None:
        last = ""
        while await self._came.wait():
            while self.waiting:
                kind = self._kind(event := self.waiting[0])
                if not kind == last == "letter":
                    hurried = kind == "escape" or kind == last == "move"
                    await self._settle(event.time + PATIENCE, pane=not hurried)
                last = self._kind(event)
                with self._app.guarded():
                    await (self._press(event) if isinstance(event, Key) else self._deliver(event))
                self.waiting.popleft()
            self._came.clear()

    def _kind(self, event: Key | Paste) -> str:
        if isinstance(event, Paste):
            return ""
        if self._app.typing and event.is_printable:
            return "letter"
        return "move" if event.key in MOVES else event.key

    async def _settle(self, deadline: float, pane: bool) -> None:
        """Until the messages around the focus have been handled, and the pane is there."""
        app, quiet = self._app, 0
        while quiet < QUIET and time.monotonic() < deadline:
            around = (app.focused or app.screen).ancestors_with_self
            busy = any(node.message_queue_size for node in around)
            if pane and not app.screen.is_modal and not app.desk.trouble:
                busy |= not (app.frame.settled and app.pane.ready)
            quiet = 0 if busy else quiet + 1
            await asyncio.sleep(0.001 * busy)

    async def _press(self, key: Key) -> None:
        app, focused = self._app, self._app.focused
        if app.screen.is_modal or (focused and focused.check_consume_key(key.key, key.character)):
            await self._deliver(key)
        elif (key.is_printable or key.key == "enter") and key.time - self._strayed < PAUSE:
            self._strayed = key.time
            if not self._told:
                self._told = True
                app.say(STRAY + " Press r to write." * (app.pane.place.view == "session"))
        elif key.key in app.active_bindings:
            await self._deliver(key)
        elif offer := app.offers.for_key(key):
            if _is_weighty(offer) and await self._begins_word(key):
                self._strayed, self._told = key.time, False
            else:
                app.take(offer)
        else:
            if key.is_printable:
                self._strayed, self._told = key.time, False
            await self._deliver(key)

    async def _begins_word(self, key: Key) -> bool:
        """As the `a` of "add a test" does, which must not allow a command for ever."""
        if not key.is_printable:
            return False
        if len(self.waiting) == 1:
            self._came.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._came.wait(), key.time + BEAT - time.monotonic())
        if len(self.waiting) == 1 or not isinstance(then := self.waiting[1], Key):
            return False
        # An answer, and on to the next. Only after a vowel could that be a word, such as "and".
        goes_on = then.key == NEXT_KEY and key.key not in "aeiou"
        return then.is_printable and then.time - key.time < BEAT and not goes_on


def _is_weighty(offer: Offer) -> bool:
    if isinstance(offer, Action):
        return not offer.asks
    return isinstance(offer, Command) and offer.weighty
