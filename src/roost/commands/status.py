"""`roost status`: a summary read straight from the store, whether or not a daemon runs."""

import os
import sqlite3
from collections import Counter
from contextlib import suppress

from msgspec import Struct

from roost.agents import choice
from roost.core import config, processes
from roost.core.api import Daemon
from roost.core.errors import Code, RoostError
from roost.core.operations import Holds
from roost.core.paths import Home
from roost.core.store import Reader
from roost.core.style import Style
from roost.inbox import items
from roost.inbox.api import Item
from roost.runs import finding, hosts
from roost.runs import render as run_render
from roost.runs import rows as run_rows
from roost.runs import views as run_views
from roost.runs.api import Run
from roost.sessions import origins, render, rows, views
from roost.sessions.api import NEEDS_YOU, Session
from roost.sessions.keepers import Place
from roost.sessions.reconcile import Evidence, reconcile


class Summary(Struct):
    daemon: Daemon | None
    sessions: list[Session] = []
    items: list[Item] = []
    runs: list[Run] = []
    away: bool = False


def open_store(home: Home) -> Reader | None:
    """The store to read, or None before the first daemon has made one."""
    try:
        store = Reader(home.database) if os.path.exists(home.database) else None
    except sqlite3.Error as error:
        raise RoostError(Code.FAILED, f"cannot read {home.database}: {error}") from error
    return store if store and store.version else None


def summary(home: Home, daemon: Daemon | None, since: float | None = None) -> Summary:
    if (store := open_store(home)) is None:
        return Summary(daemon)
    store.run("BEGIN")  # one instant, while the daemon goes on writing
    sessions = {session.id: session for session in views.listing(store)}
    runs = {row.id: run_views.run(store, row, brief=True) for row in run_rows.unended(store)}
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
            gone.state, gone.runtime.state = "needs_action", verdict.state
            gone.reason = gone.runtime.reason = verdict.reason
    for one in [] if daemon else sessions.values():
        if one.runtime.state == "parked" and not origins.kept(home, one.id):
            one.state, one.runtime.state = "needs_action", "lost"
            one.reason = one.runtime.reason = origins.GONE
    sessions = {id: one for id, one in sessions.items() if one.runtime.state != "ended"}
    held_by = {id for id, one in sessions.items() if one.runtime.state != "lost"}
    alive = [row for row in items.pending(store) if row.session in held_by | runs.keys()]
    waiting = [items.view(store, row) for row in alive]
    away = hosts.everywhere(store).all
    return Summary(daemon, list(sessions.values()), waiting, list(runs.values()), away)


def candidates(home: Home, holds: Holds) -> list[str]:
    """What a shell may complete a value of this kind to."""
    with suppress(RoostError):
        if holds == "agent":
            return [*choice.names(settings := config.load(home.config)), *settings.presets]
        if holds == "session" and (store := open_store(home)):
            return [row.name for row in rows.sessions(store, ended=True)]
        if holds == "project" and (store := open_store(home)):
            return [name for (name,) in store.run("SELECT name FROM projects")]
        if holds == "item" and (store := open_store(home)):
            return [row.id for row in items.pending(store)]
        if holds == "run" and (store := open_store(home)):
            return [name for (name,) in store.run("SELECT name FROM runs WHERE number > 0")]
        if holds == "flow":
            return list(finding.named(finding.places(os.getcwd(), home.config)))
    return []


def show(found: Summary, style: Style) -> str:
    states = Counter(render.state(session, style) for session in found.sessions)
    stopped = "not running; the next command that needs it starts it"
    asking = {item.session for item in found.items}
    waiting = len(found.items) + sum(
        one.state in NEEDS_YOU and one.id not in asking for one in found.sessions
    )
    waiting += sum(run.state == "interrupted" for run in found.runs)
    runs = Counter(run_render.state(run, style) for run in found.runs)
    head = style.facts(
        {
            "daemon": f"running, pid {found.daemon.pid}" if found.daemon else stopped,
            "sessions": ", ".join(f"{number} {state}" for state, number in states.items())
            or "none",
            "runs": ", ".join(f"{number} {state}" for state, number in runs.items()),
            "inbox": f"{waiting} waiting: roost inbox" if waiting else "empty",
            "away": "runs' questions go unanswered until `roost away off`" * found.away,
        }
    )
    needy = [session for session in found.sessions if session.state in NEEDS_YOU]
    return f"{head}\n\n{render.table(needy, style)}" if needy else head
