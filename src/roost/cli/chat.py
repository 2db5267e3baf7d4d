"""`roost attach`: a line chat with a structured session."""

import re
import sys
from contextlib import suppress
from typing import Any

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.patch_stdout import patch_stdout

from roost.cli import drawing, following
from roost.cli.asking import Quit, fill_in, first
from roost.core.errors import RoostError
from roost.core.operations import Operation
from roost.core.style import Style, safe
from roost.inbox import api as inbox
from roost.inbox.api import Item
from roost.inbox.render import card
from roost.sdk.client import Client
from roost.sessions import api, render
from roost.sessions.transcript import Transcript
from roost.terminals.api import Attach

OWN_COMMANDS = ("/steer", "/interrupt", "/deny", "/answer", "/detach")
DENIAL = re.compile(r"no?(?:[,.:;]\s*(.*))?", re.I | re.S)  # as in "no, use staging"
HELP = "Enter sends, Alt-Enter adds a line, Ctrl-D leaves. Also /steer TEXT and /interrupt."


async def chat(client: Client, request: Attach, style: Style) -> None:
    attached = await client.call(api.Inspect(request.session))
    if style.interactive:
        return await Chat(client, attached, style).run()
    for line in filter(str.strip, sys.stdin):
        sent = await client.call(api.Send(attached.session.id, line.rstrip("\r\n")))
        assert sent.turn
        print(render.answer(await client.call(api.AwaitTurn(sent.turn.id)), style), flush=True)


class Chat:
    """Answers take Enter here, unlike in the inbox: an item may arrive while the person types."""

    def __init__(self, client: Client, attached: api.Inspected, style: Style) -> None:
        self._client = client
        self._style = style
        self._session = attached.session
        self._items = attached.items
        self._commands = [*OWN_COMMANDS, *(f"/{name}" for name in attached.commands)]
        self._transcript = Transcript(style)
        bindings = KeyBindings()
        bindings.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        self._prompt = PromptSession[str](
            self._foot,
            completer=WordCompleter(self._commands, sentence=True),
            complete_while_typing=False,
            reserve_space_for_menu=0,
            key_bindings=bindings,
            erase_when_done=True,
            is_password=Condition(self._secret_wanted),
            interrupt_exception=Quit,
            eof_exception=Quit,
        )

    async def run(self) -> None:
        print(f"{self._style.bold(self._session.name)}  {self._style.dim(HELP)}\n")
        with suppress(Quit), patch_stdout(raw=True):
            await first(self._follow(), self._converse())

    def _secret_wanted(self) -> bool:
        """Then what is typed is hidden, and never goes as a message."""
        return any(field.secret for item in self._items[:1] for field in item.fields)

    def _foot(self) -> ANSI:
        style, doing = self._style, self._transcript.doing
        if not self._items:
            hint = style.dim(f"{doing}…") if doing else ""
        elif (item := self._items[0]).kind == "approval":
            always = ", a always" if item.always else ""
            hint = style.paint("yellow", f"{item.id}: y allow{always}, n deny, or “no, REASON”")
        elif self._secret_wanted():
            hint = style.paint("yellow", f"{item.id}: type the secret, /answer, or /deny")
        else:
            pick = "an option's number, " if item.options else ""
            hint = style.paint("yellow", f"{item.id}: {pick}/answer [TEXT], or /deny")
        return ANSI("\n".join(filter(None, (drawing.tail(self._transcript.tail), hint, "> "))))

    async def _follow(self) -> None:
        id = self._session.id
        async for page in following.pages(self._client, id, None, history=False):
            sys.stdout.write(self._transcript.page(page.events))
            changes = (inbox.Asked, inbox.Answered, inbox.Withdrawn)
            if any(isinstance(api.parse_event(event), changes) for event in page.events):
                self._items = (await self._client.call(api.Inspect(id))).items
            for item in self._items:
                if item.id not in self._transcript.asked:  # a subagent's, from an earlier turn
                    self._transcript.asked.add(item.id)
                    print(card(item, self._style))
            self._prompt.app.invalidate()
        print(f"{self._session.name} has been stopped; `roost resume` continues it.")

    async def _converse(self) -> None:
        draft = ""
        while True:
            line, draft = await self._prompt.prompt_async(default=draft), ""
            if hidden := self._secret_wanted():
                self._prompt.default_buffer.history = InMemoryHistory()  # or Up would show it
            try:
                if line.strip():
                    await self._client.call(await self._meaning(line))
            except RoostError as error:
                print(self._style.paint("red", safe(f"{error.message}. {error.recover}")))
                draft = "" if hidden else line

    async def _meaning(self, line: str) -> Operation[Any]:
        id, item = self._session.id, next(iter(self._items), None)
        word, _, rest = line.strip().partition(" ")
        if word in ("/detach", "/exit", "/quit"):
            raise Quit
        if word == "/interrupt":
            return api.Interrupt(id)
        if word == "/steer":
            return api.Send(id, rest, steer=True)
        if word == "/deny":
            return inbox.Deny([item.id if item else id], rest)
        if word == "/answer":
            if item and not rest:
                return await fill_in(item, self._style)
            return inbox.AnswerItem(item.id if item else id, rest)
        if item and self._secret_wanted():
            return inbox.AnswerItem(item.id, line)
        if item and (answer := _short_answer(item, line.strip())):
            return answer
        if item:
            print(self._style.paint("yellow", f"That goes as a message; {item.id} still waits."))
        return api.Send(id, line)


def _short_answer(item: Item, words: str) -> Operation[Any] | None:
    word = words.casefold()
    if item.kind != "approval":
        known = {option.casefold() for option in item.options}
        known |= {str(number) for number in range(1, len(item.options) + 1)}
        return inbox.AnswerItem(item.id, word) if word in known else None
    if word in ("y", "yes", "a", "always"):
        return inbox.Approve([item.id], always=word.startswith("a"))
    denial = DENIAL.fullmatch(words)
    return inbox.Deny([item.id], denial[1] or "") if denial else None
