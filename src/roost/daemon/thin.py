"""Running a command line for the thin client, which then need import almost nothing."""

import asyncio
from typing import TypeVar

from msgspec import Struct

from roost import __version__
from roost.commands import execute, tree, values
from roost.core.calls import Caller, Origin
from roost.core.errors import RoostError
from roost.core.operations import Operation
from roost.core.style import Style
from roost.daemon.dispatch import Dispatcher, as_refusal
from roost.terminals.api import Attach

R = TypeVar("R", bound=Struct)

LOCAL = {"local": True}
GLANCE = 1.0  # seconds that a person waits for a slow command without seeing its progress
_ROOT = tree.Branch()


class Request(Struct):
    argv: list[str]
    screen: Style
    version: str


async def run(
    request: Request, dispatcher: Dispatcher, caller: Caller, key: str | None, origin: Origin | None
) -> object:
    """The command's output, a terminal to view, or LOCAL for the full client to do it."""

    async def send(operation: Operation[R], /, key: str | None = None) -> R:
        return await dispatcher.perform(operation, caller, key, origin)

    if request.version != __version__:
        return LOCAL  # each version parses its own command lines
    try:
        invocation = tree.parse(_ROOT, request.argv, in_client=False)
    except (values.Local, RoostError):
        return LOCAL
    if isinstance(invocation, str):
        return LOCAL
    invocation.key, command = invocation.key or key, invocation.command
    watched = execute.is_watched(invocation, request.screen)
    try:
        if isinstance(command, Attach) and request.screen.interactive and not invocation.json:
            viewing = (await send(command)).viewing()
            return {"viewing": viewing} if viewing else LOCAL
        if execute.needs_client(invocation, request.screen):
            return LOCAL
        async with asyncio.timeout(GLANCE if watched else None):
            return await execute.execute(invocation, send, request.screen, asyncio.to_thread)
    except Exception as error:
        offered = isinstance(error, RoostError) and "offer" in error.details
        if watched and (offered or isinstance(error, TimeoutError)):
            return LOCAL  # which joins the work by its key, and can show progress and ask
        return execute.failure(as_refusal(error), request.argv, request.screen)
