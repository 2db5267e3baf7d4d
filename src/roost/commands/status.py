"""`roost status`: a summary read straight from the store, whether or not a daemon runs."""

import os
import sqlite3
from collections import Counter
from contextlib import suppress

from msgspec import Struct

from roost.agents import accounts, choice
from roost.core import clock, config, lookback, processes
from roost.core.api import Daemon
from roost.core.errors import Code, RoostError
from roost.core.operations import Holds
from roost.core.paths import Home
from roost.core.schema.work import ANY_OPEN
from roost.core.store import Reader
from roost.core.style import Style, age, safe
from roost.inbox import items
from roost.inbox.api import Item
from roost.inbox.render import summary as item_summary
from roost.notify import targets
from roost.notify.api import Target
from roost.notify.render import outcome as target_outcome
from roost.overview import digest
from roost.overview import render as digest_render
from roost.overview.api import BAD, SINCE, Digest
from roost.runs import finding, hosts
from roost.runs import render as run_render
from roost.runs import rows as run_rows
from roost.runs import views as run_views
from roost.runs.api import Run
from roost.services import file as services
from roost.sessions import authority, lists, origins, render, rows, views
from roost.sessions.api import NEEDS_YOU, RuntimeState, Session, WorkNote
from roost.sessions.keepers import Place
from roost.sessions.reconcile import Evidence, reconcile

Row = tuple[str, str, str, str]

ROWS = 15  # in each section, so that the whole fits a screen or two


class Summary(Struct):
    daemon: Daemon | None
    sessions: list[Session] = []
    items: list[Item] = []
    runs: list[Run] = []
    works: list[WorkNote] = []
    away: bool = False
    digest: Digest | None = None
    failing_targets: list[Target] = []


def open_store(home: Home) -> Reader | None:
    """The store to read, or None before the first daemon has made one."""
    try:
        store = Reader(home.database) if os.path.exists(home.database) else None
    except sqlite3.Error as error:
        raise RoostError(Code.FAILED, f"cannot read {home.database}: {error}") from error
    return store if store and store.version else None


def summary(home: Home, daemon: Daemon | None, since: str | None, style: Style) -> Summary:
    start = lookback.parse(SINCE if since is None else since, style.timezone()) or 0
    if (store := open_store(home)) is None:
        return Summary(daemon)
    store.run("BEGIN")  # one instant, while the daemon goes on writing
    caller = authority.own_caller(store)
    may_read = authority.readable_by(store, caller)
    sessions = {session.id: session for session in views.listing(store) if may_read(session.id)}
    unended = (row for row in run_rows.unended(store) if may_read(row.id))
    runs = {row.id: run_views.run(store, row, brief=True) for row in unended}
    for held in [] if daemon else rows.generations(store):
        # No daemon has been there to notice a death, so the store may be behind.
        rebooted = held.boot not in (None, processes.boot())
        if held.agent_pid and (rebooted or not processes.find(held.agent_pid, held.agent_started)):
            if run := runs.get(held.session):
                run.state, run.pid = "interrupted", None
            if not (gone := sessions.get(held.session)):
                continue
            row = rows.session(store, held.session)
            seen = Evidence(
                program=row.is_program,
                terminal=row.mode == "terminal",
                rebooted=rebooted,
                exit=Place(home, held.id).exit().status,
                locked=False,
                keeper="gone",
            )
            verdict = reconcile(seen)
            _lose(gone, verdict.state, verdict.reason)
    for one in [] if daemon else sessions.values():
        if one.runtime.state == "parked" and not origins.kept(home, one.id):
            _lose(one, "lost", origins.GONE)
    sessions = {id: one for id, one in sessions.items() if one.runtime.state != "ended"}
    held_by = {id for id, one in sessions.items() if one.runtime.state != "lost"}
    held_by |= runs.keys()
    alive = [row for row in items.pending(store) if row.own or row.session in held_by]
    waiting = [items.view(store, row) for row in alive if may_read(row.session)]
    return Summary(
        daemon=daemon,
        sessions=sorted(sessions.values(), key=views.urgency),
        items=waiting,
        runs=list(runs.values()),
        works=[] if caller.session else _stalled(store),
        away=hosts.everywhere(store).all,
        digest=digest.read(store, start, may_read),
        failing_targets=targets.failing(store),
    )


def _stalled(store: Reader) -> list[WorkNote]:
    if not store.value(ANY_OPEN):
        return []
    from roost.teamwork.work import stalls

    return stalls.notes(store)


def _lose(session: Session, state: RuntimeState, reason: str) -> None:
    """Nobody knows when it happened, so it has no `waiting_since`."""
    session.state, session.runtime.state = "needs_action", state
    session.reason = session.runtime.reason = reason
    session.in_prose, session.waiting_since = False, None


def candidates(home: Home, holds: Holds) -> list[str]:
    """What a shell may complete a value of this kind to."""
    with suppress(RoostError):
        if holds == "agent":
            logins = [f"{kind}@{name}" for kind in accounts.HOMES for name in accounts.names(home)]
            return [*choice.names(settings := config.load(home.config)), *settings.presets, *logins]
        if holds == "account":
            return [accounts.OWN, *accounts.names(home)]
        if holds == "schedule" and (store := open_store(home)):
            return [name for (name,) in store.run("SELECT name FROM schedules")]
        if holds == "session" and (store := open_store(home)):
            return [row.name for row in rows.sessions(store, ended=True)]
        if holds == "project" and (store := open_store(home)):
            return [name for (name,) in store.run("SELECT name FROM projects")]
        if holds == "item" and (store := open_store(home)):
            return [row.id for row in items.pending(store)]
        if holds == "run" and (store := open_store(home)):
            return [name for (name,) in store.run("SELECT name FROM runs WHERE number > 0")]
        if holds == "work" and (store := open_store(home)):
            return [work for (work,) in store.run("SELECT id FROM works")]
        if holds == "service":
            return list(services.load(home).written)
        if holds == "flow":
            return list(finding.named(finding.places(os.getcwd(), home.config)))
    return []


def show(found: Summary, style: Style) -> str:
    states = Counter(render.state(session, style) for session in found.sessions)
    stopped = "not running; the next command that needs it starts it"
    needy, busy = _needy(found, style), _busy(found, style)
    unseen = sum(map(lists.is_news, found.sessions))
    inbox = {"waiting": len(needy), "finished unseen": unseen}
    waiting = ", ".join(f"{number} {what}" for what, number in inbox.items() if number)
    runs = Counter(run_render.state(run, style) for run in found.runs)
    head = style.facts(
        {
            "daemon": f"running, pid {found.daemon.pid}" if found.daemon else stopped,
            "sessions": ", ".join(f"{number} {state}" for state, number in states.items())
            or "none",
            "runs": ", ".join(f"{number} {state}" for state, number in runs.items()),
            "inbox": f"{waiting}: roost inbox" if waiting else "empty",
            "away": "runs' questions go unanswered until `roost away off`" * found.away,
            "notify": "; ".join(
                style.paint("red", safe(f"{one.name} {target_outcome(one)}"))
                for one in found.failing_targets
            ),
        }
    )
    sections = [head, _section(("NEEDS YOU", "STATE", "FOR", "WHY"), needy, style)]
    sections.append(_section(("AT WORK", "STATE", "FOR", ""), busy, style))
    if past := found.digest:
        # One whose last turn is why it needs you has been told of already.
        told = {one.name for one in found.sessions if one.state in NEEDS_YOU and one.in_prose}
        untold = (one for one in past.outcomes if one.name not in told or one.state in BAD)
        ended = [digest_render.row(one, style) for one in untold]
        sections.append(style.facts(digest_render.facts(past, style)))
        sections.append(_section(("ENDED", "HOW", "AGO", ""), ended, style, past.more))
    return "\n\n".join(filter(None, sections))


def _needy(found: Summary, style: Style) -> list[Row]:
    """Longest wait first."""
    asking = {item.session for item in found.items}
    waits = [
        (item.asked_at, item.session_name, style.paint("yellow", item.kind), item_summary(item))
        for item in found.items
    ]
    waits += (
        (one.waiting_since or 0, one.name, render.state(one, style), one.reason)
        for one in found.sessions
        if one.state in NEEDS_YOU and one.id not in asking
    )
    waits += (
        (run.updated_at, run.name, run_render.state(run, style), run.why)
        for run in found.runs
        if run.state == "interrupted"
    )
    waits += (  # the command comes first, since the end of a row may be cut off
        (work.since, work.id, style.paint("yellow", work.kind), f"{work.next} ({work.why})")
        for work in found.works
    )
    now = clock.now()
    return [
        (style.bold(name), state, age(now - at) if at else "?", why)
        for at, name, state, why in sorted(waits)
    ]


def _busy(found: Summary, style: Style) -> list[Row]:
    now = clock.now()
    return [
        (
            style.bold(one.name),
            render.state(one, style),
            age(now - one.updated_at),
            render.why(one, style),
        )
        for one in found.sessions
        if one.state == "working"
    ] + [
        (style.bold(run.name), run_render.state(run, style), age(now - run.created_at), run.task)
        for run in found.runs
        if run.state != "interrupted" and not run.waiting
    ]


def _section(header: Row, rows: list[Row], style: Style, more: int = 0) -> str:
    more += len(rows[ROWS:])
    rest = style.dim(f"\nand {more:,} more") if more else ""
    return style.table(header, rows[:ROWS]) + rest if rows else ""
