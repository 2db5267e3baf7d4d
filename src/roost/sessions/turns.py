"""One session's turns, inside a transaction: the queue, and each move with its events."""

import uuid
from typing import Any

import msgspec

from roost.agents.api import Attachment, Json, Text
from roost.agents.signals import Ended
from roost.core import clock
from roost.core.calls import is_person
from roost.core.log import Log, last_seq
from roost.core.store import Store
from roost.core.style import line
from roost.sessions import rows
from roost.sessions.api import NEEDS_YOU, RELAYED, File, Queued, TurnEnded, TurnStarted, User
from roost.sessions.rows import SessionRow, TurnRow
from roost.sessions.states import SHOWN, TURN

PREVIEW = 80
MISFIT = "the answer does not fit the schema"
TYPED = "terminal"  # who is recorded as sending what was typed there
ROOST = "roost"  # and as sending a continuation
NO_REPLY = (ROOST, "schedule", "peer", "work")  # senders whose messages answer no question
_text = msgspec.json.Decoder(Text).decode


class Turns:
    def __init__(self, store: Store, log: Log, session: SessionRow) -> None:
        self._store = store
        self._log = log
        self._session = session
        self.open = rows.open_turns(store, session.id)

    def where(self, state: str) -> list[TurnRow]:
        return [turn for turn in self.open if turn.state == state]

    @property
    def running(self) -> TurnRow | None:
        return next(iter(self.where("running")), None)

    def sent(self, id: str) -> TurnRow | None:
        return next((turn for turn in self.where("sent") if turn.id == id), None)

    def add(
        self,
        text: str,
        sender: str,
        steer: bool = False,
        schema: Json | None = None,
        files: tuple[Attachment, ...] = (),
    ) -> TurnRow:
        encoded = None if schema is None else msgspec.json.encode(schema)
        attached = msgspec.json.encode(files) if files else None
        turn = self._insert(sender=sender, steer=steer, schema=encoded, attachments=attached)
        self._store.run("INSERT INTO messages VALUES (?, ?)", turn.id, text)
        if self.open == [turn]:
            self._make_last(turn)
        elif not steer:
            self._log.append(turn.session, turn.id, Queued(line(text, PREVIEW), sender))
        return turn

    def add_typed(self, text: str) -> TurnRow:
        """A message that a person typed into the terminal, where the agent already has it."""
        turn = self._insert(sender=TYPED, state="sent")
        self._store.run("INSERT INTO messages VALUES (?, ?)", turn.id, text)
        return turn

    def begin_unprompted(self) -> None:
        self.take(self._insert())

    def repeat(self, turn: TurnRow) -> None:
        """Queue an unknown turn's message again, in its place.

        The copy has a new id, because an agent that did get the first would ignore its double.
        """
        self.drop(turn, "sent again as another turn")
        same = ("position", "sender", "schema", "attachments")
        again = self._insert(**{column: getattr(turn, column) for column in same})
        self._store.update("turns", turn, joined=again.id)
        self._store.run(
            "INSERT INTO messages SELECT ?, text FROM messages WHERE turn = ?", again.id, turn.id
        )
        self.open.sort(key=lambda open_turn: open_turn.position)
        self._make_last(again)

    def continue_later(self, turn: TurnRow, text: str | None) -> None:
        """Have a turn that was cut off go on in a message that is first in the queue.

        With no `text`, that is its own message again. One such message serves all that wait.
        """
        if not (next_turn := self.continuation()):
            next_turn = self._insert(
                position=self.open[0].position - 1 if self.open else 0,
                sender=ROOST,
                schema=turn.schema,
                attachments=None if text else turn.attachments,
            )
            message = text or rows.message(self._store, turn)
            self._store.run("INSERT INTO messages VALUES (?, ?)", next_turn.id, message)
            self.open.sort(key=lambda open_turn: open_turn.position)
        self._store.update("turns", turn, joined=next_turn.id)
        self._make_last(next_turn)

    def continuation(self) -> TurnRow | None:
        """That message, while it is queued."""
        sql = "SELECT 1 FROM turns WHERE session = ? AND number IS NOT NULL AND joined = ?"
        own = (turn for turn in self.where("queued") if turn.sender == ROOST)
        return next((turn for turn in own if self._store.value(sql, turn.session, turn.id)), None)

    def supersede(self, turn: TurnRow, by: TurnRow) -> None:
        self.drop(turn, "the work went on without it")
        self._store.update("turns", turn, joined=by.id)

    def _insert(self, **columns: Any) -> TurnRow:
        columns.setdefault("position", self.open[-1].position + 1 if self.open else 0)
        turn = TurnRow(str(uuid.uuid4()), self._session.id, **columns)
        self._store.insert("turns", turn)
        self.open.append(turn)
        return turn

    def send(self, turn: TurnRow, input: int) -> None:
        self._move(turn, "send", input=input)
        if not self.running:
            self._make_last(turn)

    def take(self, turn: TurnRow) -> None:
        """The agent has the message, or began a turn that needs none."""
        if running := self.running:
            self._move(turn, "join", joined=running.id)
        else:
            number = rows.turns_begun(self._store, turn.session) + 1
            first = self._log.append(turn.session, turn.id, TurnStarted(number))
            self._move(turn, "begin", number=number, first_seq=first)
            self._make_last(turn)
        if turn.sender is not None:
            files = [File(one.name, one.media_type, one.size) for one in turn.files()]
            said = User(rows.message(self._store, turn), turn.sender, running is not None, files)
            self._log.append(turn.session, (running or turn).id, said)
            if self._session.asking and turn.sender.partition(":")[0] not in NO_REPLY:
                self._store.update("sessions", self._session, asking=None)  # this is its reply

    def give_back(self, turn: TurnRow) -> None:
        self._move(turn, "return", steer=False, input=None)

    def reject(self, turn: TurnRow, why: str) -> None:
        if not self.running:
            self._make_last(turn)
        self._end(turn, "reject", why)

    def drop(self, turn: TurnRow, why: str) -> None:
        self._end(turn, "drop", why)
        if self._session.last_turn == turn.id and (turn.sender or "").startswith(RELAYED):
            # Another agent's message that came to nothing must not hide how the session stands.
            sql = "SELECT id FROM turns WHERE session = ? AND number > 0 ORDER BY number DESC"
            begun = self._store.value(sql, turn.session)
            self._store.update("sessions", self._session, last_turn=begun)

    def lose(self, turn: TurnRow, why: str) -> None:
        self._move(turn, "lose", error=why)

    def finish(self, turn: TurnRow, ended: Ended) -> None:
        written = self._last_message(turn)
        text = written if ended.text is None else ended.text
        if text and not written and ended.status == "done":
            self._log.append(turn.session, turn.id, Text(text))
        status, error, output = ended.status, ended.error, None
        if turn.schema and status == "done":
            value, error = _by_schema(msgspec.json.decode(turn.schema), ended.output, text)
            status, output = ("failed", None) if error else (status, msgspec.json.encode(value))
        verdict = self._verdict(turn, text) if status == "done" else {}
        self._end(turn, status, error, text=text, output=output, **verdict)
        if turn.verdict in NEEDS_YOU and not self._session.asking:
            self._store.update("sessions", self._session, asking=turn.id)
        if ended.seen:
            self._store.update("sessions", self._session, seen=turn.id)

    def _verdict(self, turn: TurnRow, text: str) -> dict[str, str]:
        """Its columns. An answer that is a flow's to read gets none, and nor does a program's."""
        from roost.attention import Verdict, classify

        session = self._session
        for_a_flow = session.run and not is_person(turn.sender)
        if for_a_flow or session.is_flow or session.is_program or session.hidden:
            return {}
        verdict = Verdict("done") if turn.schema else classify(text)
        return {"verdict": verdict.state, "verdict_reason": verdict.reason}

    def _last_message(self, turn: TurnRow) -> str:
        events = self._store.run(
            "SELECT body FROM events WHERE session = ? AND seq > ? AND kind = 'text' "
            "ORDER BY seq DESC",
            *(turn.session, turn.first_seq),
        )
        pieces: list[Text] = []
        for (body,) in events:
            piece = _text(body)
            if pieces and piece.message != pieces[0].message:
                break
            pieces.append(piece)
        events.close()
        return "".join(piece.text for piece in reversed(pieces))

    def _end(self, turn: TurnRow, move: str, error: str, **columns: object) -> None:
        last = last_seq(self._store, turn.session) + 1
        self._move(turn, move, error=error, last_seq=last, ended=clock.now(), **columns)
        ended = TurnEnded(SHOWN[turn.state][0], error, turn.verdict, turn.verdict_reason)
        self._log.append(turn.session, turn.id, ended)

    def _move(self, turn: TurnRow, move: str, **columns: object) -> None:
        self._store.update("turns", turn, state=TURN.after(turn.state, move), **columns)
        self._store.update("sessions", self._session, updated=clock.now())
        self._log.touch(turn.session)
        if turn.state not in TURN.table:
            self.open.remove(turn)

    def _make_last(self, turn: TurnRow) -> None:
        self._store.update("sessions", self._session, last_turn=turn.id)


def _by_schema(schema: Json, output: Any, text: str) -> tuple[Any, str]:
    """The answer as a value, or why it is none. Agents pass a schema on without enforcing it."""
    from roost.core import schemas

    if output is None:
        try:
            output = msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError):
            return None, f"{MISFIT}: it is not JSON"
    why = schemas.misfit(schema, output)
    return output, f"{MISFIT}: {why}" if why else ""
