"""Reviewing the changes of a session or a run."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace
from textual import on
from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.widgets import Select, Static

from roost.core.style import count
from roost.tui import text
from roost.tui.heading import HeadingBar
from roost.tui.pane import Command, Offer, Pane
from roost.tui.patch import Patch, title
from roost.ui import comments, review
from roost.ui.desk import Desk
from roost.ui.places import Place
from roost.ui.review import Review


class View(Pane):
    FOCUS = "Patch"
    DEFAULT_CSS = """
    View {
        #turns { width: 1fr; }
        #turns SelectCurrent Static { text-wrap: nowrap; text-overflow: ellipsis; }
        #turns SelectOverlay { text-wrap: nowrap; text-overflow: ellipsis; }
        #size { width: auto; margin: 0 2; }
        #notes { color: $tone-needs; max-height: 4; }
        #current { height: 1; }
        #nothing { display: none; }
    }
    """

    def __init__(self, desk: Desk, place: Place) -> None:
        super().__init__(desk, place)
        self._review: Review | None = None
        self._wanted: set[str] = set()
        self._patch = Patch()
        self._turns = Select([("All changes", place.url)], allow_blank=False, compact=True)
        self._turns.id = "turns"

    def compose(self) -> ComposeResult:
        yield HeadingBar()
        yield HorizontalGroup(self._turns, Static(id="size"))
        yield Static(id="notes")
        yield Static(id="current")
        yield self._patch
        yield Static(id="nothing", classes="empty")

    async def follow(self) -> None:
        async for shown in review.followed(self.desk, self.place, self._wanted):
            earlier, self._review = self._review, shown
            self.query_one(HeadingBar).show(shown.heading)
            if not earlier or earlier.turns != shown.turns:
                links = shown.turns + [shown.shown] * (shown.shown not in shown.turns)
                with self.prevent(Select.Changed):
                    self._turns.set_options((text.flat(one.label), one.place.url) for one in links)
                    self._turns.value = shown.shown.place.url
            files = text.muted(f"{count(shown.size.files, 'file')}  ")
            self._write("#size", files + text.size(shown.size) if shown.files else Content())
            self._write("#notes", text.inert("\n".join(shown.notes)))
            self._write("#nothing", text.inert(shown.empty and f"No changes\n{shown.empty}"))
            self._patch.styles.height = "1fr" if shown.files or shown.astray else 0
            if not earlier or (earlier.files, earlier.astray) != (shown.files, shown.astray):
                self._patch.show(shown)
            self._moved()

    def _write(self, selector: str, words: Content) -> None:
        widget = self.query_one(selector, Static)
        widget.update(words)
        widget.display = bool(words)

    @on(Select.Changed)
    def _turn_chosen(self) -> None:
        if self._review and self._turns.value != self._review.shown.place.url:
            self.app.go(Place.at(str(self._turns.value)), replace=True)

    @on(Patch.Moved)
    def _moved(self) -> None:
        if not self._review:
            return
        patch, current = self._patch, Content()
        if (above := patch.file_above) is not None:
            current = title(patch.files[above], self.size.width - 1).stylize("bold on $panel")
        self.query_one("#current", Static).update(current, layout=False)
        self.offer(self._offers(self._review))

    @on(Patch.Chosen)
    def _chosen(self) -> None:
        if chosen := next((one for one in self.offers if one.key == "enter"), None):
            self.app.take(chosen)

    def _offers(self, shown: Review) -> Iterator[Offer]:
        patch, entry = self._patch, self._patch.entry
        if entry.comment:
            editing = comments.editing(shown.id, entry.comment)
            yield Command("Edit", partial(self.app.take, editing), "enter")
            yield replace(comments.deleting(shown.id, entry.comment), key="delete")
        elif (spot := patch.spot) and shown.takes_comments:
            yield replace(comments.adding(shown.id, spot), key="enter")
        elif entry.file >= 0 and (entry.kind == "listed" or patch.files[entry.file].left_out):
            yield Command("Open", partial(self._open, entry.file), "enter")
        yield from shown.actions
        if len(shown.files) > 1:
            yield Command("Next file", partial(patch.turn_file, 1), "]")
            yield Command("Previous file", partial(patch.turn_file, -1), "[")
        if len(shown.turns) > 1:
            yield Command("Choose a turn", self._choose_turn, "T")

    def _choose_turn(self) -> None:
        self._turns.focus()
        self._turns.action_show_overlay()

    def _open(self, index: int) -> None:
        self._patch.open(index)
        if (file := self._patch.files[index]).left_out:
            self._wanted.add(file.change.path)
            self.run_worker(self._follow, group="follow", exclusive=True)  # type: ignore[arg-type]
