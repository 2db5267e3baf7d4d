"""Following a session's log by cursor, which costs the daemon nothing however slow we are."""

from collections.abc import AsyncIterator

from msgspec import Raw

from roost.commands.execute import Output, json_line
from roost.commands.local import Watch
from roost.core import origin
from roost.core.errors import Code, RoostError
from roost.core.style import Style
from roost.inbox.api import Saw
from roost.sdk.client import Client
from roost.sdk.waiting import FOLLOWING
from roost.sessions import api
from roost.sessions.transcript import Transcript


async def pages(
    client: Client, session: str, cursor: str | None, history: bool = True
) -> AsyncIterator[api.Page]:
    """Pages of events until the session is stopped or removed.

    With no cursor they begin at the first event, or without `history` at the last turn; that is
    for a person, so each turn that ends counts as seen.
    """
    id = (await client.call(api.Inspect(session))).session.id
    if cursor is None and not history:
        shown = await client.call(api.Show(id))
        cursor = shown.cursor
        yield api.Page(shown.events, cursor)
    may_be_over = True
    try:
        while True:
            page = await client.call(api.Events(id, cursor, wait=0 if may_be_over else FOLLOWING))
            cursor = page.cursor
            if page.events:
                yield page
                if not history and (turn := _ended(page)):
                    await client.call(Saw(id, turn))
                may_be_over |= _is_runtime(page.events[-1])
            elif may_be_over:
                now = await client.call(api.Inspect(id))
                if now.session.runtime.state == "ended" and now.cursor == cursor:
                    return
                may_be_over = now.session.runtime.state == "ended"
    except RoostError as error:
        if error.code != Code.NOT_FOUND:
            raise


def _ended(page: api.Page) -> str | None:
    """The last turn that ends in it."""
    events = map(api.parse_event, reversed(page.events))
    return next((event.turn for event in events if isinstance(event, api.TurnEnded)), None)


def _is_runtime(event: Raw) -> bool:
    return isinstance(api.parse_event(event), api.RuntimeChanged)


async def watch_plainly(client: Client, watch: Watch, style: Style) -> Output:
    """`watch` for a pipe or a program."""
    transcript = Transcript(style)
    async for page in pages(client, watch.session, watch.cursor, history=watch.jsonl):
        if watch.jsonl:
            checkpoint = {"type": "checkpoint", "cursor": page.cursor}
            origin.write("".join(map(json_line, [*page.events, checkpoint])))
        else:
            origin.write(transcript.page(page.events))
    return Output(transcript.flushed())
