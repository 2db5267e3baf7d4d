"""Keeping a key that was meant for what was there earlier from answering what has just come."""

import math
import time
from typing import TYPE_CHECKING, cast

from textual.events import Key
from textual.message import Message
from textual.widget import Widget

from roost.tui.pane import Command
from roost.ui.actions import Action
from roost.ui.items import SETTLING

if TYPE_CHECKING:
    from roost.tui.app import RoostApp


class Guard:
    """Its owner subscribes `heard` to the app's messages, and calls `stir` when something comes."""

    def __init__(self, owner: Widget) -> None:
        self._owner = owner
        self._stirred = math.inf  # until something has come, however long that takes

    @property
    def settled(self) -> bool:
        return time.monotonic() - self._stirred > SETTLING

    def stir(self) -> None:
        self._stirred = time.monotonic()

    def heard(self, message: Message) -> None:
        """Typing that began before it came goes on being for something else."""
        if isinstance(message, Key) and message.is_printable and not self.settled:
            self.stir()

    def over(self, action: Action) -> Command:
        def take() -> None:
            if self.settled and self._owner.is_attached:
                cast("RoostApp", self._owner.app).take(action)
            self.stir()  # so that a key that is held down answers nothing more

        return Command(action.label, take, action.key, weighty=not action.asks)
