"""Waiting for sessions and turns. A waiter holds nothing: it looks at the store when woken."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import msgspec

from roost.core.calls import Call, Caller, handles
from roost.core.errors import Code, RoostError
from roost.core.log import Log
from roost.core.redaction import Redactor
from roost.core.store import Store
from roost.inbox import items
from roost.inbox.render import required
from roost.sessions import api, authority, messages, rows, seeing, views
from roost.sessions.rows import SessionRow, TurnRow

R = TypeVar("R")
# Returns, by session, the lines that came to show a pattern: for all, or with the flag for any.
UntilShown = Callable[[Caller, list[str], str, bool], Awaitable[dict[str, str]]]

LINGER = 1.0  # seconds that a dialog may stay on a screen after it was answered


class Waiting:
    def __init__(
        self, store: Store, log: Log, until_shown: UntilShown, lingering: Callable[[str], bool]
    ) -> None:
        self._lingering = lingering
        self._until_shown = until_shown
        self._store = store
        self._log = log

    @handles(api.Wait)
    async def wait(self, request: api.Wait, call: Call) -> api.Waited:
        store = self._store
        ids = list(dict.fromkeys(rows.find(store, name).id for name in request.sessions))
        if request.pattern is not None:
            authority.require_reading(store, call.caller, *ids)
            async with self._in_time(ids, request.timeout):
                shown = await self._until_shown(call.caller, ids, request.pattern, request.any)
            authority.require_reading(store, call.caller, *ids)
            if call.caller.session:  # the terminal may show a secret
                shown = {id: Redactor().text(lines) for id, lines in shown.items()}
            return api.Waited(
                [views.session(store, rows.session(store, id)) for id in shown], shown
            )

        def outcome() -> api.Waited | None:
            found = [rows.session(store, id) for id in ids]
            authority.require_reading(store, call.caller, *ids)
            over = [row for row in found if not self._working(row)]
            if not over or (len(over) < len(found) and not request.any):
                return None
            for row in over:
                _require_good_exit(row)
                if row.last_turn:
                    self._require_not_cut_off(row, turn := rows.turn(store, row.last_turn))
                    self._require_success(row, turn)
                seeing.saw(store, self._log, call.caller, row.id, row.last_turn)
            return api.Waited([views.session(store, row) for row in over])

        return await self._until(outcome, ids, request)

    @handles(api.AwaitTurn)
    async def await_turn(self, request: api.AwaitTurn, call: Call) -> api.Sent:
        store = self._store
        id = rows.turn(store, request.turn).session

        def outcome() -> api.Sent | None:
            row = rows.session(store, id)
            authority.require_reading(store, call.caller, id)
            turn = views.outcome(store, rows.turn(store, request.turn))
            # What its subagents go on to do, and the turns that they set off, are part of it.
            others = rows.open_turns(store, id)
            aftermath = row.running_subagents() or any(other.sender is None for other in others)
            under_way = turn.state in ("queued", "sent", "running")
            if self._working(row) and (under_way or aftermath or self._held(row)):
                return None
            if turn.state not in ("done", "failed", "rejected", "dropped"):
                self._require_not_cut_off(row, turn)
            self._require_success(row, turn)
            seeing.saw(store, self._log, call.caller, id, row.last_turn)
            return api.Sent(views.session(store, row, brief=True), views.turn(store, turn))

        return await self._until(outcome, [id], request)

    async def _until(
        self, outcome: Callable[[], R | None], ids: list[str], request: api.Awaiting[Any]
    ) -> R:
        async with self._in_time(ids, request.timeout):
            while (result := outcome()) is None:
                if not request.past_items:
                    self._require_no_items(ids, request.seen)
                for id in set(ids) - set(request.seen):
                    self._require_no_standstill(rows.session(self._store, id))
                if request.past_items or not (stuck := self._stuck(ids, request.seen)):
                    await self._log.changed(ids)
                    continue
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._log.changed(ids), LINGER)
                    continue
                raise RoostError(
                    Code.INTERACTION_REQUIRED,
                    f"{stuck.name} needs you in its terminal: {stuck.reason}",
                    f"Run `roost attach {shlex.quote(stuck.name)}`.",
                    session=stuck.id,
                    items=[],
                )
        return result

    @asynccontextmanager
    async def _in_time(self, ids: list[str], seconds: float | None) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            names = ", ".join(rows.session(self._store, id).name for id in ids)
            raise RoostError(
                Code.TIMEOUT, f"the time ran out waiting for {names}", "The work goes on."
            ) from None

    def _stuck(self, ids: list[str], seen: list[str]) -> api.Session | None:
        """A terminal that waits for a person, and has no item to say so."""
        for row in (rows.session(self._store, id) for id in ids if id not in seen):
            session = views.session(self._store, row, brief=True) if row.activity else None
            needy = session and session.state in api.NEEDS_YOU and not session.in_prose
            if needy and self._working(row) and not items.pending(self._store, row.id):
                return session
        return None

    def _held(self, row: SessionRow) -> bool:
        """Whether Roost itself is at its files, or is deciding on a reply."""
        return self._lingering(row.id) or bool(row.hold and row.runtime != "lost")

    def _working(self, row: SessionRow) -> bool:
        """Whether the session has work left that it will do without a command of Roost's."""
        states = [turn.state for turn in rows.open_turns(self._store, row.id)]
        if self._held(row):
            return True
        if row.runtime not in ("live", "reconnecting", "parked") or "unknown" in states:
            return False
        if row.runtime == "parked":
            return bool(states or row.wanted)
        # A screen that is starting, or between two pictures, has no verdict yet.
        passing = row.activity == "unknown" and not row.accepts and not row.activity_reason
        if passing or row.activity not in (None, "idle", "unknown"):
            return True
        if row.is_program and not row.last_turn:
            return True
        return bool(states or row.running_subagents())

    def _require_not_cut_off(self, row: SessionRow, turn: TurnRow) -> None:
        open_turns = rows.open_turns(self._store, row.id)
        messages.require_certainty(self._store, row, open_turns)
        died = row.runtime == "lost" and (turn.state == "interrupted" or open_turns)
        if died or turn in open_turns:
            raise messages.not_running(row, row.runtime_reason, Code.FAILED)

    def _require_success(self, row: SessionRow, turn: TurnRow) -> None:
        shown = views.turn(self._store, turn)
        if shown.status == "failed":
            raise RoostError(
                Code.FAILED,
                f"the turn of {row.name} failed: {turn.error}",
                f"Run `roost show {shlex.quote(row.name)}` to see what happened.",
                session=row.id,
                turn=msgspec.to_builtins(shown),
            )

    def _require_no_standstill(self, row: SessionRow) -> None:
        """Its messages wait for a pause that no time will lift."""
        if not (pause := next((one for one in row.paused() if one.until is None), None)):
            return
        states = {turn.state for turn in rows.open_turns(self._store, row.id)}
        if states == {"queued"} and not row.running_subagents() and self._working(row):
            raise RoostError(
                Code.INTERACTION_REQUIRED,
                f"{row.name} is paused: {pause.reason}",
                pause.next and "Next: " + pause.next.replace("{name}", shlex.quote(row.name)),
                session=row.id,
                items=[],
                pause=msgspec.to_builtins(pause),
            )

    def _require_no_items(self, ids: list[str], seen: list[str]) -> None:
        pending = (row for id in ids for row in items.pending(self._store, id))
        if waiting := [items.view(self._store, row) for row in pending if row.id not in seen]:
            raise required(waiting, session=waiting[0].session)


def _require_good_exit(row: SessionRow) -> None:
    if row.is_program and (row.exit_status or row.runtime not in ("live", "ended")):
        raise RoostError(
            Code.FAILED,
            f"{row.name} failed: {row.runtime_reason}",
            f"Run `roost session read {shlex.quote(row.name)}` to see its output.",
            session=row.id,
            exit_status=row.exit_status,
        )
