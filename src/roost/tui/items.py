"""Cards, one at a time, so that a key can mean only the one that is on the screen."""

from functools import partial

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup, VerticalScroll
from textual.content import Content
from textual.visual import VisualType
from textual.widget import Widget
from textual.widgets import Static

from roost.core.style import count
from roost.tui import diffs, text
from roost.tui.forms import KeptForm
from roost.tui.guard import Guard
from roost.tui.keys import Chip
from roost.tui.markdown import document
from roost.tui.pane import Command, Offer, Pane
from roost.ui import items
from roost.ui.answers import Pick
from roost.ui.desk import Desk
from roost.ui.items import Card
from roost.ui.places import Link


class Items(VerticalGroup):
    """What a session or run waits for. It follows that by itself, and takes no room without."""

    DEFAULT_CSS = "Items { max-height: 70%; }"

    def __init__(self, desk: Desk, id: str) -> None:
        super().__init__()
        self._desk, self._of = desk, id
        self._cards: list[Card] = []
        self._current = ""

    def on_mount(self) -> None:
        self.run_worker(self._follow)  # type: ignore[arg-type]

    async def _follow(self) -> None:
        async for cards in items.waiting(self._desk, self._of):
            for gone in {one.id for one in self._cards} - {one.id for one in cards}:
                self.query_ancestor(Pane).app.drafts[f"item:{gone}"] = ""
            self._cards = cards
            self.call_later(self._show)

    async def _show(self, step: int = 0) -> None:
        ids = [card.id for card in self._cards]
        at = (ids.index(self._current) + step) % len(ids) if self._current in ids else 0
        if not ids:
            self.query_ancestor(Pane).offer([], "urgent")
            await self.remove_children()
            return
        card, self._current = self._cards[at], ids[at]
        more: list[Offer] = [Link("Full screen", card.place, "w")] if card.place else []
        if len(ids) > 1:
            another = partial(self.call_later, self._show, 1)
            more.append(Command(f"Next ({at + 1} of {len(ids)})", another, "i"))
        await show(self, card, more, named=card.asker.place.id != self._of)


async def show(holder: Widget, card: Card, more: list[Offer], named: bool) -> None:
    """The same card stays, with its focus and what is being typed into it."""
    for view in holder.query(CardView):
        if view.card == replace(card, notes=view.card.notes):
            return await view.revise(card, more)
    await holder.remove_children()
    await holder.mount(CardView(holder.query_ancestor(Pane), card, more, named))


class CardView(VerticalGroup):
    """`more` are further offers, which answer nothing. With `named`, it says who asks."""

    DEFAULT_CSS = """
    CardView {
        max-height: 100%; padding: 0 1; background: $surface; border-left: outer $tone-needs;
        &.failed { border-left: outer $tone-failed; }
        &.quiet { border-left: outer $line; }
        .head { dock: top; }
        .head .name { width: 1fr; max-height: 2; text-overflow: ellipsis; }
        .asides { width: auto; }
        .asides Chip { margin-left: 2; }
        .body { height: auto; max-height: 100%; }
        .text, Form, .picks, .notes { margin-top: 1; }
        .picks Chip { width: 1fr; height: auto; }
        .foot { dock: bottom; }
        .below { height: 1; color: $tone-needs; text-align: right; }
        .keys Chip { margin-right: 1; padding: 0 1; background: $panel; }
        .keys Chip:hover { background: $selected; }
    }
    """

    def __init__(self, pane: Pane, card: Card, more: list[Offer], named: bool) -> None:
        super().__init__(classes=card.tone)
        self.card, self._pane, self._more, self._named = card, pane, more, named
        self.guard = Guard(self)
        self._form = card.form and KeptForm(card.form, pane.app.drafts, f"item:{card.id}")
        self._body = VerticalScroll(classes="body")
        self._notes = Static(classes="notes")
        self._warnings = Static()
        self._below = Static(classes="below")

    def compose(self) -> ComposeResult:
        card = self.card
        who = [text.flat(card.asker.label, "bold"), text.DOT] * self._named
        title = Content.assemble(*who, text.flat(card.title, f"bold $tone-{card.tone}"))
        with HorizontalGroup(classes="head"):
            yield Static(title, classes="name")
            yield HorizontalGroup(*map(self._aside, self._more), classes="asides")
        with self._body:
            if card.text:
                yield Static(_drawn(card), classes="text")
            yield self._notes
            if card.picks:
                yield VerticalGroup(*map(self._pick, card.picks), classes="picks")
            if self._form:
                yield self._form
        with VerticalGroup(classes="foot"):
            yield self._below
            yield self._warnings
            answers = self._answers()
            if self._form:  # its key is the form's own, and counts only in there
                answers.insert(1, Command("Send", self._form.action_submit, "ctrl+s"))
            yield HorizontalGroup(*map(self._chip, answers), classes="keys")

    def on_mount(self) -> None:
        self.call_after_refresh(self.guard.stir)  # it cannot be read before it has been drawn
        self.app.message_signal.subscribe(self, self.guard.heard, immediate=True)
        for changing in ("scroll_y", "virtual_size"):
            self.watch(self._body, changing, self.on_resize)
        self._update()

    def on_resize(self) -> None:
        def say_what_is_below() -> None:
            rest = round(self._body.max_scroll_y - self._body.scroll_y)
            self._below.update(f"↓ {count(rest, 'more line')}" if rest > 0 else "")

        self.call_after_refresh(say_what_is_below)

    async def revise(self, card: Card, more: list[Offer]) -> None:
        """For a card that differs only in its notes."""
        self.card, self._more = card, more
        asides = self.query_one(".asides")
        await asides.remove_children()
        await asides.mount_all(map(self._aside, more))
        self._update()

    def _answers(self) -> list[Offer]:
        filling = [Command("Fill in", self._form.enter, "y")] if self._form else []
        return [*filling, *map(self.guard.over, self.card.actions), *self.card.links]

    def _update(self) -> None:
        """Warnings stay in sight, however long the text is."""
        for place, quiet in ((self._notes, True), (self._warnings, False)):
            notes = [
                text.inert(one.text, text.MUTED if quiet else f"$tone-{one.tone}")
                for one in self.card.notes
                if (one.tone == "quiet") == quiet
            ]
            place.update(Content("\n").join(notes))
            place.display = bool(notes)
        picks = [self.guard.over(one.action) for one in self.card.picks]
        copy = partial(self.app.copy_to_clipboard, self.card.text)
        copying = [Command("Copy what it asks", copy)] * bool(self.card.text)
        self._pane.offer([*self._answers(), *picks, *self._more, *copying], "urgent")

    def _pick(self, pick: Pick) -> Chip:
        key, about = (pick.action.key, "bold $primary"), text.muted(pick.about)
        label = Content.assemble(key, " ", text.inert(pick.action.label), "  ", about)
        return Chip(label, self.guard.over(pick.action).run)

    def _aside(self, offer: Offer) -> Chip:
        return Chip(text.keyed(offer.key, offer.label), lambda: self._pane.app.take(offer))

    def _chip(self, offer: Offer) -> Chip:
        key = f"{offer.key.replace('ctrl+', '^')} ".lstrip()
        label = Content.assemble((key, "bold $primary"), text.flat(offer.label))
        return Chip(label, lambda: self._pane.app.take(offer))


def _drawn(card: Card) -> VisualType:
    match card.format:
        case "command":
            return Content.assemble(text.muted("$ "), text.inert(card.text, "bold"))
        case "diff":
            return diffs.drawn(card.text, card.cwd)
        case "markdown":
            return document(card.text)
    return text.inert(card.text)
