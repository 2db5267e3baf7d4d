"""Writing a message, under the queue of those that wait."""

import asyncio
import hashlib
import os
import shlex
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import ClassVar
from urllib.parse import unquote

from msgspec.structs import replace
from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.widgets import Static, TextArea
from textual.worker import Worker

from roost.core.errors import RoostError
from roost.core.style import safe
from roost.sessions.api import Send, Withdraw
from roost.tui import text
from roost.tui.forms import Asking
from roost.tui.keys import Chip
from roost.tui.pane import Command, Offer, Pane
from roost.ui import composing
from roost.ui.actions import Control

REPLY = "r"
PATIENCE = 2  # seconds that the next message, and the keys after it, wait for the last
IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
PATH = Control("path", "Path", required=True, hint="An image or a text file, of up to 5 MiB")


class Words(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "send(False)", "Send", priority=True),
        Binding("ctrl+s", "send(True)", "Steer"),
        Binding("ctrl+j,shift+enter,alt+enter", "break", "New line"),
        Binding("ctrl+o", "attach", "Attach"),
    ]

    def __init__(self, composer: "Composer", words: str) -> None:
        super().__init__(words, compact=True, highlight_cursor_line=False)
        self._composer = composer
        self.move_cursor(self.document.end)

    @on(events.Focus)
    @on(events.Key)
    def _catch_up(self) -> None:
        """At a key too, since few terminals tell when a person comes back from another window."""
        self._composer.catch_up()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return (action, parameters) != ("send", (True,)) or self._composer.model.steers

    async def action_send(self, steer: bool) -> None:
        if sending := self._composer.sending:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(sending.wait()), PATIENCE)
        self._composer.send(steer)

    def action_break(self) -> None:
        self.replace("\n", *self.selection, maintain_selection_offset=False)

    def action_attach(self) -> None:
        self.run_worker(self._composer.ask_for_file())

    def on_paste(self, event: events.Paste) -> None:
        """A dropped file comes as its path. Among words, any but an image's is meant as a word."""
        event.stop()
        self._catch_up()
        paths = _dropped(event.text)
        if paths and (not self.text or all(path.lower().endswith(IMAGES) for path in paths)):
            event.prevent_default()
            self._composer.attach(*paths)

    def get_line(self, line_index: int) -> Text:
        """A control character is sent as it is, and shown as one cell that steers nothing."""
        row = super().get_line(line_index)
        if safe(row.plain) != row.plain:
            row.plain = "".join(one if safe(one) == one else "�" for one in row.plain)
        return row


class Composer(VerticalGroup):
    """Its words, files and idempotency key are among the app's drafts, which outlast it."""

    DEFAULT_CSS = """
    Composer {
        dock: bottom;
        #queue { max-height: 4; padding: 0 2; overflow-y: auto; }
        .what { width: 1fr; text-wrap: nowrap; text-overflow: ellipsis; }
        #key { width: 1; }
        #box:focus-within #key { visibility: hidden; }
        #ways { width: auto; }
        Chip { margin-left: 2; }
        #box { border: round $line; padding: 0 1; }
        #box:focus-within { border: round $primary; }
        Words, Words:focus { width: 1fr; height: auto; max-height: 8; background: transparent; }
        Words:blur { max-height: 3; }
    }
    """

    class Sent(Message):
        pass

    class Attached(Message):
        """Its files have changed, and with them its offers."""

    def __init__(self, pane: Pane, model: composing.Composer) -> None:
        super().__init__()
        self.model, self._pane, self._drafts = model, pane, pane.app.drafts
        self._names = {part: f"{part}:{model.session}" for part in ("message", "files", "key")}
        self._kept = self._draft("message")
        self.words = Words(self, self._kept)
        self._queue, self._ways = VerticalGroup(id="queue"), HorizontalGroup(id="ways")
        self._listed: object = None

    def compose(self) -> ComposeResult:
        yield self._queue
        with HorizontalGroup(id="box"):
            yield Static(text.inert(REPLY, "bold $primary"), id="key")
            yield self.words
            yield self._ways

    def on_mount(self) -> None:
        self.show(self.model)

    def show(self, model: composing.Composer) -> None:
        self.model = model
        if self._listed == (now := (model, self._files)) or not self._ways.is_attached:
            return
        self._listed = now
        self.words.placeholder = text.flat(model.placeholder)
        rows = [
            self._row(
                text.toned(one.state, "working") + "  " + text.flat(one.preview, text.MUTED),
                self._withdrawal(one, "Withdraw"),
            )
            for one in model.queue
        ]
        rows += [self._row(text.muted(model.unlisted), None)] * bool(model.unlisted)
        if model.resume:
            resume = Command("Resume", partial(self._pane.app.take, model.resume), model.resume.key)
            rows.append(self._row(text.toned(model.halted, "needs"), resume))
        for path in self._files:
            name = text.flat(f"+ {os.path.basename(path)}", "$primary")
            rows.append(self._row(name, Command("Detach", partial(self._leave_out, [path]))))
        ways = [Chip(text.flat(model.send.label, "$primary"), partial(self.send, False))]
        ways += [Chip(text.flat("Steer", "$primary"), partial(self.send, True))] * model.steers
        for holder, children in ((self._queue, rows), (self._ways, ways)):
            holder.remove_children()
            holder.mount(*children)
        self._queue.scroll_end(animate=False)
        self.refresh_bindings()

    @property
    def offers(self) -> list[Offer]:
        queue = self.model.queue[::-1]
        found = [
            Command("Reply", self.take_focus, REPLY),
            Command("Attach a file", self.ask_for_file),
        ]
        newest = filter(None, (self._withdrawal(one, "Withdraw", "u") for one in queue))
        each = (self._withdrawal(one, f"Withdraw “{one.preview[:50]}”") for one in queue)
        if files := self._files:
            found.append(Command("Detach the files", partial(self._leave_out, files)))
        return [*found, *islice(newest, 1), *filter(None, each)]

    def take_focus(self) -> None:
        self.screen.set_focus(self.words)  # at once, since the next key is meant for it

    def catch_up(self) -> None:
        """With what has been written, or sent, in another window."""
        self._drafts.reload()
        if self._draft("message") != self._kept:
            self._change(self._draft("message"))
        self.show(self.model)

    @property
    def sending(self) -> Worker[None] | None:
        going = (one for one in self.app.workers if not one.is_finished)
        return next((one for one in going if one.name == self._names["key"]), None)

    def send(self, steer: bool) -> None:
        """One message at a time, and by the app, so that leaving the pane does not cut it off."""
        if self.words.text.strip() and not self.sending:
            self._keep_words()
            request = Send(self.model.session, self.words.text, steer, files=self._files)
            self.app.run_worker(self._send(request), self._names["key"])

    async def _send(self, request: Send) -> None:
        """The same words have the same key until the daemon has answered, even in a later TUI."""
        app, name = self._pane.app, self._names["key"]
        key = self._draft("key") + hashlib.sha256(repr(request).encode()).hexdigest()[:16]
        try:
            await app.desk.call(request, key)
        except RoostError as error:
            app.say(f"{error.message}\n{error.recover}".strip(), failed=True)
            return
        for one in self._showing():
            one._keep_words()
            one.post_message(self.Sent())
        self._drafts[name] = ""
        self._change(self._draft("message").removeprefix(request.text))
        self._leave_out(request.files)

    async def _withdraw(self, waiting: composing.Waiting) -> None:
        taken = await self._pane.desk.call(Withdraw(self.model.session, waiting.id))
        if waiting.own:
            self._change("\n\n".join(filter(None, [self._draft("message"), taken.text])))
            self.attach(*taken.files)

    def _withdrawal(self, one: composing.Waiting, label: str, key: str = "") -> Command | None:
        withdraw = partial(self._withdraw, one)
        return Command(label, withdraw, key, weighty=True) if one.withdraw else None

    async def ask_for_file(self) -> None:
        action = replace(self.model.send, label="Attach", controls=(PATH,))
        if entries := await self._pane.app.push_screen_wait(Asking(action)):
            given = str(entries["path"])
            path = os.path.join(self.model.cwd, os.path.expanduser(given))
            if paths := [path] if os.path.isfile(path) else _dropped(given):
                self.attach(*paths)
            else:
                self._pane.app.say(f"There is no file {path}", failed=True)

    def attach(self, *paths: str) -> None:
        self._keep_files(list(dict.fromkeys([*self._files, *paths])))

    def _leave_out(self, paths: list[str]) -> None:
        self._keep_files([path for path in self._files if path not in paths])

    @property
    def _files(self) -> list[str]:
        return list(filter(None, self._draft("files").split("\0")))

    def _draft(self, part: str) -> str:
        return self._drafts.get(self._names[part], "")

    def _row(self, words: Content, command: Command | None) -> HorizontalGroup:
        row: list[Static] = [Static(words, classes="what")]
        if command:
            label = text.keyed(command.key, command.label)
            row.append(Chip(label, partial(self._pane.app.take, command)))
        return HorizontalGroup(*row)

    def _keep_files(self, paths: list[str]) -> None:
        self._drafts[self._names["files"]] = "\0".join(paths)
        for one in self._showing():
            one.show(one.model)
            one.post_message(self.Attached())

    def on_text_area_changed(self) -> None:
        self._keep_words()

    def _keep_words(self) -> None:
        """The key is saved with them, and so before they can be sent."""
        self._drafts[self._names["message"]] = self._kept = self.words.text
        if self.words.text and not self._draft("key"):
            self._drafts[self._names["key"]] = os.urandom(8).hex()

    def _change(self, words: str) -> None:
        self._drafts[self._names["message"]] = words
        for one in self._showing():
            one._kept = words
            one.words.load_text(words)
            one.words.move_cursor(one.words.document.end)

    def _showing(self) -> list["Composer"]:
        """Itself, or the one that took its place while the daemon was being asked."""
        found = self._pane.app.pane.query(Composer)
        return [one for one in found if one.model.session == self.model.session]


def _dropped(pasted: str) -> list[str]:
    """The files that it names, as a terminal quotes them, if it is nothing else."""
    with suppress(ValueError):
        words = shlex.split(pasted) if len(pasted) < 10_000 else []
        paths = [unquote(word[7:]) if word.startswith("file://") else word for word in words]
        if all(os.path.isabs(path) and os.path.isfile(path) for path in paths):
            return paths
    return []
