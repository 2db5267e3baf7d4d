"""Beside the list: how things stand, and where to go from here."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widgets import Static

from roost.core import clock
from roost.core.style import age
from roost.tui import text
from roost.tui.keys import Chip
from roost.tui.pane import Pane
from roost.ui import triage
from roost.ui.places import DESTINATIONS, NEXT_KEY
from roost.ui.triage import Group, Row

WELCOME = """\
Roost runs coding agents in sessions that outlive your terminal. Whatever they need from you will \
be listed here."""


class View(Pane):
    DEFAULT_CSS = """
    View { align: center middle; }
    #home { width: 52; max-width: 100%; }
    #summary { margin-bottom: 1; padding-bottom: 1; border-bottom: solid $line; }
    """

    def compose(self) -> ComposeResult:
        with VerticalGroup(id="home"):
            yield Static(id="summary")
            for link in DESTINATIONS:
                label = text.inert(f"{link.key}  ", text.KEY) + text.muted(link.label)
                yield Chip(label, partial(self.app.take, link))

    async def follow(self) -> None:
        self.offer([])
        ticking = self.set_interval(1, self._draw, pause=True)
        async for _ in self.desk.changes():
            ticking.resume()
            self.call_later(self._draw)  # by when the list has its groups

    def _draw(self) -> None:
        summary = self.query_one("#summary", Static)
        if (words := Content("\n").join(_summary(self.app.frame.roster.groups))) != summary.content:
            summary.update(words)


def _summary(groups: dict[Group, list[Row]]) -> list[Content]:
    if not groups:
        start = Content.assemble("Press ", ("c", text.KEY), " to start one.")
        empty = Content()
        return [text.inert("No sessions yet", "bold"), empty, text.muted(WELCOME), empty, start]
    waiting, done = len(groups.get("needs", [])), groups.get("done", [])
    if waiting:
        lead = text.inert(f"{waiting:,} need{'s' * (waiting == 1)} you.", "bold $tone-needs")
    else:
        lead = text.inert(triage.CALM, "bold")
    numbers = {
        "working": len(groups.get("working", [])),
        "done": len(done),
        "unseen": sum(row.unseen for row in done),
    }
    rest = text.DOT.join(text.muted(f"{n:,} {word}") for word, n in numbers.items() if n)
    lines = [lead, rest or text.muted("Nothing is running.")]
    if row := triage.next_needing(groups, ""):
        name = text.flat(row.name).truncate(20, ellipsis=True)
        since = age(clock.now() - row.since)
        why = f" has waited {since}" if waiting else f" finished {since} ago"
        lines += [Content(), text.inert(f"{NEXT_KEY}  ", text.KEY) + name + text.muted(why)]
    return lines
