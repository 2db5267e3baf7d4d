"""Messages as they are stored, and what their records limit: chains, rates and their own number."""

import math
from typing import Any

import msgspec
from msgspec import Struct

from roost.core.errors import Code, RoostError
from roost.core.store import Reader, Store
from roost.core.style import span
from roost.sessions import rows as sessions
from roost.sessions import views
from roost.teamwork import messaging
from roost.teamwork.peers import api

MAX_HOPS = 8
PER_HOUR, TARGETS_PER_HOUR = 120, 16
MAX_RECORDS = 25_000  # of a project: more than the rate can fill while they are kept
HOUR, KEPT = 3600, 7 * 24 * 3600
REMOVED = "its session was removed"


def behind(condition: str) -> str:
    """A query for the messages that began, steered or led to the open turns with a condition."""
    return f"""WITH RECURSIVE causes (turn) AS (
        SELECT id FROM turns WHERE state IN ('queued', 'sent', 'running', 'unknown') AND {condition}
        UNION SELECT id FROM causes JOIN turns ON joined = turn)
        SELECT peer_messages.* FROM causes CROSS JOIN peer_messages USING (turn)"""


# An agent can act on a message before the daemon has read that it took it.
_CAUSES = behind("session = ? AND state IN ('sent', 'running')")
# A message that the sender may have taken in its present turn, or may not.
_DOUBTFUL = """SELECT 1 FROM turns AS running JOIN peer_messages ON target = running.session
    CROSS JOIN turns AS lost ON lost.id = turn
    WHERE running.id = ? AND running.state = 'running' AND lost.input NOT NULL
    AND (lost.state = 'unknown' OR lost.state = 'dropped' AND lost.last_seq > running.first_seq)"""
_LATELY = "FROM peer_messages WHERE at > :since AND sender NOT NULL"
# Each query finds nothing while there is room, and else the time of the message that has to turn
# an hour old first.
_RATES = {
    f"an agent may send {PER_HOUR} messages an hour": f"""SELECT at {_LATELY}
        AND sender = :sender ORDER BY at DESC LIMIT 1 OFFSET {PER_HOUR - 1}""",
    f"a project's agents may send {PER_HOUR} messages an hour": f"""SELECT at {_LATELY}
        AND project = :project ORDER BY at DESC LIMIT 1 OFFSET {PER_HOUR - 1}""",
    f"an agent may message {TARGETS_PER_HOUR} peers an hour": f"""SELECT max(at) {_LATELY}
        AND sender = :sender AND target != :target
        GROUP BY target ORDER BY 1 DESC LIMIT 1 OFFSET {TARGETS_PER_HOUR - 1}""",
}


class MessageRow(Struct):
    id: Any  # None until it is stored
    project: str | None
    at: float
    sender: str | None
    sender_name: str
    target: str
    target_name: str
    mode: api.Mode
    preview: str
    hop: int = 0
    chain: bytes = b"[]"
    state: Any = "held"  # one of `api.Message`, or sent: then its turn tells the rest
    why: str = ""
    item: str | None = None
    turn: str | None = None
    steers: str | None = None
    approved: bytes = b"[]"
    taken_in: int | None = None

    def senders(self) -> list[str]:
        """The sessions of its chain."""
        return msgspec.json.decode(self.chain, type=list[str])


def as_it_stands(store: Reader, row: MessageRow) -> MessageRow:
    """With what has come of its turn, if it was sent."""
    if row.state != "sent" or not row.turn:
        return row
    outcome = views.outcome(store, sessions.turn(store, row.turn))
    why = "" if outcome.number else outcome.error
    state = messaging.delivery(store, row.turn)
    return msgspec.structs.replace(row, state=state, why=why, taken_in=outcome.number)


def settle(store: Store, target: str) -> None:
    """Copy what came of the messages to a session, whose turns are about to be deleted."""
    sql = "SELECT * FROM peer_messages WHERE target = ? AND state = 'sent'"
    for row in store.all(MessageRow, sql, target):
        end = as_it_stands(store, row)
        if end.state == "pending":
            end.state, end.why = "dropped", REMOVED
        store.update("peer_messages", row, state=end.state, why=end.why, taken_in=end.taken_in)


def trace(store: Reader, new: MessageRow, last_turn: str | None) -> None:
    """Put a message at the end of every chain that its sender's turn is part of, or refuse it."""
    causes = store.all(MessageRow, _CAUSES, new.sender)
    chain = {id for cause in causes for id in cause.senders()}
    new.hop = 1 + max((cause.hop for cause in causes), default=0)
    new.chain = msgspec.json.encode([*chain, new.sender])
    if new.target in chain:
        why = f"that would be a cycle: a message from {new.target_name} led to this turn"
    elif new.hop > MAX_HOPS:
        why = f"a chain of messages has at most {MAX_HOPS} hops, and the last led to this turn"
    elif store.value(_DOUBTFUL, last_turn):
        why = "this turn may or may not have taken a peer's message, so its chain is unknown"
    else:
        return
    cure = "This lifts when the turn ends. Say it in your final answer, which peers can inspect."
    raise RoostError(Code.FORBIDDEN, why, cure)


def require_rate(store: Reader, new: MessageRow) -> None:
    values = msgspec.structs.asdict(new) | {"since": new.at - HOUR}
    reached = [
        (at + HOUR, why) for why, sql in _RATES.items() for (at,) in store.db.execute(sql, values)
    ]
    if reached:
        until, why = max(reached)
        cure = f"This lifts in {span(math.ceil(until - new.at))}."
        raise RoostError(Code.CONFLICT, f"a limit is reached: {why}", cure, until=until)


def make_room(store: Store, new: MessageRow) -> None:
    """Forget old records, bar those that still wait or that a chain could go on from."""
    sql = f"""DELETE FROM peer_messages WHERE project = ? AND at < ? AND state != 'held'
        AND id NOT IN (SELECT id FROM ({behind("true")}))"""
    store.run(sql, new.project, new.at - KEPT)
    sql = "SELECT count(*) FROM peer_messages WHERE project = ?"
    if store.value(sql, new.project) >= MAX_RECORDS:
        why = f"a project keeps {MAX_RECORDS:,} records of messages, and none can be spared"
        raise RoostError(Code.CONFLICT, why, "This lifts as settled ones turn seven days old.")
