"""A slow request at a terminal: showing its progress, and asking about what a refusal offers."""

import asyncio
from contextlib import suppress
from typing import TypeVar

from msgspec import Struct

from roost.cli.drawing import Stage
from roost.commands.registry import COMMANDS
from roost.core.errors import RoostError
from roost.core.operations import Operation
from roost.core.style import Style, plain, safe
from roost.review.api import Progress
from roost.sdk.client import Client

R = TypeVar("R", bound=Struct)

GLANCE = 0.1  # seconds between looks at a job's log


class Watching:
    def __init__(self, client: Client, stage: Stage, style: Style) -> None:
        self._client = client
        self._stage = stage
        self._style = style

    async def call(self, request: Operation[R], /, key: str | None = None) -> R:
        try:
            return await self._followed(request, key)
        except RoostError as error:
            if not self._style.interactive or not (offer := error.details.get("offer")):
                raise
            self._stage.print(safe(error.message))
            if not await self._agrees(offer["question"]):
                raise RoostError(
                    error.code, "you declined, so that was not done", error.recover
                ) from None
        offered = COMMANDS.request(offer["do"], offer["fields"])
        if isinstance(offered, type(request)):
            return await self.call(offered, f"{key}+")
        await self._client.call(offered)  # it only clears the way
        return await self.call(request, key)

    async def _followed(self, request: Operation[R], key: str | None) -> R:
        follower = asyncio.create_task(self._follow(Progress(key or "") if request.slow else None))
        try:
            return await self._client.call(request, key)
        finally:
            follower.cancel()
            await asyncio.gather(follower, return_exceptions=True)

    async def _follow(self, progress: Progress | None) -> None:
        while progress:
            said = await self._client.call(progress)
            progress.place = said.place
            # Of a line that redraws itself, only its last state.
            rows = (row.rstrip("\r").rpartition("\r")[2] for row in said.text.split("\n")[:-1])
            self._stage.print("".join(f"{self._style.dim(safe(plain(row)))}\n" for row in rows))
            await asyncio.sleep(GLANCE)

    async def _agrees(self, question: str) -> bool:
        from roost.cli.asking import Quit, confirm

        with self._stage.aside(), suppress(Quit):
            return await confirm(question, self._style)
        return False
