"""Anything that can be done or opened, by a few letters of its name."""

import heapq
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from roost.tui import text
from roost.tui.pane import Offer
from roost.ui.triage import Row

MOST = 60  # lines; to find another, type more
LABEL = 46  # cells

Choice = Offer | Row


class Palette(ModalScreen[Choice | None]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("down,ctrl+n", "list('cursor_down')"),
        Binding("up", "list('cursor_up')"),
        Binding("pagedown", "list('page_down')"),
        Binding("pageup", "list('page_up')"),
    ]

    def __init__(self, choices: list[Choice]) -> None:
        super().__init__()
        self._named = [(_name(choice).casefold(), choice) for choice in choices]
        self._found: list[Choice] = []
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog"):
            yield Input(placeholder="Type a command, or a session's name", compact=True)
            yield self._list

    def on_mount(self) -> None:
        self._find("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._find(event.value.casefold().strip())

    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _choose(self) -> None:
        if self._found and self.is_active:
            self.dismiss(self._found[self._list.highlighted or 0])

    async def action_list(self, action: str) -> None:
        await self._list.run_action(action)

    def _find(self, typed: str) -> None:
        """Each word must be in the name. One that begins with what was typed comes first."""
        words = typed.split()
        matches = (one for one in self._named if all(word in one[0] for word in words))
        best = heapq.nlargest(
            MOST, matches, lambda one: (one[0] == typed, one[0].startswith(typed))
        )
        self._found = [choice for _, choice in best]
        nothing = Option(text.muted("Nothing has that name."), disabled=True)
        self._list.set_options([Option(_drawn(one)) for one in self._found] or [nothing])
        self._list.highlighted = 0 if self._found else None


def _name(choice: Choice) -> str:
    return choice.name if isinstance(choice, Row) else choice.label


def _drawn(choice: Choice) -> Content:
    name = text.flat(_name(choice)).truncate(LABEL, ellipsis=True, pad=True)
    if isinstance(choice, Row):
        return name + " " + text.toned(f"{text.MARKS[choice.tone]} {choice.state}", choice.tone)
    return name + " " + text.inert(text.spelled(choice.key), text.KEY)
