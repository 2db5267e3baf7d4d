"""A run at a terminal: drawn as it goes, with its questions put to the person there."""

import asyncio
import os
from contextlib import suppress
from functools import partial
from typing import BinaryIO

from roost.cli import running
from roost.cli.drawing import Drawn, Stage
from roost.commands.execute import Output
from roost.commands.tree import Invocation
from roost.core import origin
from roost.core.paths import Home
from roost.core.style import Style, line
from roost.runs import api
from roost.runs.transcript import Transcript
from roost.sdk.client import Client
from roost.sdk.io import Suspending


async def watch(client: Client, run: str, cursor: str | None, style: Style) -> str:
    return await _Attendant(client, run, style).follow(cursor)


async def attend(
    client: Client, run: str, cursor: str | None, style: Style, stdout: BinaryIO | None = None
) -> str:
    try:
        return await _Attendant(client, run, style, stdout).follow(cursor, not style.interactive)
    except asyncio.CancelledError:  # which is what asyncio makes of Ctrl-C
        raise KeyboardInterrupt from None


def attend_beside_stdout(invocation: Invocation) -> Output:
    """Draw and ask on stderr's terminal, and leave stdout to the flow."""
    with open(os.dup(1), "wb", buffering=0) as stdout:
        os.dup2(2, 1)
        try:
            style = Drawn(**origin.screen())  # type: ignore[arg-type]
            client, follow = (
                Client(Home(), Suspending(), kind="cli"),
                partial(attend, stdout=stdout),
            )
            return asyncio.run(running.in_foreground(client, invocation, style, follow, piped=True))
        finally:
            os.dup2(stdout.fileno(), 1)


class _Attendant:
    def __init__(
        self, client: Client, run: str, style: Style, stdout: BinaryIO | None = None
    ) -> None:
        self._client = client
        self._run = run
        self._style = style
        self._stdout = stdout
        self._transcript = Transcript(style, asking=style.interactive)
        self._seen: set[str] = set()

    async def follow(self, cursor: str | None, required: bool = False) -> str:
        transcript = self._transcript
        with Stage(self._style) as stage:
            async for page in running.pages(self._client, self._run, cursor):
                self._show(stage, page)
                doing = f"{', '.join(transcript.working)} working" if transcript.working else None
                stage.show("waiting for you" if transcript.waiting else doing or "running")
                if required:
                    await running.require_no_approval(self._client, self._run, transcript)
                for question in transcript.waiting.values() if self._style.interactive else ():
                    if question.question not in self._seen and not page.over:
                        self._seen.add(question.question)
                        with stage.aside():
                            await self._ask(question, page.cursor)
        return transcript.latest

    def _show(self, stage: Stage, page: api.Page) -> None:
        if not self._stdout:
            return stage.print(running.as_text(self._transcript, page))
        for printed, told in running.apart(self._transcript, page):
            stage.print(told)
            if printed:
                with stage.aside(), suppress(BrokenPipeError):
                    self._stdout.write(printed.encode())

    async def _ask(self, question: api.Asked, cursor: str) -> None:
        from roost.cli import asking

        client, style = self._client, self._style
        waiting = (await client.call(api.Show(self._run))).items
        if item := next((item for item in waiting if item.id == question.item), None):
            if item.session == self._run:
                several = len(self._transcript.waiting) > 1  # then the last shown may be another
                put = asking.converse(client, item, style, line(item.text, 60) * several)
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
