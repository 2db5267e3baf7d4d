"""Controls as widgets: a form, and the dialog that asks before an action."""

from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import msgspec
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen
from textual.widgets import Button, Collapsible, Input, Select, Static, TextArea

from roost.core.style import cells, safe
from roost.tui.fields import Choices, Field, field_for
from roost.ui.actions import Action, Control, Entry

if TYPE_CHECKING:
    from roost.tui.app import RoostApp

Entries = dict[str, Entry]
BESIDE = 14  # cells; if any label is longer, they all go above their fields


class Form(VerticalGroup):
    """Posts `Changed` at each edit, and `Submitted` only once all that is required is there."""

    DEFAULT_CSS = """
    Form {
        .caption { color: $text-muted; }
        .row:focus-within > .caption { color: $text-primary; text-style: bold; }
        .row.above { layout: vertical; margin-bottom: 1; }
        .row.tall { margin-bottom: 1; }
        .row:last-of-type { margin-bottom: 0; }
        .problem { color: $text-error; display: none; margin-top: 1; }
        Collapsible { border: none; padding: 0; background: transparent; }
        Collapsible:focus-within { background-tint: transparent; }
        CollapsibleTitle { padding: 0; color: $text-muted; }
        Collapsible > Contents { padding: 0; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "submit", show=False),
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    class Changed(Message):
        pass

    @dataclass
    class Submitted(Message):
        entries: Entries

    def __init__(
        self, controls: Sequence[Control], entries: Mapping[str, Entry] | None = None
    ) -> None:
        super().__init__()
        given = entries or {}
        self._fields = [field_for(one, given.get(one.name, one.default)) for one in controls]
        self._widest = max((cells(_caption(one)) for one in controls), default=0)
        self._problem = Static(classes="problem")
        self._needed: Field | None = None

    def compose(self) -> ComposeResult:
        yield from (self._row(field) for field in self._fields if not field.asks.rare)
        if rare := [field for field in self._fields if field.asks.rare]:
            used = any(field.entry and field.entry != field.asks.default for field in rare)
            yield Collapsible(*map(self._row, rare), title="More", collapsed=not used)
        yield self._problem

    def entries(self) -> Entries:
        return {field.asks.name: field.entry for field in self._fields}

    def draft(self) -> Entries:
        """What may be kept: what was changed, and is no secret."""
        return {
            field.asks.name: field.entry
            for field in self._fields
            if field.asks.kind != "secret" and field.entry != field.initial
        }

    def complain(self, problem: str) -> None:
        self._problem.update(Content(safe(problem)))
        self._problem.display = bool(problem)
        self._problem.call_after_refresh(self._problem.scroll_visible, animate=False)

    def enter(self) -> None:
        if self._fields:
            self._fields[0].enter()

    @on(Input.Submitted)
    @on(Field.Submitted)
    def action_submit(self, event: Message | None = None) -> None:
        if event:
            event.stop()
        self._needed = next(filter(_lacks, self._fields), None)
        self.complain(f"Still needed: {self._needed.asks.label}" if self._needed else "")
        if self._needed:
            self._needed.enter()
        else:
            self.post_message(self.Submitted(self.entries()))

    @on(Input.Changed)
    @on(TextArea.Changed)
    @on(Select.Changed)
    @on(Choices.Changed)
    def _edited(self, event: Message) -> None:
        event.stop()
        if self._needed and not _lacks(self._needed):
            self._needed = None
            self.complain("")
        self.post_message(self.Changed())

    def _row(self, field: Field) -> HorizontalGroup:
        words = _caption(field.asks)
        caption = Static(Content(words), classes="caption")
        row = HorizontalGroup(caption, field, classes="row")
        if self._widest > BESIDE:
            row.add_class("above")
            caption.display = bool(words)
        else:
            caption.styles.width = self._widest and self._widest + 2
            row.set_class(field.asks.kind == "text", "tall")
        return row


class KeptForm(Form):
    """It completes an action, and is a draft until that has been done."""

    app: "RoostApp"

    def __init__(self, action: Action, drafts: MutableMapping[str, str], key: str) -> None:
        super().__init__(action.controls, msgspec.json.decode(drafts.get(key, "{}"), type=Entries))
        self._action, self._drafts, self._key = action, drafts, key
        self._sent = False

    def on_form_changed(self) -> None:
        draft = self.draft()
        self._drafts[self._key] = msgspec.json.encode(draft).decode() if draft else ""

    def on_form_submitted(self, event: Form.Submitted) -> None:
        event.stop()
        if not self._sent:
            self._sent = True
            self.app.run_worker(self._send(self.app, event.entries))  # it outlives the pane

    async def _send(self, app: "RoostApp", entries: Entries) -> None:
        self._sent = await app.act(self._action, entries) is not None
        if self._sent:
            self._drafts[self._key] = ""


def _lacks(field: Field) -> bool:
    return field.asks.required and field.entry in ("", [])


def _caption(control: Control) -> str:
    """A switch has its label beside it."""
    if control.kind == "switch" or not control.label:
        return ""
    return safe(control.label) + " *" * control.required


class Asking(ModalScreen[Entries | None]):
    """Dismisses with what was entered, or with None. `error` says why `entries` were refused."""

    DEFAULT_CSS = """
    Asking {
        align: center middle;
        #dialog {
            width: 72; max-width: 100%; height: auto; max-height: 100%;
            padding: 0 2; border: round $primary; background: $surface;
        }
        #dialog.danger { border: round $error; }
        #title { text-style: bold; }
        #warning, Form, #buttons { margin-top: 1; }
        #buttons { align-horizontal: right; }
        Button { margin-left: 2; padding: 0 1; min-width: 0; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", "Cancel"),
        Binding("y", "agree", show=False),
        Binding("n", "refuse", show=False),
        Binding("left", "app.focus_previous", show=False),
        Binding("right", "app.focus_next", show=False),
    ]

    def __init__(
        self, action: Action, entries: Mapping[str, Entry] | None = None, error: str = ""
    ) -> None:
        super().__init__()
        self._action = action
        self._form = Form(action.controls, entries)
        self._error = error

    def compose(self) -> ComposeResult:
        action = self._action
        label = Content(safe(action.label))
        with VerticalScroll(id="dialog", classes=action.tone, can_focus=False):
            yield Static(label, id="title")
            if action.warning:
                yield Static(Content(safe(action.warning)), id="warning")
            yield self._form
            with HorizontalGroup(id="buttons"):
                yield button("Cancel", "esc", id="cancel")
                tone = "danger" if action.tone == "danger" else "primary"
                yield button(action.label, "y" if action.warning else "enter", tone, id="agree")

    def on_mount(self) -> None:
        self._form.complain(self._error)
        self._form.display = bool(self._action.controls or self._error)
        if self._action.controls:
            self._form.enter()
        else:
            self.query_one("#cancel" if self._action.tone == "danger" else "#agree").focus()

    def on_form_submitted(self, event: Form.Submitted) -> None:
        event.stop()
        self._close(event.entries)

    @on(Button.Pressed, "#cancel")
    def action_cancel(self) -> None:
        self._close(None)

    @on(Button.Pressed, "#agree")
    def action_agree(self) -> None:
        self._form.action_submit()

    def action_refuse(self) -> None:
        self._close(None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("agree", "refuse") or bool(self._action.warning)

    def _close(self, entries: Entries | None) -> None:
        if self.is_active:  # a second press can be on its way already
            self.dismiss(entries)


def button(label: str, key: str = "", tone: str = "plain", id: str | None = None) -> Button:
    """On one line, with its key in front."""
    words = Content.assemble((f"{key} " if key else "", "bold"), (safe(label), "not bold"))
    found = Button(words, id=id, compact=True)
    found.variant = {"primary": "primary", "danger": "error"}.get(tone, "default")
    return found
