"""Beside the list."""

from roost.tui.pane import Pane


class View(Pane):
    pass
