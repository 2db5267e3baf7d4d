"""A session at a usage limit: it pauses, and goes on by itself.

The commit that ends the cut-off turn also queues its *continuation*, first in line, and pauses the
session. That is an ordinary message, which the cut-off turn has `joined`, so waiters follow it and
it is sent exactly once like any other. All that the alarm does is lift the pause.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from itertools import takewhile
from typing import TYPE_CHECKING

from roost.agents.signals import Ended, Limit
from roost.core import clock, zones
from roost.core.alarms import Alarm
from roost.core.errors import RoostError
from roost.core.paths import Home
from roost.core.store import Reader
from roost.sessions import origins, rows
from roost.sessions.api import Pause
from roost.sessions.reconcile import RESUME

if TYPE_CHECKING:
    from roost.sessions.conversation import Conversation
    from roost.sessions.engine import Engine

CAUSE = "limit"
CONTINUE = (
    "A usage limit cut off your work on the last request. Go on with it from where you stopped, "
    "without repeating what is done."
)
GRACE = 2.0  # seconds after a reset, for a clock that is a little ahead of the vendor's
FIRST_TRY, LONGEST_WAIT = 60.0, 3600.0  # with no reset to go by, the wait doubles between these
TRIES = 16  # in a row, or some ten hours. A limit that outlasts them, as of credit, needs a person.

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# As in `resets Jan 6, 4pm (Europe/Berlin)` and `try again at Jan 6th, 2027 11:27 PM`.
_WHEN = re.compile(
    rf"(?:resets|again at) (?:(?P<month>{'|'.join(_MONTHS)}) (?P<day>\d+)\w*,? "
    r"(?:(?P<year>\d{4}),? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m|[AP]M)(?: \((?P<zone>[\w/+-]+)\))?"
)
_PAUSES = f"""FROM sessions, json_each(CAST(pauses AS TEXT))
    WHERE length(pauses) > 2 AND value ->> 'cause' = '{CAUSE}'"""


def end_turn(engine: "Engine", it: "Conversation", ended: Ended) -> None:
    """Finish the running turn, and act on what its end says of the limit."""
    session, turns = it.session, it.turns
    turn, waiting = turns.running, turns.continuation()
    assert turn
    turns.finish(turn, ended)
    # An aside has a person waiting for it, and a session that is being stopped has no later.
    if ended.limit and not session.hidden and it.going:
        turns.continue_later(turn, CONTINUE if ended.limit.kept else None)
        it.pause(_pause(engine.home, engine.store, session, ended.limit, ended.error))
        Alarm.reset_all()
    elif ended.status == "done":
        if waiting and session.mode == "terminal":  # a person went on there, or the TUI by itself
            turns.supersede(waiting, turn)
        it.lift(CAUSE)


def cancel(it: "Conversation", why: str, keep_pause: bool = False) -> None:
    """Drop the continuation. With `keep_pause`, other messages go on waiting for the reset."""
    if waiting := it.turns.continuation():
        it.turns.drop(waiting, why)
    if not (keep_pause and it.turns.where("queued")):
        it.lift(CAUSE)


def next_reset(store: Reader) -> float | None:
    due: float | None = store.value(f"SELECT min(value ->> 'until') {_PAUSES}")
    return due


async def go_on(engine: "Engine") -> None:
    sql = f"SELECT sessions.id {_PAUSES} AND value ->> 'until' <= ? LIMIT 1"
    if id := engine.store.value(sql, clock.now()):
        with engine.change(id, "limit.reset") as conversation:
            conversation.unpause(CAUSE)


def _pause(home: Home, store: Reader, session: rows.SessionRow, limit: Limit, words: str) -> Pause:
    now, origin = clock.now(), origins.kept(home, session.id)
    local = zones.of_client(None, origin.variables() if origin else {})
    resets = limit.resets or time_in(words, now, local)
    reason = f"{session.login} is at its usage limit"
    steps = f"{RESUME}  or  roost session switch {{name}} AGENT@ACCOUNT"
    if resets and resets > now:
        return Pause("limit", reason, resets + GRACE, steps)
    sql = """SELECT joined FROM turns WHERE session = ? AND number IS NOT NULL
        ORDER BY number DESC LIMIT ?"""
    tries = len(list(takewhile(any, store.run(sql, session.id, TRIES + 1).fetchall())))
    if tries > TRIES:
        return Pause("limit", f"{reason}, after {TRIES} tries: {words}", None, steps)
    wait = min(FIRST_TRY * 2 ** (tries - 1), LONGEST_WAIT)
    return Pause("limit", f"{reason}, and does not say until when", now + wait, steps)


def time_in(words: str, now: float, local: str | None) -> float | None:
    """The end of the minute that an agent names for a reset, in its own zone unless it says."""
    if not (found := _WHEN.search(words)):
        return None
    with suppress(RoostError, ValueError):
        return _next(found, now, zones.zone(found["zone"] or local)).timestamp() + 60
    return None


def _next(found: re.Match[str], now: float, zone: tzinfo) -> datetime:
    hour = int(found["hour"]) % 12 + 12 * (found["half"].lower() == "pm")
    # A time that has only just passed is no time tomorrow: the vendor is late.
    lately = datetime.fromtimestamp(now - LONGEST_WAIT, zone)
    then = lately.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if not found["month"]:
        return then + timedelta(days=then < lately)
    month = _MONTHS.index(found["month"]) + 1
    year = int(found["year"] or then.year + (month < then.month))
    return then.replace(year, month, int(found["day"]))
