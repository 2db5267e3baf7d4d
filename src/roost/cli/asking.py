"""Putting an item, or a session that waits without one, to the person at the terminal."""

import asyncio
import sys
import termios
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from roost.agents.api import Value
from roost.core.errors import Code, RoostError
from roost.core.operations import Operation
from roost.core.style import Style, line, safe
from roost.inbox import api, render
from roost.inbox.api import Item
from roost.sdk.client import Client
from roost.sessions import api as sessions
from roost.sessions import lists
from roost.sessions import render as show

T = TypeVar("T")

ALONE = 0.3  # seconds; longer than the gap between two letters of a word


class Quit(Exception):
    """The person wants to answer no more."""


async def first(*waits: Awaitable[T]) -> T:
    """The result of whichever ends first. The others are cancelled, and have ended on return."""
    tasks = [asyncio.ensure_future(wait) for wait in waits]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def ask(client: Client, item: Item, style: Style, report: bool = True) -> None:
    """Show an item and take an answer. It is over, too, once someone else has answered."""
    _forget_keys()
    print(render.card(item, style), flush=True)
    if (outcome := await _settle(client, item, lambda: _decide(item, style), style)) and report:
        print(f"{render.answered(outcome, style)}\n")


async def attend(client: Client, session: sessions.Session, style: Style) -> None:
    """Show how a session's last turn ended, whole, and take a reply if the person has one."""
    _forget_keys()
    try:
        session = (await client.call(sessions.Inspect(session.id))).session
        if session.in_prose and (turn := session.last_turn):
            print(f"{style.markdown(turn.text)}\n")
            await client.call(api.Saw(session.id, turn.id))
        print(lists.card(session, style), flush=True)
        if not (request := await _respond(session, style)):
            return print()
        if (await client.call(sessions.Inspect(session.id))).session.last_turn != session.last_turn:
            raise RoostError(Code.CONFLICT, f"{session.name} has moved on, so nothing was sent")
        reply = await client.call(request)
        done = render.answered if isinstance(reply, api.Items) else render.dismissed
        print(f"{done(reply, style)}\n")
    except RoostError as error:
        if error.code == Code.UNAVAILABLE:
            raise
        print(style.paint("red", safe(f"{error.message}. {error.recover}")) + "\n")


async def _respond(session: sessions.Session, style: Style) -> Operation[Any] | None:
    asks = session.in_prose and session.state in sessions.NEEDS_YOU
    keys = {"y": "yes", "n": "no"} if asks and session.state == "needs_approval" else {}
    keys |= {"r": "reply", **({"d": "dismiss"} if asks else {})}
    keys |= {"s": "next" if lists.is_news(session) else "skip", "q": "quit"}
    if not session.in_prose:
        print(f"  {style.dim(show.next_step(session))}", flush=True)
    match await _key(session.name, keys, style):
        case "q":
            raise Quit
        case "y":
            return api.Approve([session.id])
        case "n":
            return api.Deny([session.id])
        case "d":
            return api.Dismiss([session.id])
        case "r" if (text := await _line("Reply: ")).strip():
            return api.AnswerItem(session.id, text)
    return None


async def confirm(question: str, style: Style) -> bool:
    _forget_keys()
    return await _key(question, {"y": "yes", "n": "no"}, style) == "y"


def _forget_keys() -> None:
    """One that was pressed before a question could be seen must not answer it."""
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    clear_typeahead(PromptSession[str]().input)


async def converse(client: Client, item: Item, style: Style, label: str) -> None:
    """Take a line for a flow's question, which has been shown. Ctrl-D answers with nothing."""
    field, bindings = item.fields[0], KeyBindings()
    bindings.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    session = PromptSession[str](key_bindings=bindings, erase_when_done=True)
    session.interrupt_exception = Quit

    async def typed() -> Operation[api.Items]:
        while True:
            try:
                text = await session.prompt_async(f"{label}> ")
            except EOFError:
                return api.Deny([item.id])
            defaulted = field.default is not None or not field.required
            if defaulted and text.strip() in ("", "-"):
                return api.AnswerItem(item.id)
            if text.strip():
                return api.AnswerItem(item.id, text)

    await _settle(client, item, typed, style)


async def _settle(
    client: Client,
    item: Item,
    decide: Callable[[], Awaitable[Operation[api.Items] | None]],
    style: Style,
) -> api.Items | None:
    while True:
        outcome: Any = await first(client.call(api.AwaitItem(item.id)), decide())
        try:
            settled: api.Items | None = (
                await client.call(outcome) if isinstance(outcome, Operation) else outcome
            )
            return settled
        except RoostError as error:
            if error.code not in (Code.INVALID_INPUT, Code.CONFLICT):
                raise
            print(style.paint("red", safe(error.message)))


async def _decide(item: Item, style: Style) -> Operation[api.Items] | None:
    if item.kind == "approval":
        keys = {"y": "allow", **({"a": "always"} if item.always else {})}
    else:
        keys = dict.fromkeys("123456789"[: len(item.options)], "") | {"y": "answer"}
    keys |= {"n": "deny", "r": "deny, saying why", "s": "skip", "q": "quit"}
    # Named again here, because a long diff has scrolled its heading away.
    about = line(f"{item.session_name}: {item.title}", style.columns - 1)
    match key := await _key(about, keys, style):
        case "q":
            raise Quit
        case "s":
            return None
        case "n" | "r":
            return api.Deny([item.id], await _line("Reason: ") if key == "r" else "")
        case "y" | "a" if item.kind == "approval":
            return api.Approve([item.id], always=key == "a")
        case "y":
            return await fill_in(item, style)
    return api.AnswerItem(item.id, item.options[int(key) - 1])


async def fill_in(item: Item, style: Style) -> api.AnswerItem:
    """Ask for each field. An empty line leaves one to its default."""
    values: dict[str, Value] = {}
    with PromptSession[str]().input.raw_mode():  # or what is typed between two fields is echoed
        for field in item.fields:
            if text := await _line(f"{render.label(field, style)}: ", field.secret):
                values[field.key] = text
    return api.AnswerItem(item.id, fields=values)


async def _key(about: str, keys: dict[str, str], style: Style) -> str:
    """One of the keys, pressed by itself.

    Neither a letter in a typed word nor the second of a double tap may answer an item that nobody
    has read, so a key counts only once a moment has passed with no different one.
    """
    pressed: set[str] = set()
    timer: asyncio.TimerHandle | None = None

    def press(event: KeyPressEvent) -> None:
        nonlocal timer
        pressed.add(event.data)
        if timer:
            timer.cancel()
        timer = asyncio.get_running_loop().call_later(ALONE, settle)

    def settle() -> None:
        if len(pressed) == 1 and pressed <= set(keys) and not session.app.is_done:
            session.app.exit(result=pressed.pop())
        pressed.clear()

    bindings = KeyBindings()
    bindings.add("enter")(lambda _: None)
    for anything in ("<any>", "<bracketed-paste>"):
        bindings.add(anything)(press)
    labels = [f"[{style.bold(key)}] {label}" for key, label in keys.items() if label]
    if digits := [key for key in keys if key.isdigit()]:
        labels.insert(0, f"[{style.bold(f'1-{digits[-1]}')}] choose")
    session = PromptSession[str](key_bindings=bindings, erase_when_done=True)
    try:
        return await _prompt(session, f"{style.dim(about)}\n{'  '.join(labels)} ")
    finally:
        if timer:
            timer.cancel()


async def _line(label: str, secret: bool = False) -> str:
    return await _prompt(PromptSession(is_password=secret), label)


async def _prompt(session: PromptSession[str], label: str) -> str:
    session.interrupt_exception = session.eof_exception = Quit
    return await session.prompt_async(ANSI(label))
