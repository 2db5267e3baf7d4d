"""Secrets in what an agent writes, which comes in pieces that may end anywhere.

`mended` is for text on its way out of Roost. `Echoes` is for text on its way in: it keeps the
answer to a secret question out of the store, when the agent repeats it.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from roost.agents import signals
from roost.agents.adapter import Reply, Report
from roost.agents.api import Reasoning, Text, ToolCall
from roost.core import redaction
from roost.core.events import Event
from roost.core.redaction import Redactor, Span
from roost.core.store import Reader
from roost.inbox import items
from roost.sessions import rows
from roost.sessions.api import TurnEnded, parse_event

T = TypeVar("T")
Piece = Text | Reasoning

SHORTEST = 4  # a shorter answer, such as `yes`, would match all over the text
# The fields of events and signals that hold words. The others are ids and states.
_WORDY = {"text", "summary", "diff", "arguments", "output", "title", "note", "why", "error"}
_WORDY |= {"reason", "typed", "label", "default", "paths", "request", "steps", "fields", "tasks"}


def mended(events: Iterable[Event], redactor: Redactor) -> Iterator[Event]:
    """The events, less each secret that only several together show. They still need redacting."""
    turn: list[Event] = []
    for event in events:
        turn.append(event)
        if isinstance(event, TurnEnded):
            turn[-1] = redactor.knowing(_mend(turn, redactor)).value(event)  # it quotes the text
            yield from turn
            turn = []
    _mend(turn, redactor)
    yield from turn


def for_session(store: Reader, session: rows.SessionRow, redactor: Redactor) -> Redactor:
    """`for_ending`, of its last turn."""
    last = session.last_turn
    return for_ending(store, rows.turn(store, last), redactor) if last else redactor


def for_ending(store: Reader, turn: rows.TurnRow, redactor: Redactor) -> Redactor:
    """A redactor for a turn's final text, which may begin inside a secret, and quotes of it."""
    sql = "SELECT body FROM events WHERE session = ? AND kind = 'text' AND seq BETWEEN ? AND ?"
    bodies = store.run(f"{sql} ORDER BY seq", turn.session, turn.first_seq, turn.last_seq)
    messages: list[Event] = []
    pieces: Iterator[Any] = (parse_event(body) for (body,) in bodies)
    for message, group in itertools.groupby(pieces, lambda piece: piece.message):
        messages.append(Text("".join(piece.text for piece in group), message))
    return redactor.knowing(_mend(messages, redactor))


def _mend(events: list[Event], redactor: Redactor) -> list[str]:
    """Returns what it took out. A thread is one message, or all of one kind."""
    threads: defaultdict[object, list[Piece]] = defaultdict(list)
    for event in events:
        if isinstance(event, Text | Reasoning):
            threads[event.kind, event.message].append(event)
            if (last := threads[event.kind][-1:]) and _leads_on(last[0], event):
                threads[event.kind].append(Text("\n"))
            threads[event.kind].append(event)
    spans: defaultdict[int, list[Span]] = defaultdict(list)
    for thread in (thread for thread in threads.values() if len(thread) > 1):
        for index, span in redactor.across([piece.text for piece in thread]):
            spans[id(thread[index])].append(span)
    taken = []
    for event in events:
        if isinstance(event, Text | Reasoning) and (found := redaction.merged(spans[id(event)])):
            taken += [event.text[start:end] for start, end in found]
            event.text = redaction.replaced(event.text, found)
            redactor.found += len(found)
    return taken


def _leads_on(first: Piece, second: Piece) -> bool:
    """After "I will look for the token:", the next message's first word is not that token."""
    sentences = re.search(r" [a-z]+:\Z", first.text[-40:]) and second.text[:1].isupper()
    return bool(sentences) and first.message != second.message


class Withheld(Struct):
    """The end of a piece, while it may be the start of an echo. This holds none of the secret."""

    piece: Piece
    spelling: int
    length: int


class Echoes:
    """One session's. Its answers are in `file`, and `withheld` commits with the spool's offset."""

    def __init__(self, file: Path, withheld: bytes | None) -> None:
        self.withheld = withheld
        self._file = file
        try:
            self._answers = msgspec.json.decode(file.read_bytes(), type=list[str])
        except (OSError, msgspec.DecodeError):
            self._answers = []
        self._spellings = redaction.spellings(self._answers)

    def learn(self, store: Reader, session: str, reply: Reply) -> None:
        sql = "SELECT * FROM items WHERE session = ? AND key = ? ORDER BY rowid DESC"
        item = store.first(items.ItemRow, sql, session, reply.key)
        for field in item.asks().fields if item else ():
            answer = str(reply.answer.values.get(field.key, "")).strip()
            if field.secret and len(answer) >= SHORTEST and answer not in self._answers:
                self._answers.append(answer)
        self._spellings = redaction.spellings(self._answers)
        self._file.parent.mkdir(parents=True, exist_ok=True)
        (draft := self._file.with_suffix(".draft")).write_bytes(msgspec.json.encode(self._answers))
        draft.replace(self._file)

    def filter(self, report: Report) -> list[Report]:
        """What to record in its place."""
        if not self._spellings:
            return [report]
        if not isinstance(report, Text | Reasoning):
            ends = isinstance(report, signals.Ask | signals.Ended)
            ends |= isinstance(report, ToolCall) and report.subagent is None
            return [*(self.release() if ends else []), self.masked(report)]
        earlier, before = self._take(), []
        if earlier and (earlier.kind, earlier.message) == (report.kind, report.message):
            report.text = earlier.text + report.text
        elif earlier:
            before = [_let_go(earlier)]
        text = self.masked(report.text)
        length, index = max((redaction.overlap(text, s), n) for n, s in enumerate(self._spellings))
        report.text = text[: len(text) - length]
        if length:
            self.withheld = msgspec.json.encode(
                Withheld(structs.replace(report, text=""), index, length)
            )
        return [*before, report] if report.text else [*before]

    def release(self) -> list[Report]:
        """What was withheld, now that its message is over."""
        return [_let_go(piece)] if (piece := self._take()) else []

    def masked(self, value: T) -> T:
        clean: Any = value
        match value:
            case str():
                spans = redaction.occurrences(self._spellings, value)
                clean = redaction.replaced(value, spans, items.HIDDEN)
            case list():
                clean = [self.masked(one) for one in value]
            case dict():
                clean = {self.masked(name): self.masked(one) for name, one in value.items()}
            case Struct():
                wordy = _WORDY.intersection(value.__struct_fields__)
                clean = structs.replace(value, **{n: self.masked(getattr(value, n)) for n in wordy})
        return clean  # type: ignore[no-any-return]

    def _take(self) -> Piece | None:
        held = self.withheld and msgspec.json.decode(self.withheld, type=Withheld)
        self.withheld = None
        if not held or held.spelling >= len(self._spellings):  # as after a restart of the machine
            return None
        held.piece.text = self._spellings[held.spelling][: held.length]
        return held.piece


def _let_go(piece: Piece) -> Piece:
    """The rest of it may yet follow, in another message."""
    return piece if len(piece.text) < SHORTEST else structs.replace(piece, text=items.HIDDEN)
