"""What a tool is, and the one for services."""

import asyncio
import base64
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from msgspec import Struct

from roost.core import origin, words
from roost.core.calls import Call, Caller, Origin
from roost.core.errors import Code, RoostError
from roost.core.operations import Operation
from roost.core.style import line
from roost.gateway import api as gateway
from roost.gateway.daemon.relay import Relay
from roost.services import file
from roost.services.entries import Service
from roost.sessions.engine import Engine
from roost.tools.api import Json

NAMED = 30  # services; a description is in every request to the model
ABOUT_CELLS = 60
EXAMPLE = "Such as: SERVICE COMMAND ARGUMENT --flag VALUE"


class Means(Struct):
    """What the tools work with."""

    engine: Engine
    relay: Relay
    perform: Callable[[Operation[Any], Caller, str | None, Origin | None], Awaitable[Any]]


class Tool(Protocol):
    name: str  # one word, in small letters
    schema: Json  # of its arguments

    async def run(self, arguments: Json, means: Means, call: Call, elapsed: float) -> list[Json]:
        """MCP's content blocks. After a restart it runs again, with the same `call.key`.

        `elapsed` is the seconds since the model made the call.

        No agent asks before it calls a tool, even in a session that is read-only or planning: what
        may be done is for the tool to decide.
        """

    def refusal(self, error: RoostError) -> str: ...


class Api:
    name = "api"
    schema: Json = {
        "type": "object",
        "properties": {"command": {"type": "string", "description": EXAMPLE}},
        "required": ["command"],
    }

    async def description(self, means: Means) -> str | None:
        """None while it is not on offer."""
        if not (services := await _services(means)):
            return None
        names = [
            f"{name} ({line(one.about, ABOUT_CELLS)})" if one.about else name
            for name, one in services.items()
        ]
        more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
        return (
            f"Call these services, signed in as the user: {', '.join(names[:NAMED])}{more}. "
            "Give one command line, quoted as in a shell, with no pipes or variables. "
            "`help` lists the services, `SERVICE help WORDS` finds commands, and "
            "`SERVICE COMMAND --help` shows their flags. --jq 'FILTER' narrows a JSON answer. "
            "A write that is refused says how to have it approved."
        )

    async def run(self, arguments: Json, means: Means, call: Call, elapsed: float) -> list[Json]:
        if len(arguments) > 1 or not isinstance(command := arguments.get("command"), str):
            raise RoostError(Code.INVALID_INPUT, "api wants one string", "It takes: command.")
        given = await asyncio.to_thread(words.split, command)
        if given[:2] == ["roost", "api"]:
            del given[:2]
        elif given[:1] == ["api"] and "api" not in await _services(means):
            del given[0]
        answered = await means.relay.call(gateway.Call(given or ["help"]), call, model=True)
        if answered.spill:  # a service's `max_output` may be large
            answered.text = (await asyncio.to_thread(origin.take, answered.spill)).decode()
        notes = (f"Note: {note}" for note in answered.notes)
        said = "\n".join(filter(None, [answered.text.rstrip("\n"), *notes]))
        images = [
            {"type": "image", "mimeType": kind, "data": base64.b64encode(data).decode()}
            for kind, data in answered.images
        ]
        return (
            images if images and not said else [text(said or "Done. The answer is empty."), *images]
        )

    def refusal(self, error: RoostError) -> str:
        return f"{error.message}\n{error.recover}".strip()


def text(said: str) -> Json:
    return {"type": "text", "text": said}


async def _services(means: Means) -> dict[str, Service]:
    return (await asyncio.to_thread(file.load, means.engine.home)).by_name
