"""Filling a store with stopped sessions, through the real log and the real index."""

import itertools
import random
import time
import uuid

from msgspec.json import encode

from roost.agents.api import Answer, Request, Spent, Text, ToolCall, ToolResult
from roost.core.log import Log
from roost.core.store import Store
from roost.history import index
from roost.history.messages import Joiner
from roost.inbox.items import ItemRow
from roost.projects import rows as projects
from roost.sessions.api import TurnEnded, TurnStarted, User
from roost.sessions.rows import SessionRow, TurnRow

TURNS, CALLS, PIECES = 20, 3, 17  # a turn has these calls and pieces twice: 50 events in all
PROJECTS = 20  # worked on one after another, which is the worst for a search of the first
VOCABULARY = 200_000
SAMPLE = 2_000_000  # words drawn once; every text is a stretch of them
NEEDLE, NEEDLES = "needle", 20  # a word that is this rare in a store of any size
_SYLLABLES = [first + second for first in "bdfghjklmnprtvz" for second in "aiou"]


def word(rank):
    """Commoner words are shorter."""
    rest, last = divmod(rank, len(_SYLLABLES))
    return (word(rest) if rest else "") + _SYLLABLES[last]


class Author:
    """Words by Zipf's law: that of rank N is N times rarer than the commonest."""

    def __init__(self):
        self.random = random.Random(1)
        ranks = range(1, VOCABULARY + 1)
        weights = list(itertools.accumulate(1 / rank for rank in ranks))
        self.sample = self.random.choices(list(map(word, ranks)), cum_weights=weights, k=SAMPLE)

    def words(self, number):
        start = int(self.random.random() * (SAMPLE - number))
        return self.sample[start : start + number]

    def text(self, number):
        return " ".join(self.words(number))

    def turn(self, number, prompt):
        events = [TurnStarted(number), User(prompt, "me@cli")]
        for message in "ab":
            for call in range(CALLS):
                id = f"{number}{message}{call}"
                command = "{} --{} src/{}/{}.py".format(*self.words(4))
                events.append(ToolCall(id, "Bash", {"command": command}, command))
                events.append(ToolResult(id, self.text(30)))
            words = self.words(3 * PIECES)
            pieces = (" ".join(words[at : at + 3]) + " " for at in range(0, len(words), 3))
            events += (Text(piece, f"{number}{message}") for piece in pieces)
        return [*events, Spent(9000, 400, 8000, 0.02), TurnEnded("done")]


def fill(path, sessions):
    """They are named s0, s1 and so on, and were last used an hour apart, the last just now."""
    store, author = Store(path), Author()
    store.db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -200000")
    log = Log(store)
    with store.transaction("fill"):
        homes = [projects.add(store, f"/srv/project{number}") for number in range(PROJECTS)]
    for number in range(sessions):
        name, at = f"s{number}", time.time() - 3600 * (sessions - number)
        id = author.random.randbytes(6).hex()
        row = SessionRow(
            *(id, name, name, "claude", "claude", "structured", "/work", b"{}", "ask", None, at, at)
        )
        row.project = homes[number * PROJECTS // sessions].id
        with store.transaction("fill"):
            store.insert("sessions", row)
            needle = f" {NEEDLE}" * (number % (sessions // NEEDLES) == 0)
            events = _converse(store, log, author, row, needle)
            index.add(store, index.passages(Joiner().feed(events)))
    store.run("PRAGMA wal_checkpoint(TRUNCATE)")


def _converse(store, log, author, row, needle):
    events = []
    for number in range(1, TURNS + 1):
        id, prompt = str(uuid.uuid4()), author.text(25) + needle * (number == 1)
        first = len(events) + 1
        events += (said := author.turn(number, prompt))
        last = log.append(row.id, id, *said)
        turn = TurnRow(id, row.id, 0, number, "done", first_seq=first, last_seq=last)
        turn.text, turn.ended = author.text(3 * PIECES), row.updated
        store.insert("turns", turn)
        store.run("INSERT INTO messages (turn, text) VALUES (?, ?)", id, prompt)
        if number % 4 == 0:
            store.insert("items", _approved(row, id, author.text(4)))
    store.update("sessions", row, last_turn=id)
    return events


def _approved(session, turn, command):
    request = encode(Request(kind="approval", title="Run a command", text=command))
    return ItemRow(
        id=uuid.uuid4().hex,
        session=session.id,
        turn=turn,
        key=turn,
        state="answered",
        kind="approval",
        summary=command,
        request=request,
        asked=session.updated,
        closed=session.updated,
        handle=b"",
        by="me@cli",
        answer=encode(Answer("allow")),
    )
