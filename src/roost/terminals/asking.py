"""Putting questions to a terminal's keeper."""

import asyncio
import shlex
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from roost.core import barejson, websites, wire
from roost.core.calls import Caller
from roost.core.errors import Code, RoostError
from roost.sessions import messages, rows
from roost.sessions.engine import Engine
from roost.sessions.keepers import PATIENCE, Place
from roost.sessions.rows import SessionRow

Json = dict[str, Any]
READING = 20.0  # seconds; a full scrollback of the widest, densest colours takes a third of that
CHUNK = 1 << 18


def find(engine: Engine, name: str) -> SessionRow:
    if (session := rows.find(engine.store, name)).mode != "terminal":
        raise RoostError(
            Code.CONFLICT,
            f"{session.name} is a structured session, and has no terminal",
            "Use `roost show` and `roost send`, or move it with `roost session mode`.",
        )
    return session


def require_no_token(engine: Engine, caller: Caller, session: SessionRow) -> None:
    """For after a look, since the token may have been printed during it."""
    if (caller.session or caller.run) and websites.shows_token(engine.home, session.id):
        why = f"an agent or a flow cannot read {session.name}, where `roost web` printed its token"
        raise RoostError(Code.FORBIDDEN, why, "Ask the person you work for.")


async def ask(engine: Engine, session: SessionRow, **question: object) -> Json | None:
    """The keeper's answer, or None when that generation has ended."""
    async with aclosing(answers(engine, session, **question)) as replies:
        return await anext(replies, None)


async def require(engine: Engine, session: SessionRow, **question: object) -> Json:
    if (answer := await ask(engine, session, **question)) is None:
        now = rows.session(engine.store, session.id)
        raise messages.not_running(now, now.runtime_reason or "it has been launched again")
    return answer


async def answers(
    engine: Engine, session: SessionRow, **question: object
) -> AsyncGenerator[Json, None]:
    """The answer, and a further one each time that it is wanted, until the generation ends."""
    failures = 0
    while held := rows.generation(engine.store, session.id):
        if (now := rows.session(engine.store, session.id)).generation != session.generation:
            return
        if failures > (now.runtime == "live") and not held.ending:  # it may have been mended
            steps = now.runtime_next.replace("{name}", shlex.quote(now.name)) or "try again"
            why = now.runtime_reason or "its keeper does not answer"
            raise RoostError(Code.UNAVAILABLE, f"cannot reach {now.name}: {why}", f"Next: {steps}")
        with suppress(OSError, TimeoutError):
            async with aclosing(_replies(Place(engine.home, held.id), question)) as replies:
                async for reply in replies:
                    if "error" in reply:
                        raise RoostError(Code.CONFLICT, f"{session.name}: {reply['error']}")
                    yield reply
        failures += 1
        await engine.doubt(session.id)


async def _replies(place: Place, question: Json) -> AsyncGenerator[Json, None]:
    reader, writer = await asyncio.open_unix_connection(place.socket)
    frames = wire.Frames(join_parts=True)
    patience: float | None = READING if question["do"] == "read" else PATIENCE
    try:
        writer.write(wire.in_parts(wire.MESSAGE, barejson.encode({"role": "ask", **question})))
        while data := await asyncio.wait_for(reader.read(CHUNK), patience):
            for _, payload in frames.feed(data):
                yield barejson.decode(payload)
                writer.write(wire.frame(wire.MESSAGE, b"{}"))
                patience = None
    finally:
        writer.transport.abort()
