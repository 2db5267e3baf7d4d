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
from roost.sessions import render, rows, views
from roost.sessions.api import NEEDS_YOU, Session


class Summary(Struct):
    daemon: Daemon | None
    sessions: list[Session] = []
    items: list[Item] = []


def open_store(home: Home) -> Reader | None:
    """The store to read, or None before the first daemon has made one."""
    try:
        store = Reader(home.database) if os.path.exists(home.database) else None
    except sqlite3.Error as error:
        raise RoostError(Code.FAILED, f"cannot read {home.database}: {error}") from error
    return store if store and store.version else None


def summary(home: Home, daemon: Daemon | None) -> Summary:
    if (store := open_store(home)) is None:
        return Summary(daemon)
    store.run("BEGIN")  # one instant, while the daemon goes on writing
    sessions = {session.id: session for session in views.listing(store)}
    for held in [] if daemon else rows.generations(store):
        # No daemon has been there to notice a death, so the store may be behind.
        if held.agent_pid and not processes.find(held.agent_pid, held.agent_started):
            gone = sessions[held.session]
            gone.state, gone.runtime.state = "needs_action", "lost"
            gone.reason = gone.runtime.reason = "its agent ended while no daemon was running"
    alive = [row for row in items.pending(store) if sessions[row.session].runtime.state != "lost"]
    return Summary(daemon, list(sessions.values()), [items.view(store, row) for row in alive])


def candidates(home: Home, holds: Holds) -> list[str]:
    """What a shell may complete a value of this kind to."""
    with suppress(RoostError):
        if holds == "agent":
            return choice.names(config.load(home.config))
        if holds == "session" and (store := open_store(home)):
            return [row.name for row in rows.sessions(store, ended=True)]
        if holds == "item" and (store := open_store(home)):
            return [row.id for row in items.pending(store)]
    return []


def show(found: Summary, style: Style) -> str:
    states = Counter(render.state(session, style) for session in found.sessions)
    stopped = "not running; the next command that needs it starts it"
    waiting = len(found.items) + sum(one.state == "needs_action" for one in found.sessions)
    head = style.facts(
        {
            "daemon": f"running, pid {found.daemon.pid}" if found.daemon else stopped,
            "sessions": ", ".join(f"{number} {state}" for state, number in states.items())
            or "none",
            "inbox": f"{waiting} waiting: roost inbox" if waiting else "empty",
        }
    )
    needy = [session for session in found.sessions if session.state in NEEDS_YOU]
    return f"{head}\n\n{render.table(needy, style)}" if needy else head
