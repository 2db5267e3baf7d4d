"""From a transcript to the turns and events of a hidden session."""

import asyncio
import os
from collections.abc import Iterator
from typing import cast

import msgspec
from msgspec import Struct, structs

from roost.adoption import api
from roost.adoption.finding import Found
from roost.adoption.transcripts import Dated, Transcript, modified
from roost.agents.api import Compacted, Notice, Spent
from roost.agents.signals import Began, Ended
from roost.core.calls import Origin
from roost.core.config import Config
from roost.core.errors import Code, RoostError
from roost.core.events import Event
from roost.core.log import Log
from roost.core.paths import Home
from roost.core.style import count
from roost.sessions import drafts, launches, views
from roost.sessions.api import New
from roost.sessions.engine import Engine
from roost.sessions.launches import Plan
from roost.sessions.rows import SessionRow
from roost.sessions.turns import Turns
from roost.sessions.views import add_usage

# One transaction writes at most so much, which keeps the loop a few milliseconds.
SLICE_REPORTS, SLICE_BYTES = 150, 512 << 10


class Draft(Struct):
    row: SessionRow
    plan: Plan  # of a launch that only showed that one is possible
    title: str
    transcript: Transcript


def draft(home: Home, settings: Config, found: Found, request: api.Adopt, origin: Origin) -> Draft:
    """Raises, naming the cause, if the conversation could not be continued. This blocks."""
    transcript = found.transcript
    try:
        if not os.path.getsize(transcript.path):
            raise transcript.refusal("is empty")
        began_in = transcript.directory()
        title = transcript.title()
    except OSError as error:
        raise transcript.refusal(f"cannot be read: {error.strerror}") from None
    found.require_free()
    if request.cwd is None and not os.path.isdir(began_in):
        raise RoostError(
            Code.NOT_FOUND,
            f"the conversation's directory, {began_in}, is gone",
            "Give another with --cwd.",
        )
    wanted = New(agent=found.source.agent, cwd=request.cwd or began_in)
    row = structs.replace(drafts.new(settings, wanted, origin, None), conversation=transcript.id)
    return Draft(row, launches.plan(home, settings, row, origin), title, transcript)


def require_untouched(found: Found) -> None:
    """This blocks."""
    found.require_free()
    if modified(found.transcript.path) != found.modified:
        raise RoostError(
            Code.CONFLICT,
            f"something wrote to {found.transcript.path} as it was being read",
            "Quit whatever has that conversation, and try again.",
        )


async def copy(engine: Engine, row: SessionRow, transcript: Transcript) -> None:
    history = _checked(transcript)
    while batch := await asyncio.to_thread(_slice, transcript, history):
        with engine.store.transaction("adoption.write"):
            _write(engine, row, batch)
        await engine.store.synced()
    if not row.last_turn:
        raise transcript.refusal("has no turn, so there is nothing to continue")


def _checked(transcript: Transcript) -> Iterator[Dated]:
    """A value of the wrong type has to fail here, rather than each time that it is read back."""
    try:
        for at, report in transcript.history():
            try:
                yield at, msgspec.json.decode(msgspec.json.encode(report), type=type(report))
            except (ValueError, RecursionError):
                transcript.unreadable += 1
    except OSError as error:
        raise transcript.refusal(f"cannot be read: {error.strerror}") from None
    if transcript.unreadable:
        lost = count(transcript.unreadable, "line")
        yield transcript.at, Notice(f"{lost} of the transcript could not be read.")


def _slice(transcript: Transcript, history: Iterator[Dated]) -> list[Dated]:
    batch, enough = [], transcript.read_bytes + SLICE_BYTES
    for dated in history:
        batch.append(dated)
        if len(batch) >= SLICE_REPORTS or transcript.read_bytes >= enough:
            break
    return batch


class _Backdated:
    """The log, for `Turns` to write to as it would have at the time."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.touch = log.touch
        self.at = 0.0

    def append(self, session: str, turn: str | None, *events: Event) -> int:
        for event in events:
            event.at = self.at
        return self._log.append(session, turn, *events)


def _write(engine: Engine, row: SessionRow, batch: list[Dated]) -> None:
    log, usage = _Backdated(engine.log), views.usage(row.usage)
    turns = Turns(engine.store, cast(Log, log), row)
    for at, report in batch:
        log.at = at
        match report:
            case Began(str(typed)):
                turns.take(turns.add_typed(typed))
            case Ended() if turn := turns.running:
                turns.finish(turn, report)
                engine.store.update("turns", turn, ended=at)
            case Event():
                if not turns.running and not isinstance(report, Notice | Compacted | Spent):
                    turns.begin_unprompted()
                usage = add_usage(usage, report) if isinstance(report, Spent) else usage
                log.append(row.id, turns.running.id if turns.running else None, report)
    engine.store.update("sessions", row, usage=msgspec.json.encode(usage), seen=row.last_turn)
