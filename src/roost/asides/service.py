"""The life of asides. The store knows which sessions they are; a frontend holds the rest."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from roost.agents.api import Answer, ToolCall
from roost.asides import asking, drafting
from roost.asides.asking import Ask, Round
from roost.asides.drafting import Subject
from roost.core.calls import Origin
from roost.core.errors import Code, RoostError
from roost.core.events import Event
from roost.inbox import items
from roost.inbox.api import Asked
from roost.sessions import messages, rows
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow, TurnRow

ASIDE = "aside"  # who is recorded as speaking to one, and answering it
NOBODY = Answer("deny", "This is a side question: nobody can approve or answer anything.")
HANDSHAKE = 120.0  # seconds; nobody can see an aside that never starts, so it is given up

_call = msgspec.json.Decoder(ToolCall).decode


class Side(Struct):
    """An open aside. `name` is what its frontend calls it."""

    name: str
    session: str
    forked: bool
    preamble: str  # goes before its first prompt
    asks: bool
    state: Literal["idle", "answering", "closed"] = "idle"
    round: Round = msgspec.field(default_factory=Round)


class Asides:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.store
        engine.log.listeners.append(self._heed)

    async def open(
        self, name: str, origin: Origin, subject: Subject, fork: bool = False, asks: bool = False
    ) -> Side:
        """Returns once the agent is ready. If this fails or is cancelled, nothing is left."""
        draft = await asyncio.to_thread(drafting.draft, self._engine.home, origin, subject, fork)
        row = draft.row
        with self._store.transaction("aside.open"):
            self._store.insert("sessions", row)
            self._store.run("INSERT INTO asides VALUES (?, NULL)", row.id)
            with self._engine.conversation(row) as conversation:
                self._engine.launch(conversation, draft.plan)
        try:
            await self._ready(row)
        except BaseException as error:
            self.remove(row.id)
            # Only its handshake shows whether an agent can fork this conversation.
            if isinstance(error, RoostError) and error.code is Code.FAILED and row.fork_of:
                return await self.open(name, origin, subject, False, asks)
            raise
        preamble = f"{draft.preamble}\n\n{asking.INSTRUCTIONS}" if asks else draft.preamble
        return Side(name, row.id, bool(row.fork_of), preamble, asks)

    async def ask(self, side: Side, prompt: str) -> str | Ask:
        """The answer, or else what it asks of another conversation, for `answer` to send on."""
        _require_open(side)
        if side.state == "answering" or side.round.waiting:
            raise RoostError(Code.CONFLICT, "the aside is still answering the last question")
        side.round = Round()
        return await self._go_on(side, prompt)

    async def answer(self, side: Side, answered: str) -> str | Ask:
        _require_open(side)
        if not (ask := side.round.waiting):
            raise RoostError(Code.CONFLICT, f"aside {side.name} asked nothing")
        side.round.answers[ask] = answered
        return side.round.waiting or await self._go_on(side, side.round.output())

    def close(self, side: Side) -> None:
        """Not inside a transaction. A question under way is refused as of an aside not open."""
        side.state = "closed"
        self.remove(side.session)

    def put(self, side: Side, prompt: str) -> str:
        """Queue a prompt, inside a transaction. Returns the id of its turn."""
        row = self._living(side.session)
        require_words(prompt)
        text = prompt if row.last_turn else f"{side.preamble}\n\nThe question:\n\n{prompt}"
        messages.check(row, text)
        with self._engine.conversation(row) as conversation:
            turn = conversation.turns.add(text, ASIDE)
            conversation.advance()
        return turn.id

    async def outcome(self, session: str, id: str) -> TurnRow:
        """A turn once it is done. Any other end is raised."""
        while (turn := rows.turn(self._store, id)).state in ("queued", "sent", "running"):
            self._living(session)
            await self._engine.log.changed([session])
        if turn.state != "done":
            raise RoostError(Code.FAILED, f"the aside gave no answer: {turn.error or turn.state}")
        return turn

    def remove(self, session: str) -> None:
        """End an aside's processes, after which its runner deletes it."""
        # It may be gone already. After a full disk, the next daemon removes it.
        with suppress(RoostError), self._engine.change(session, "aside.close") as conversation:
            self._store.run("UPDATE asides SET key = NULL WHERE session = ?", session)
            if conversation.generation:
                conversation.stop("abandon", "the aside was closed")
            else:
                conversation.forget()

    async def _go_on(self, side: Side, text: str) -> str | Ask:
        side.state, round = "answering", side.round
        try:
            while True:
                with self._store.transaction("aside.ask"):
                    id = self.put(side, text)
                turn = await self.outcome(side.session, id)
                if not side.asks:
                    return turn.text.strip()
                round.wanted = [] if round.spent else self._asks(turn)
                if not round.wanted:
                    return asking.without_asks(turn.text) if round.spent else turn.text.strip()
                if round.waiting:
                    return round.waiting
                text = round.output()  # it asked only what it has been told
        except RoostError:
            _require_open(side)
            raise
        finally:
            if side.state == "answering":
                side.state = "idle"

    def _asks(self, turn: TurnRow) -> list[Ask]:
        """An agent that has a shell may try the command there, whatever it was told."""
        sql = "SELECT body FROM events WHERE session = ? AND seq > ? AND kind = 'tool_call'"
        calls = (_call(body) for (body,) in self._store.run(sql, turn.session, turn.first_seq))
        given = (call.arguments for call in calls if isinstance(call.arguments, dict))
        return asking.asks([*(str(one.get("command")) for one in given), turn.text])

    async def _ready(self, row: SessionRow) -> None:
        try:
            async with asyncio.timeout(HANDSHAKE):
                while not self._living(row.id).ready:
                    await self._engine.log.changed([row.id])
        except TimeoutError:
            why = f"{row.agent} did not start within {HANDSHAKE:.0f} seconds"
            raise RoostError(Code.TIMEOUT, why) from None

    def _living(self, session: str) -> SessionRow:
        if (row := rows.session(self._store, session)).runtime in ("live", "reconnecting"):
            return row
        what = "is no longer running" if row.ready else "could not start"
        raise RoostError(Code.FAILED, f"the aside's {row.agent} {what}: {row.runtime_reason}")

    def _heed(self, session: str, events: Sequence[Event]) -> None:
        sql = "SELECT 1 FROM asides WHERE session = ?"
        if any(isinstance(event, Asked) for event in events) and self._store.value(sql, session):
            self._store.before_commit(lambda: self._deny(session))

    def _deny(self, session: str) -> None:
        """In the transaction that made the items, so that nobody ever sees one."""
        for item in items.pending(self._store, session):
            self._engine.inbox.answer(item, NOBODY, ASIDE)
        self._store.run("DELETE FROM items WHERE session = ?", session)


def require_words(prompt: str) -> None:
    if not prompt.strip():
        raise RoostError(Code.INVALID_INPUT, "the question is empty")


def _require_open(side: Side) -> None:
    if side.state == "closed":
        raise RoostError(Code.NOT_FOUND, f"no aside {side.name} is open")
