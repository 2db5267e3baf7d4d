"""The pane of a form that starts something."""

from textual.containers import HorizontalGroup, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Static

from roost.tui import text
from roost.tui.forms import KeptForm, button
from roost.tui.pane import Command, Pane
from roost.ui.starting import Start


class Starting(Pane):
    FOCUS = "TextArea"
    DEFAULT_CSS = """
    Starting {
        VerticalScroll { max-width: 100; }
        .about, Form, .go { margin-top: 1; }
        .go Button { padding: 0 1; min-width: 0; }
    }
    """

    async def show(self, start: Start) -> None:
        form = KeptForm(start.action, self.app.drafts, f"start:{self.place.view}:{self.place.id}")
        words = [text.muted(start.about), text.inert(start.warning, "$tone-needs")]
        await self.mount(
            VerticalScroll(
                Static(text.flat(start.title), classes="title"),
                *(Static(one, classes="about") for one in words if one != Content()),
                form,
                HorizontalGroup(button(start.action.label, "enter", "primary"), classes="go"),
                can_focus=False,
            )
        )
        self.offer([Command(start.action.label, form.action_submit, "ctrl+s")])
        if self.app.entered:
            self.enter()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.query_one(KeptForm).action_submit()
