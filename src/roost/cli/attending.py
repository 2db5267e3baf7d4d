"""A run at a terminal: drawn as it goes, with its questions put to the person there."""

import asyncio

from roost.cli import running
from roost.cli.drawing import Stage
from roost.core.style import Style
from roost.runs import api
from roost.runs.transcript import Transcript
from roost.sdk.client import Client


async def watch(client: Client, run: str, cursor: str | None, style: Style) -> str:
    return await _Attendant(client, run, style, asking=False).follow(cursor)


async def attend(client: Client, run: str, cursor: str | None, style: Style) -> str:
    attendant = _Attendant(client, run, style, asking=style.interactive)
    try:
        return await attendant.follow(cursor, required=not style.interactive)
    except asyncio.CancelledError:  # which is what asyncio makes of Ctrl-C
        raise KeyboardInterrupt from None


class _Attendant:
    def __init__(self, client: Client, run: str, style: Style, asking: bool) -> None:
        self._client = client
        self._run = run
        self._style = style
        self._asking = asking
        self._transcript = Transcript(style, asking)
        self._seen: set[str] = set()

    async def follow(self, cursor: str | None, required: bool = False) -> str:
        transcript = self._transcript
        with Stage(self._style) as stage:
            async for page in running.pages(self._client, self._run, cursor):
                stage.print(running.as_text(transcript, page))
                doing = f"{', '.join(transcript.working)} working" if transcript.working else None
                stage.show("waiting for you" if transcript.waiting else doing or "running")
                if required:
                    await running.require_no_approval(self._client, self._run, transcript)
                for question in transcript.waiting.values() if self._asking else ():
                    if question.question not in self._seen and not page.over:
                        self._seen.add(question.question)
                        with stage.aside():
                            await self._ask(question, page.cursor)
        return transcript.latest

    async def _ask(self, question: api.Asked, cursor: str) -> None:
        from roost.cli import asking

        client, style = self._client, self._style
        waiting = (await client.call(api.Show(self._run))).items
        if item := next((item for item in waiting if item.id == question.item), None):
            if item.session == self._run:
                put = asking.converse(client, item, style)
            else:
                put = asking.ask(client, item, style, report=False)
            try:
                await asking.first(put, self._until_over(cursor))
            except asking.Quit:
                raise asyncio.CancelledError from None

    async def _until_over(self, cursor: str) -> None:
        """An interrupted run's question stays open, but not at this terminal."""
        async for _ in running.pages(self._client, self._run, cursor):
            pass
