"""What happened while you were away."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from roost.tui import text
from roost.tui.lookback import Row, Sections, Summary, fitted
from roost.tui.pane import Pane
from roost.ui import digest

NAME_CELLS = 24


class View(Pane):
    def compose(self) -> ComposeResult:
        yield Summary()
        yield Sections(self.app.go)
        yield Static(classes="muted")

    async def follow(self) -> None:
        shown = None
        async for story in digest.followed(self.desk, self.place):
            if story == shown:
                continue
            shown = story
            await self.query_one(Summary).show("Digest", story.periods, story.figures)
            self.query_one(Sections).show(
                [(title, list(map(_row, entries))) for title, entries in story.sections.items()]
                or [("", [(text.muted(digest.NOTHING), None)])]
            )
            self.query_one(".muted", Static).update(story.note)


def _row(entry: digest.Entry) -> Row:
    head = text.DOT.join([text.toned(entry.state, entry.tone), text.muted(entry.when)])
    mark = text.toned(text.MARKS[entry.tone], entry.tone)
    name = fitted(text.flat(entry.name), NAME_CELLS)
    said = text.flat(entry.text, text.MUTED)
    return Content.assemble(mark, " ", name, "  ", head, "\n  ", said), entry.place
