"""Choosing a flow, and starting it."""

from textual.content import Content
from textual.widgets import OptionList, Static

from roost.tui import text
from roost.tui.forms import Form
from roost.tui.pane import Command
from roost.tui.starting import Starting
from roost.ui import starting
from roost.ui.starting import Listed


class View(Starting):
    FOCUS = ".flows, TextArea"
    DEFAULT_CSS = """
    View > .flows, View > .flows:focus {
        height: 1fr; max-height: 100%; margin-top: 1;
        background: transparent; background-tint: transparent;
        & > .option-list--option-highlighted {
            background: $selected; color: $foreground; text-style: none;
        }
    }
    """

    async def follow(self) -> None:
        if self.place.id:
            return await self.show(await starting.flow(self.desk, self.place))
        library = await starting.library(self.desk, self.place)
        self._flows, where = library.flows, Form([library.where])
        flows = OptionList(*map(_drawn, library.flows), classes="flows", compact=True)
        await self.mount(Static("Run a flow", classes="title"), where, flows)
        self.offer([Command("Choose", flows.action_select, "enter")])
        where.complain(library.trouble)
        if self.app.entered:
            self.enter()

    def on_form_submitted(self, event: Form.Submitted) -> None:
        self.app.go(self.place.having(**event.entries), replace=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.app.go(self._flows[event.option_index].link.place)


def _drawn(flow: Listed) -> Content:
    about = text.toned(flow.trouble, "failed") if flow.trouble else text.flat(flow.about)
    name = text.flat(flow.link.label, "bold")
    return Content.assemble(name, "  ", text.muted(flow.source), "\n", about)
