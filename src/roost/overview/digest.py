"""What happened while the user was away. `roost status` reads it too, with no daemon."""

import asyncio
from collections.abc import Callable

from roost.approvals import evidence
from roost.core import config, lookback, zones
from roost.core.calls import Call, handles
from roost.core.store import Reader
from roost.core.style import line
from roost.overview.api import BAD, Decided, Digest, Digested, Outcome, ShowDigest
from roost.sessions.engine import Engine
from roost.usage import ledger

MOST = 100  # outcomes, and decisions
LINE = 200  # cells of each
ANSWERS = 10_000  # the latest, from which the decisions are gathered

# A turn that a limit cut off goes on in another, and one that was withdrawn never began.
_ENDED = """FROM turns INDEXED BY turns_by_end JOIN sessions ON sessions.id = session
    WHERE ended >= ?1 AND joined IS NULL AND state != 'dropped' AND NOT hidden AND run IS NULL"""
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


class Digests:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @handles(ShowDigest)
    async def show(self, request: ShowDigest, call: Call) -> Digested:
        def digested(store: Reader) -> Digested:
            digest = read(store, since, lambda _: True)
            return Digested(digest, _decisions(store, digest))

        settings = await asyncio.to_thread(config.load, self._engine.home.config)
        zone = zones.zone(zones.of_client(settings.timezone, call.origin.variables()))
        since = lookback.parse(request.since, zone) or 0
        return await self._engine.store.read(digested)


def read(store: Reader, since: float, may_read: Callable[[str], bool]) -> Digest:
    sql = f"SELECT count(*), count(*) FILTER (WHERE state IN {BAD}) {_ENDED}"
    turns, failed = store.run(sql, since).fetchone()
    outcomes, total = [], 0
    for whose, name, kind, state, at, id, total in store.run(_OUTCOMES, since).fetchall():  # noqa: B007
        if not may_read(whose):
            continue
        verdict, text = store.run(_SAID[kind], id).fetchone()
        state = verdict or ("failed" if state == "rejected" else state)
        outcomes.append(Outcome(whose, name, kind, state, at, line(text, LINE)))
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


def _decisions(store: Reader, digest: Digest) -> list[Decided]:
    # With some to spare, since what a policy left for a person is among them.
    wanted = min(digest.allowed + digest.denied + digest.consents + MOST, ANSWERS)
    alike: dict[tuple[str, ...], Decided] = {}
    for one in reversed(evidence.latest(store, None, wanted)):
        if one.at >= digest.since and one.decision != "left":
            key = one.session, one.why, one.summary if one.decision == "deny" else ""
            alike.setdefault(key, Decided(one, 0)).times += 1
    return sorted(alike.values(), key=lambda one: one.latest.decision != "deny")[:MOST]
