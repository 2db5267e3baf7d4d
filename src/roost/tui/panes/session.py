"""A conversation, what it waits for, and the composer."""

import asyncio
from contextlib import aclosing
from functools import partial

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container

from roost.asides.api import Aside
from roost.tui import text
from roost.tui.composer import Composer
from roost.tui.forms import Asking
from roost.tui.heading import HeadingBar
from roost.tui.items import Items
from roost.tui.pane import Command, Pane
from roost.tui.transcript import Transcript
from roost.ui import composing, conversation
from roost.ui.actions import Action
from roost.ui.blocks import Block
from roost.ui.conversation import Conversation
from roost.ui.places import Link, Place
from roost.ui.triage import Tone

BESIDE = 100  # columns in which a side question stands beside the conversation
_asides: dict[str, list[Block]] = {}  # by session, until they are closed


class View(Pane):
    DEFAULT_CSS = """
    View #reading { height: 1fr; }
    View #talk { height: 1fr; }
    View #aside { display: none; height: 1fr; }
    View #aside { border-top: solid $line; border-title-color: $muted; }
    View #reading.-beside { layout: horizontal; }
    View .-beside #talk { width: 3fr; }
    View .-beside #aside { width: 2fr; margin-left: 1; }
    """
    FOCUS = "#talk"

    _now: Conversation | None = None

    def compose(self) -> ComposeResult:
        self._talk, self._aside = Transcript("talk"), Transcript("aside")
        self._aside.border_title = "Side question"
        self._visible, self._seeking = asyncio.Event(), True
        self.watch(self.app, "app_focus", self._heed_sight)
        yield HeadingBar()
        yield Container(self._talk, self._aside, id="reading")

    async def follow(self) -> None:
        async with aclosing(conversation.followed(self.desk, self.place, self._visible)) as states:
            async for now in states:
                await self._show(now)

    async def _show(self, now: Conversation) -> None:
        before, self._now = self._now, now
        if not before:
            await self.mount(Composer(self, now.composer))
        self.query_one(HeadingBar).show(now.heading)
        if self._seeking:
            self._seeking = False
            self._talk.seek(now.sought)
        self._talk.cwd, self._talk.marked = now.composer.cwd, "".join(now.marked[-1:])
        self._talk.show(_framed(now))
        self.query_one(Composer).show(now.composer)
        self._show_aside()
        if not before:  # last, since keys that were typed ahead go on at the first offer
            await self.mount(Items(self.desk, now.composer.session), after="#reading")

    @on(Composer.Attached)
    def _show_aside(self) -> None:
        """And what is offered, which has the way to close it."""
        if not (now := self._now):
            return
        blocks = _asides.get(now.composer.session, [])
        self._aside.display = bool(blocks)
        self._aside.show(blocks)
        aside = now.composer.aside
        offers = self.query_one(Composer).offers
        offers.append(Command(aside.label, partial(self._ask, aside), aside.key))
        if said := [block.text for block in blocks or now.blocks if block.kind == "prose"]:
            copy = partial(self.app.copy_to_clipboard, said[-1])
            offers.append(Command("Copy the last answer", copy, "C"))
        offers += [Command("Close the answer", self._close_aside, "X")] * bool(blocks)
        offers += (self._moving(link) for link in (now.earlier, now.later) if link)
        offers += [self._moving(now.latest)] * bool(self.place.query)
        self.offer(offers)

    def _moving(self, link: Link) -> Command:
        return Command(link.label, partial(self._move, link.place), link.key)

    def _move(self, place: Place) -> None:
        """The screen stays where it is, except on the way to the latest."""
        self.place, self._seeking = place, not place.query
        self._talk.let_go()
        self.run_worker(self._follow, group="follow", exclusive=True)  # type: ignore[arg-type]

    def on_transcript_ran_out(self, event: Transcript.RanOut) -> None:
        now = self._now if event.transcript is self._talk else None
        link = now and (now.earlier if event.at_top else now.later)
        if link and link.place != self.place:
            self._move(link.place)
        elif now:  # a long card is read on from the conversation's end
            for body in self.query("CardView > .body"):
                body.scroll_relative(y=(body.size.height - 1) * (-1 if event.at_top else 1))

    def on_composer_sent(self) -> None:
        if self._now and self._now.later:
            self._move(self._now.latest.place)
        self._talk.seek(())

    def on_paste(self, event: events.Paste) -> None:
        """Wherever in the pane it is dropped, it is for the composer."""
        if self._now and not self.app.typing:
            words = self.query_one(Composer).words
            words.focus().post_message(events.Paste(event.text))

    def on_resize(self) -> None:
        self.query_one("#reading").set_class(self.size.width >= BESIDE, "-beside")

    @on(Transcript.Moved)
    def _heed_sight(self) -> None:
        """A turn's end is not seen from another window, or from further up."""
        if self.app.app_focus and self._talk.at_end:
            self._visible.set()
        else:
            self._visible.clear()

    async def _ask(self, action: Action) -> None:
        """The app waits for the answer, which is there when one comes back to the session."""
        app = self.app
        if not self._now or not (entries := await app.push_screen_wait(Asking(action))):
            return
        aside = Aside(self._now.composer.session, str(entries["text"]))
        asked = _asides[aside.session] = composing.asking(aside.text)
        self._show_aside()
        answered = await composing.answered(self.desk, aside)
        if _asides.get(aside.session) is asked:
            _asides[aside.session] = answered
            if isinstance(app.pane, View):
                app.pane._aside.seek([answered[0].id])
                app.pane._show_aside()

    def _close_aside(self) -> None:
        if self._now:
            _asides.pop(self._now.composer.session, None)
            self._show_aside()


def _framed(now: Conversation) -> list[Block]:
    """With a line at either end for what lies beyond. Their ids say that they keep no place."""

    def line(id: str, words: str, tone: Tone = "quiet") -> list[Block]:
        return [Block(id=id, seq=0, kind="status", tone=tone, text=words)] * bool(words)

    above = "↑ Scroll on, or press <, for earlier messages" * bool(now.earlier)
    below = "↓ Scroll on, or press >, for later messages; G for the latest" * bool(now.later)
    blank = "" if now.blocks or now.doing or above else f"{conversation.EMPTY}. Press r to write."
    return [
        *line("-above", above or blank),
        *now.blocks,
        *line("-below", below),
        *line("-doing", now.doing and f"{text.MARKS['working']} {now.doing}", "working"),
    ]
