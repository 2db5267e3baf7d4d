"""Commands as a person at a terminal sees them: drawn, live, and asking when an item arrives."""

import asyncio
import time
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec import Struct

from roost.cli import attending, drawing, following, running, working
from roost.cli.drawing import Drawn, Stage
from roost.commands import execute
from roost.commands.execute import Output
from roost.commands.local import Watch
from roost.commands.tree import Invocation
from roost.core.errors import Code, RoostError
from roost.core.operations import Operation
from roost.core.paths import Home
from roost.core.style import Style, safe
from roost.inbox.api import Item
from roost.runs import api as runs
from roost.sdk.client import Client
from roost.sdk.io import Suspending
from roost.sdk.waiting import FOLLOWING
from roost.sessions import api, lists, render
from roost.sessions.transcript import Transcript
from roost.terminals.api import Attach

R = TypeVar("R", bound=Struct)


def at_terminal(invocation: Invocation, style: Style) -> Output:
    drawn = Drawn(*msgspec.structs.astuple(style)) if style.terminal else style
    return asyncio.run(_run(Client(Home(), Suspending(), kind="cli"), invocation, drawn))


async def _run(client: Client, invocation: Invocation, style: Style) -> Output:
    match command := invocation.command:
        case Attach() | api.ListInbox() if invocation.json:
            raise RoostError(Code.INVALID_INPUT, "this takes a person, and --json never prompts")
        case Attach(read_only=True):
            await _watch(client, Watch(command.session), style)
        case Attach():
            from roost.cli.chat import chat

            await chat(client, command, style)
        case api.ListInbox():
            return await _go_through_inbox(client, style)
        case Watch():
            await _watch(client, command, style)
        case runs.Watch():
            return await running.watch(client, command, style, attending.watch)
        case runs.Launch():
            return await running.in_foreground(client, invocation, style, attending.attend)
        case api.Wait():
            with Stage(style) as stage:
                stage.show(f"waiting for {', '.join(command.sessions)}")
                waited = await _Attendant(client, stage, style).wait(command)
            return execute.printed(render.waited(waited, style))
        case api.New(text=str()) | api.Send() if "wait" in invocation.switches:
            await _follow_turn(client, command, invocation.key, style)
        case _ if execute.is_watched(invocation, style):
            with Stage(style) as stage:
                stage.show("working")
                send = working.Watching(client, stage, style).call
                return await execute.execute(invocation, send, style)
        case _:
            return await execute.execute(invocation, client.call, style)
    return Output()


async def _go_through_inbox(client: Client, style: Style) -> Output:
    from roost.cli.asking import Quit, ask, attend

    if not style.interactive:
        raise RoostError(Code.INTERACTION_REQUIRED, "`inbox -i` needs a terminal", "Leave out -i.")
    waiting, offered = await client.call(api.ListInbox()), set[object]()
    # Not those that finish meanwhile, which most answers lead to: there would be no end.
    news = {_identity(one) for one in waiting.sessions if lists.is_news(one)}
    with suppress(Quit):
        while True:
            unread = (one for one in waiting.sessions if _identity(one) in news)
            due = (
                one for one in (*lists.in_turn(waiting), *unread) if _identity(one) not in offered
            )
            if not (one := next(due, None)):
                if waiting.items:
                    return execute.printed(f"{len(waiting.items)} skipped.")
                return execute.printed(lists.waiting(waiting, style))
            offered.add(_identity(one))
            await (ask(client, one, style) if isinstance(one, Item) else attend(client, one, style))
            waiting = await client.call(api.ListInbox())
    return Output()


def _identity(one: Item | api.Session) -> object:
    return one.id if isinstance(one, Item) else (one.id, one.last_turn and one.last_turn.id)


async def _watch(client: Client, watch: Watch, style: Style) -> None:
    transcript = Transcript(style)
    with Stage(style) as stage:
        async for page in following.pages(client, watch.session, watch.cursor, history=False):
            stage.print(transcript.page(page.events))
            stage.show(transcript.doing, drawing.tail(transcript.tail))


async def _follow_turn(
    client: Client, request: api.New | api.Send, key: str | None, style: Style
) -> None:
    """Send a message, and show the session's work until that turn is over."""
    with Stage(style) as stage:
        stage.show("starting" if isinstance(request, api.New) else "sending")
        sent = await working.Watching(client, stage, style).call(request, key)
        stage.print(execute.noted(sent.notes, style))
        assert sent.turn
        attendant = _Attendant(client, stage, style, sent)
        await attendant.wait(api.AwaitTurn(sent.turn.id))


class _Attendant:
    """Waits, putting each item to the person; given `sent`, shows that session's work meanwhile."""

    def __init__(
        self, client: Client, stage: Stage, style: Style, sent: api.Sent | None = None
    ) -> None:
        self._client = client
        self._stage = stage
        self._style = style
        self._page = api.Events(sent.session.id, sent.cursor) if sent else None
        self._transcript = Transcript(style, asking=style.interactive)

    async def wait(self, request: api.Awaiting[R]) -> R:
        began, seen = time.monotonic(), list[str]()
        while True:
            attempt = msgspec.structs.replace(request.waited(time.monotonic() - began), seen=seen)
            try:
                return await self._showing(attempt)
            except RoostError as error:
                if error.code != Code.INTERACTION_REQUIRED or not self._style.interactive:
                    raise
                if "pause" in error.details:  # there is nothing to ask, and no end to wait for
                    raise
                if not error.details["items"]:
                    self._stage.print(f"{safe(error.message)}. {safe(error.recover)}\n")
                    seen.append(error.details["session"])
                    continue
                item = msgspec.convert(error.details["items"][0], Item)
                seen.append(item.id)
                await self._ask(item, error)

    async def _ask(self, item: Item, unanswered: RoostError) -> None:
        from roost.cli.asking import Quit, ask

        try:
            with self._stage.aside():
                await ask(self._client, item, self._style, report=self._page is None)
        except Quit:
            raise unanswered from None

    async def _showing(self, request: Operation[R]) -> R:
        follower = asyncio.create_task(self._show(FOLLOWING))
        try:
            return await self._client.call(request)
        finally:
            follower.cancel()
            await asyncio.gather(follower, return_exceptions=True)
            if not (task := asyncio.current_task()) or not task.cancelling():
                await self._show(0)
                self._stage.print(self._transcript.flushed())

    async def _show(self, wait: float) -> None:
        """Show events as they come, or with no `wait` only those that there are."""
        while self._page:
            page = await self._client.call(msgspec.structs.replace(self._page, wait=wait))
            if not page.events and not wait:
                return
            self._page.cursor = page.cursor
            self._stage.print(self._transcript.page(page.events))
            self._stage.show(
                self._transcript.doing or "waiting", drawing.tail(self._transcript.tail)
            )
