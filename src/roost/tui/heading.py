"""The top of every view of a session, or of a run."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Static

from roost.tui import text
from roost.tui.keys import Chip
from roost.tui.pane import Pane
from roost.ui.sessions import Heading

CURRENT = "bold underline $primary"


class HeadingBar(VerticalGroup):
    """`show` also offers the heading's actions and tabs."""

    def __init__(self) -> None:
        super().__init__()
        self._tabs: list[Content] = []
        self._shown: Heading | None = None

    def compose(self) -> ComposeResult:
        with HorizontalGroup():
            yield Static(classes="name")
            yield HorizontalGroup(classes="tabs")
        yield Static(classes="facts")

    def show(self, heading: Heading) -> None:
        if heading == self._shown:
            return
        self._shown = heading
        pane, row = self.query_ancestor(Pane), heading.row
        state = text.toned(f"{text.MARKS[row.tone]} {row.state}", row.tone)
        name = text.flat(row.name, "bold").truncate(40, ellipsis=True)
        self.query_one(".name", Static).update(Content.assemble(name, "  ", state))
        facts = [text.flat(fact, text.MUTED) for fact in heading.facts]
        facts += [text.size(row.size)] if row.size else []
        warnings = [text.toned(f"! {warning}", "needs") for warning in row.warnings]
        lines = Content("\n").join([text.DOT.join(facts), *warnings])
        self.query_one(".facts", Static).update(lines)

        away = [tab for tab in heading.tabs if tab.place.tab != pane.place.tab]
        labels = [
            text.keyed(tab.key, tab.label) if tab in away else text.flat(tab.label, CURRENT)
            for tab in heading.tabs
        ] * bool(away)
        if labels != self._tabs:
            self._tabs, tabs = labels, self.query_one(".tabs")
            tabs.remove_children()
            goings = (partial(pane.app.take, tab) for tab in heading.tabs)
            tabs.mount_all(list(map(Chip, labels, goings)))
        pane.offer(heading.actions, "now")
        pane.offer([*away, *heading.more], "session")
