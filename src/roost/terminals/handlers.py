"""The daemon's side of the operations on terminals."""

import asyncio
import codecs
import os
import re
from collections.abc import Callable
from contextlib import aclosing, suppress

import msgspec

from roost.core import crash
from roost.core.calls import Call, Caller, handles
from roost.core.deadline import CpuLimit
from roost.core.errors import Code, RoostError
from roost.keeper.terminal import ring
from roost.sessions import origins, remains, rows, seeing, views
from roost.sessions.api import parse_size
from roost.sessions.engine import Engine
from roost.sessions.keepers import Place
from roost.sessions.launches import SSH_AGENT
from roost.sessions.rows import SessionRow
from roost.terminals import api, asking, keys
from roost.terminals.asking import Json

MATCHING = 0.5  # seconds of CPU for a pattern on one screen; the loop waits meanwhile


class Terminals:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.store

    @handles(api.Attach)
    async def attach(self, request: api.Attach, call: Call) -> api.Attached:
        row, ticket = rows.find(self._store, request.session), None
        if row.mode == "terminal":
            asking.require_no_token(self._engine, call.caller, row)
            answer = await asking.require(
                self._engine, row, do="ticket", read_only=request.read_only
            )
            row, ticket = rows.session(self._store, row.id), answer["ticket"]
        attached = api.Attached(**msgspec.structs.asdict(views.inspection(self._store, row)))
        seeing.saw(self._store, self._engine.log, call.caller, row.id, row.last_turn)
        ssh_agent = None if request.read_only else call.origin.variables().get(SSH_AGENT)
        if ssh_agent:
            origins.amend(self._engine.home, row.id, SSH_AGENT, os.path.realpath(ssh_agent))
        if held := rows.generation(self._store, row.id):
            place = Place(self._engine.home, held.id)
            attached.socket, attached.ticket = ticket and place.socket, ticket
            if ssh_agent:
                with suppress(FileNotFoundError):  # the runtime directory is yet to be made again
                    place.point_ssh_agent(ssh_agent)
        return attached

    @handles(api.ShowScreen)
    async def screen(self, request: api.ShowScreen, call: Call) -> api.Screen:
        row = asking.find(self._engine, request.session)
        screen = await self._look(call.caller, row, "screen", ansi=request.ansi)
        return msgspec.convert(screen, api.Screen)

    @handles(api.Read)
    async def read(self, request: api.Read, call: Call) -> api.Lines:
        row = asking.find(self._engine, request.session)
        how = {"lines": request.lines, "ansi": request.ansi, "unwrap": not request.wrapped}
        return msgspec.convert(await self._look(call.caller, row, "read", **how), api.Lines)

    async def _look(self, caller: Caller, row: SessionRow, view: str, **how: object) -> Json:
        def from_remains() -> Json:
            from roost.keeper.terminal import questions

            look: Callable[..., Json] = getattr(questions, view)
            with remains.replay(self._engine.home, row) as emulator:
                return look(emulator, **how)

        answer = await asking.ask(self._engine, row, do=view, **how)
        asking.require_no_token(self._engine, caller, row)
        return await asyncio.to_thread(from_remains) if answer is None else answer

    @handles(api.ReadOutput)
    async def output(self, request: api.ReadOutput, call: Call) -> api.Output:
        row = asking.find(self._engine, request.session)
        if request.generation not in (None, row.generation):
            raise RoostError(
                Code.CONFLICT,
                f"{row.name} is in generation {row.generation}, not {request.generation}",
                "Offsets begin again with each launch: read on from offset 0.",
                generation=row.generation,
            )
        files = remains.directory(self._engine.home, row.id, row.generation)
        end = max((extent.stop for extent in ring.extents(files)), default=0)
        wanted = max(end - request.max_bytes, 0) if request.offset is None else request.offset
        if wanted > end:
            raise RoostError(Code.INVALID_INPUT, f"the output of {row.name} ends at offset {end}")
        if wanted == end and request.wait:
            with suppress(TimeoutError):
                async with (
                    asyncio.timeout(request.wait),
                    aclosing(asking.answers(self._engine, row, do="follow")) as changes,
                ):
                    async for change in changes:
                        if change["offset"] > wanted:
                            break
        start, data = await asyncio.to_thread(ring.read, files, wanted, request.max_bytes)
        asking.require_no_token(self._engine, call.caller, row)
        whole = codecs.utf_8_decode(data, "replace", False)[1]  # a page splits no character
        data = data[: whole or None]
        text = data.decode(errors="replace")
        following, gap = start + len(data), start - wanted
        return api.Output(row.generation, start, following, gap, following < end, text, data)

    @handles(api.Input)
    async def input(self, request: api.Input, call: Call) -> api.Typed:
        """The keeper remembers the key, and the commit which generation that was."""
        call.secret = True
        row = asking.find(self._engine, request.session)
        pressed = [*map(keys.sequence, request.keys), *["\r"] * request.enter]
        if not request.text and not pressed:
            raise RoostError(Code.INVALID_INPUT, "give TEXT, --key or --enter")
        if request.paste and "\x1b" in request.text:
            raise RoostError(Code.INVALID_INPUT, "a paste cannot hold the escape character")
        typed = call.commit(lambda: api.Typed(row.id, row.generation))
        await self._store.synced()
        row.generation = typed.generation
        how = {"text": request.text, "keys": pressed, "paste": request.paste}
        await asking.require(
            self._engine, row, do="input", key=call.key or os.urandom(8).hex(), **how
        )
        crash.point("terminal.after-input")
        return typed

    @handles(api.Resize)
    async def resize(self, request: api.Resize, call: Call) -> api.Size:
        row, (cols, height) = asking.find(self._engine, request.session), parse_size(request.size)
        await asking.require(self._engine, row, do="resize", cols=cols, rows=height)
        return api.Size(cols, height)

    @handles(api.Detect)
    async def detect(self, request: api.Detect, call: Call) -> api.Detection:
        row = asking.find(self._engine, request.session)
        tried = [
            api.Tried(
                **{"region": "screen", "unless": ""}
                | {key: value for key, value in one["rule"].items() if key != "ansi"},
                text=one["text"],
                match=one["match"],
            )
            for one in (await asking.require(self._engine, row, do="detect"))["rules"]
        ]
        asking.require_no_token(self._engine, call.caller, row)
        session = views.session(self._store, rows.session(self._store, row.id), brief=True)
        first = next((rule.name for rule in tried if rule.match is not None), None)
        return api.Detection(session.state, session.reason, first, tried)

    async def until_shown(
        self, caller: Caller, ids: list[str], pattern: str, any_one: bool
    ) -> dict[str, str]:
        """Wait until all of the terminals, or any one, have shown the pattern."""
        try:
            compiled = re.compile(pattern, re.MULTILINE)
        except re.error as error:
            why = f"{pattern!r} is not a regular expression: {error}"
            raise RoostError(Code.INVALID_INPUT, why) from None
        sessions = [asking.find(self._engine, id) for id in ids]
        waits = [asyncio.create_task(self._until_shown(caller, row, compiled)) for row in sessions]
        try:
            if not any_one:
                return dict(await asyncio.gather(*waits))
            for wait in asyncio.as_completed(waits):
                with suppress(RoostError):  # that one has ended, but another may yet show it
                    return dict([await wait])
            return dict([waits[0].result()])
        finally:
            for task in waits:
                task.cancel()
            await asyncio.gather(*waits, return_exceptions=True)

    async def _until_shown(
        self, caller: Caller, row: SessionRow, pattern: re.Pattern[str]
    ) -> tuple[str, str]:
        """What scrolls past between two looks counts too."""
        async with aclosing(asking.answers(self._engine, row, do="follow")) as changes:
            async for change in changes:
                asking.require_no_token(self._engine, caller, row)
                if (lines := _match(pattern, change["text"])) is not None:
                    return row.id, lines
        last = await self._look(caller, row, "read", lines=None, ansi=False, unwrap=True)
        if (lines := _match(pattern, "\n".join(last["lines"]))) is not None:
            return row.id, lines
        why = rows.session(self._store, row.id).runtime_reason
        raise RoostError(Code.FAILED, f"{row.name} ended without showing the pattern: {why}")


def _match(pattern: re.Pattern[str], text: str) -> str | None:
    try:
        with CpuLimit(MATCHING):
            found = pattern.search(text)
    except TimeoutError:
        why = f"matching {pattern.pattern!r} took over {MATCHING} seconds"
        raise RoostError(Code.INVALID_INPUT, why, "Use a simpler pattern.") from None
    if not found:
        return None
    before, after = (
        text[: found.start()].rpartition("\n")[2],
        text[found.end() :].partition("\n")[0],
    )
    return before + found[0] + after
