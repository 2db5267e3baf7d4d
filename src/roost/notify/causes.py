"""What is worth telling about a session now."""

import math
from typing import Literal

from msgspec import Struct

from roost.core.store import Reader
from roost.inbox import items
from roost.notify.targets import TargetRow
from roost.sessions import rows, views
from roost.sessions.api import IN_DOUBT, NEEDS_YOU
from roost.sessions.rows import SessionRow

Topic = Literal["needs", "finished", "limits"]

_ITEMS = {"approval": "needs an approval", "question": "has a question", "form": "has a form"}
_STATES = {
    "needs_approval": "asks for your consent",
    "needs_answer": "has a question",
    "needs_action": "needs you",
    "done": "has finished",
    "done_followups": "has finished, with follow-ups",
    "done_caveats": "has finished, with caveats",
}
_PAUSES = {"cap": "is paused by a cost cap", "limit": "is paused at a usage limit"}
_RUNS = {
    "interrupted": "was interrupted",
    "failed": "has failed",
    "crashed": "has crashed",
    "budget": "has used up its budget",
    "done": "has finished",
}


class Cause(Struct):
    """`key` is the same for as long as the cause lasts, and is never that of another.

    `what` is in Roost's own words. `quote`, and the `item`'s request, are transcript text.
    """

    key: str
    what: str
    quote: str = ""
    topic: Topic = "needs"
    item: str | None = None
    since: float = math.inf  # where it is known; what is older than a target is no news to it

    def concerns(self, target: TargetRow) -> bool:
        return self.since >= target.added and (self.topic == "needs" or getattr(target, self.topic))


def of(store: Reader, session: str) -> list[Cause]:
    if not (row := rows.get(store, session)):
        return []
    sql = "SELECT id, kind FROM items WHERE session = ? AND state = 'pending' ORDER BY asked"
    asked = [Cause(id, _ITEMS[kind], item=id) for id, kind in store.run(sql, session)]
    if row.is_flow:
        return asked + _of_run(store, session)
    return [] if row.hidden else asked or _of_state(store, row)


def wording(store: Reader, cause: Cause) -> str:
    """The transcript's words on it, whole."""
    if item := cause.item and items.get(store, cause.item):
        request = item.asks()
        return request.title if request.format == "diff" else request.wording
    return cause.quote


def _of_run(store: Reader, id: str) -> list[Cause]:
    sql = """SELECT iif(state = 'ended', how, state), execution, why, updated
        FROM runs WHERE id = ?"""
    return [
        Cause(
            f"{how}:{number}", _RUNS[how], why, "finished" if how == "done" else "needs", None, at
        )
        for how, number, why, at in store.run(sql, id)
        if how in _RUNS
    ]


def _of_state(store: Reader, row: SessionRow) -> list[Cause]:
    if row.runtime == "ended":
        if not row.is_program or row.exit_status is None:
            return []
        key = f"exit:{row.generation}"
        if row.exit_status:
            return [Cause(key, f"has exited with status {row.exit_status}")]
        return [Cause(key, _STATES["done"], topic="finished")]
    session = views.session(store, row, brief=True)
    state, reason = session.state, session.reason
    if pause := next((pause for pause in session.pauses if pause.reason == reason), None):
        key = f"{pause.cause}:{_latest(store, row, 'paused')}"
        return [Cause(key, _PAUSES[pause.cause], reason, "limits" if pause.until else "needs")]
    if state not in _STATES or (row.run and row.runtime != "conflict"):
        return []  # its flow hears of the rest, and decides
    if row.runtime == "lost":  # it can be parked and lost again with no launch in between
        return [Cause(f"lost:{_latest(store, row, 'runtime')}", "was lost", reason)]
    if row.runtime not in ("live", "parked"):
        return [Cause(f"{row.runtime}:{row.generation}", _STATES[state], reason)]
    if reason == IN_DOUBT:
        doubted = (turn.id for turn in rows.open_turns(store, row.id) if turn.state == "unknown")
        return [Cause(f"doubt:{next(doubted, '')}", f"needs you: {IN_DOUBT}")]
    on_screen = row.activity and reason.startswith(row.activity_reason) and not session.in_prose
    if on_screen and state in NEEDS_YOU:
        return [Cause(f"screen:{_latest(store, row, 'activity')}", "waits in its terminal", reason)]
    turn = rows.turn(store, row.last_turn) if row.last_turn else None
    if turn is None or (state not in NEEDS_YOU and row.seen == turn.id):
        return []
    if session.in_prose and row.asking and turn.verdict not in NEEDS_YOU:
        turn = rows.turn(store, row.asking)  # it is still the same question
    what = _STATES[state] if turn.state == "done" else "has failed"
    if session.answers_peer:
        what += " after a peer's message"
    topic: Topic = "needs" if state in NEEDS_YOU else "finished"
    return [Cause(f"turn:{turn.id}", what, reason or turn.text, topic, since=turn.ended or 0)]


def _latest(store: Reader, row: SessionRow, kind: str) -> int | None:
    """Its last event of this kind, which tells one spell in a state from the next."""
    sql = "SELECT seq FROM events WHERE session = ? AND kind = ? ORDER BY seq DESC LIMIT 1"
    seq: int | None = store.value(sql, row.id, kind)
    return seq
