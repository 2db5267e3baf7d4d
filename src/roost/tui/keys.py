"""Keys on the screen."""

from collections.abc import Callable

from textual.content import Content
from textual.widgets import Static


class Chip(Static):
    """A few words that can be clicked."""

    ALLOW_SELECT = False

    def __init__(self, label: Content, run: Callable[[], object]) -> None:
        super().__init__(label)
        self._run = run

    def on_click(self) -> None:
        self._run()
