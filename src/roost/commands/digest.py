"""What happened while the user was away, for `roost status`."""

from collections.abc import Callable

from msgspec import Struct

from roost.core import clock
from roost.core.store import Reader
from roost.core.style import Style, age, count, line
from roost.sessions import render
from roost.sessions.api import NEEDS_YOU
from roost.usage import ledger
from roost.usage.api import Amount
from roost.usage.render import amount

SINCE = "24h"  # the default, which takes in an evening, the night and a late morning
MOST = 100  # outcomes, in JSON
LINE = 200  # cells of each

# A turn that a limit cut off goes on in another, and one that was withdrawn never began.
_ENDED = """FROM turns INDEXED BY turns_by_end JOIN sessions ON sessions.id = session
    WHERE ended >= ?1 AND joined IS NULL AND state != 'dropped' AND NOT hidden AND run IS NULL"""
BAD = ("failed", "rejected", "crashed", "budget", "refused")
_OUTCOMES = f"""SELECT *, count(*) OVER () FROM (
        SELECT session, name, 'session', state, max(ended) AS at, turns.id AS id {_ENDED}
        GROUP BY session, state IN {BAD}
        UNION ALL SELECT id, name, 'run', how, updated, id FROM runs
        WHERE state = 'ended' AND updated >= ?1 AND number > 0)
    ORDER BY state IN {BAD} DESC, at DESC LIMIT {MOST}"""
_SAID = {
    "session": f"""SELECT verdict, coalesce(nullif(error, ''), nullif(verdict_reason, ''),
        substr(text, 1, {4 * LINE})) FROM turns WHERE id = ?""",
    "run": f"""SELECT NULL, coalesce(nullif(why, ''), substr(task, 1, {4 * LINE}))
        FROM runs WHERE id = ?""",
}
_AUTOMATIC = """SELECT CAST(answer AS TEXT) LIKE '{"decision":"deny"%', count(*) FROM items
    WHERE closed >= ? AND by GLOB 'policy:*' GROUP BY 1"""
_FIRED = """SELECT count(*) FROM (SELECT sender, joined FROM turns WHERE ended >= ?
        UNION ALL SELECT sender, joined FROM turns INDEXED BY turns_open
        WHERE state IN ('queued', 'sent', 'running', 'unknown'))
    WHERE sender GLOB 'schedule:*' AND joined IS NULL"""


class Outcome(Struct):
    """How a run ended, or the latest of a session's turns to fail, or to end otherwise."""

    name: str
    kind: str
    state: str
    at: float
    text: str


class Digest(Struct, kw_only=True):
    """`outcomes` has the failures, then the newest; `more` were left out."""

    since: float
    turns: int
    failed_turns: int
    outcomes: list[Outcome]
    more: int
    allowed: int  # these three, by a policy
    denied: int
    consents: int
    schedules_fired: int
    usage: Amount


def read(store: Reader, since: float, may_read: Callable[[str], bool]) -> Digest:
    sql = f"SELECT count(*), count(*) FILTER (WHERE state IN {BAD}) {_ENDED}"
    turns, failed = store.run(sql, since).fetchone()
    outcomes, total = [], 0
    for whose, name, kind, state, at, id, total in store.run(_OUTCOMES, since).fetchall():  # noqa: B007
        if not may_read(whose):
            continue
        verdict, text = store.run(_SAID[kind], id).fetchone()
        state = verdict or ("failed" if state == "rejected" else state)
        outcomes.append(Outcome(name, kind, state, at, line(text, LINE)))
    automatic = dict(store.run(_AUTOMATIC, since).fetchall())
    consents = "SELECT count(*) FROM consents WHERE state = 'given' AND closed >= ?"
    refusals = "SELECT count(*) FROM refusals WHERE at >= ?"
    return Digest(
        since=since,
        turns=turns,
        failed_turns=failed,
        outcomes=outcomes,
        more=total - len(outcomes),
        allowed=automatic.get(0, 0),
        denied=automatic.get(1, 0) + store.value(refusals, since),
        consents=store.value(consents, since),
        schedules_fired=store.value(_FIRED, since),
        usage=ledger.total(store, since),
    )


def facts(digest: Digest, style: Style) -> dict[str, object]:
    automatic = {"allowed": digest.allowed, "denied": digest.denied}
    automatic["given in prose"] = digest.consents
    answered = ", ".join(f"{number:,} {what}" for what, number in automatic.items() if number)
    failed = f", {digest.failed_turns:,} failed" if digest.failed_turns else ""
    return {
        "since": f"{style.time(digest.since)}, {age(clock.now() - digest.since)} ago"
        if digest.since
        else "the beginning",
        "turns": f"{digest.turns:,} ended{failed}",
        "approvals": answered and f"{answered}, without you",
        "schedules": count(digest.schedules_fired, "firing") if digest.schedules_fired else "",
        "cost": amount(digest.usage),
    }


def row(outcome: Outcome, style: Style) -> tuple[str, str, str, str]:
    colour = "red" if outcome.state in BAD else "green" if "done" in outcome.state else "dim"
    # Whether it still asks, or works, is for the sections on the present to say.
    words = "asked" if outcome.state in NEEDS_YOU else render.words(outcome.state)
    state = style.paint(colour, "reported" if outcome.state == "working" else words)
    return style.bold(outcome.name), state, age(clock.now() - outcome.at), outcome.text
