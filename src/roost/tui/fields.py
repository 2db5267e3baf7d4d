"""A widget for each kind of control. What is shown is inert, and what is entered stays exact."""

from abc import abstractmethod
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Input, OptionList, Select, Static, TextArea

from roost.core.style import safe
from roost.ui.actions import Control, Entry, Option


class Field(VerticalGroup):
    DEFAULT_CSS = """
    Field {
        Input, TextArea, SelectCurrent { background: $foreground 6%; padding: 0 1 !important; }
        Input:focus, TextArea:focus, Select:focus > SelectCurrent { background: $primary 20%; }
        TextArea { height: auto; min-height: 3; max-height: 10; }
        Choices, Choices:focus {
            max-height: initial; background: transparent; background-tint: transparent;
        }
        Choices:blur > .option-list--option-highlighted {
            background: transparent; color: $foreground; text-style: none;
        }
        Choices:focus > .option-list--option-highlighted {
            background: $primary 20%; color: $foreground; text-style: none;
        }
        .others { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        .hint { color: $text-muted; padding-left: 1; }
    }
    """

    class Submitted(Message):
        pass

    def __init__(self, asks: Control, *parts: Widget) -> None:
        super().__init__()
        self.asks = asks
        self._parts = parts

    @property
    @abstractmethod
    def entry(self) -> Entry: ...

    @property
    def initial(self) -> Entry:
        """Its entry while nobody has touched it."""
        return self.asks.default

    def compose(self) -> ComposeResult:
        yield from self._parts
        # An empty field shows its hint by itself.
        if self.asks.hint and (self.asks.default or not isinstance(self, Line | Lines)):
            yield Static(Content(safe(self.asks.hint)), classes="hint")

    def enter(self) -> None:
        self._parts[0].focus()


class Line(Field):
    """Up and down go through its suggestions."""

    def __init__(self, asks: Control, entry: str) -> None:
        self._exact = {safe(one): one for one in (*(one.value for one in asks.options), entry)}
        self._offered = [safe(one.value) for one in asks.options]
        self._input = Input(
            safe(entry),
            "" if asks.default else safe(asks.hint),
            password=asks.kind == "secret",
            suggester=SuggestFromList(self._offered) if self._offered else None,
            type="number" if asks.kind == "number" else "text",
            compact=True,
        )
        others = ", ".join(one.about or one.value for one in asks.options)
        hint = Static(Content(f"↑↓ {safe(others)}"), classes="hint others")
        super().__init__(asks, self._input, *[hint] * (len(asks.options) > 1))

    @property
    def entry(self) -> str:
        return self._exact.get(self._input.value, self._input.value)

    def on_key(self, event: events.Key) -> None:
        if self._offered and (step := {"down": 1, "up": -1}.get(event.key)):
            event.stop()
            now, offered = self._input.value, self._offered
            at = offered.index(now) + step if now in offered else min(step, 0)
            self._input.value = offered[at % len(offered)]
            self._input.action_end()


class Lines(Field):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", show=False, priority=True),
        Binding("ctrl+j,shift+enter,alt+enter", "break", "New line", key_display="^j"),
    ]

    def __init__(self, asks: Control, entry: str) -> None:
        self._exact = {safe(entry): entry}
        hint = Content("" if asks.default else safe(asks.hint))
        self._area = TextArea(
            safe(entry), compact=True, highlight_cursor_line=False, placeholder=hint
        )
        self._area.move_cursor(self._area.document.end)
        super().__init__(asks, self._area)

    @property
    def entry(self) -> str:
        return self._exact.get(self._area.text, self._area.text)

    def action_submit(self) -> None:
        self.post_message(self.Submitted())

    def action_break(self) -> None:
        self._area.replace("\n", *self._area.selection, maintain_selection_offset=False)


class Menu(Field):
    def __init__(self, asks: Control, entry: str) -> None:
        values = [one.value for one in asks.options]
        self._select = Select(
            [(_worded(one), one.value) for one in asks.options],
            value=entry if entry in values else values[0],
            allow_blank=False,
            compact=True,
        )
        self._value = entry if entry in values else values[0]
        super().__init__(asks, self._select)

    @property
    def entry(self) -> str:
        return self._value

    def on_select_changed(self, event: Select.Changed) -> None:
        self._value = str(event.value)


class Choices(OptionList):
    """Options that are shown whole, however long. Space or a digit picks one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "select", "Choose"),
        Binding("enter", "go_on", show=False),
        *(Binding(str(number), f"pick({number - 1})", show=False) for number in range(1, 10)),
    ]

    class Changed(Message):
        pass

    def __init__(self, options: tuple[Option, ...], chosen: list[str], many: bool) -> None:
        self._offered, self._many = options, many
        self.chosen = [one.value for one in options if one.value in chosen]
        super().__init__(*map(self._drawn, options), compact=True)

    def choose(self, values: list[str]) -> None:
        self.chosen = [one.value for one in self._offered if one.value in values]
        for at, option in enumerate(self._offered):
            self.replace_option_prompt_at_index(at, self._drawn(option))
        self.post_message(self.Changed())

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.action_pick(event.option_index)

    def action_pick(self, at: int) -> None:
        if at < len(self._offered):
            self.highlighted, value = at, self._offered[at].value
            kept = [one for one in self.chosen if self._many and one != value]
            self.choose(kept if value in self.chosen else [*kept, value])

    def action_go_on(self) -> None:
        if not self._many and self._offered[at := self.highlighted or 0].value not in self.chosen:
            self.action_pick(at)
        self.screen.focus_next()

    def action_cursor_down(self) -> None:
        if self.highlighted == self.option_count - 1:
            self.screen.focus_next()
        else:
            super().action_cursor_down()

    def action_cursor_up(self) -> None:
        if self.highlighted == 0:
            self.screen.focus_previous()
        else:
            super().action_cursor_up()

    def _drawn(self, option: Option) -> Table:
        marks = ("[ ]", "[✓]") if self._many else ("( )", "(•)")
        chosen = option.value in self.chosen
        row = Table.grid(padding=(0, 1))
        row.add_column(no_wrap=True)
        row.add_column(overflow="fold")
        row.add_row(Text(marks[chosen], "bold" if chosen else "dim"), _worded(option))
        return row


class Picked(Field):
    """With one to pick, words of your own take the place of an option."""

    def __init__(self, asks: Control, entry: Entry) -> None:
        given = entry if isinstance(entry, list) else [str(entry)]
        self._choices = Choices(asks.options, given, asks.kind == "many")
        own = ", ".join(one for one in given if one not in self._choices.chosen)
        self._other = Input(safe(own), "Something else", compact=True)
        super().__init__(asks, self._choices, *[self._other] * asks.other)

    @property
    def entry(self) -> Entry:
        own = self._other.value if self.asks.other else ""
        picked = [*self._choices.chosen, *filter(None, [own])]
        return picked if self.asks.kind == "many" else picked[-1] if picked else ""

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value and self.asks.kind == "one":
            self._choices.choose([])

    def on_choices_changed(self) -> None:
        if self._choices.chosen and self.asks.kind == "one":
            self._other.value = ""


class Toggle(Field):
    def __init__(self, asks: Control, entry: bool) -> None:
        self._choices = Choices((Option("on", asks.label),), ["on"] * entry, many=True)
        super().__init__(asks, self._choices)

    @property
    def entry(self) -> bool:
        return bool(self._choices.chosen)

    @property
    def initial(self) -> bool:
        return bool(self.asks.default)


def field_for(control: Control, entry: Entry) -> Field:
    match control.kind:
        case "switch":
            return Toggle(control, bool(entry))
        case "one" | "many":
            return Picked(control, entry)
        case "menu":
            return Menu(control, str(entry))
        case "text":
            return Lines(control, str(entry))
    return Line(control, str(entry))


def _worded(option: Option) -> Text:
    about = f"  {safe(option.about)}" if option.about else ""
    return Text.assemble(safe(option.label or option.value), (about, "dim"))
