"""Which session a calling process belongs to, and what an agent may do to sessions.

This guards against an agent's mistakes. It is no sandbox against a hostile process of the same
user, which could as well open the store.
"""

import os
from collections.abc import Callable
from typing import get_args

from roost.agents import accounts
from roost.agents.catalog import PROGRAM
from roost.core.calls import Caller
from roost.core.config import Approvals, PeerPolicy
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.sessions import rows
from roost.sessions.launches import SESSION
from roost.sessions.rows import SessionRow

# The session ?1, and those whose agents started it.
LINE = """WITH RECURSIVE line (id) AS (
    SELECT ?1 UNION SELECT parent FROM sessions JOIN line USING (id))"""
# The session ?1, those that its agent started, and so on.
_FAMILY = """WITH RECURSIVE family (id) AS (
    SELECT ?1 UNION SELECT sessions.id FROM family JOIN sessions ON parent = family.id)
    SELECT id FROM family"""
# The sessions whose peer policy is off, and their runs.
_OFF = """SELECT id FROM sessions WHERE peers = 'off'
    UNION ALL SELECT members.run FROM sessions CROSS JOIN members USING (id) WHERE peers = 'off'"""


def identify(store: Reader, pid: int) -> Caller | None:
    """The agent or the flow that a process belongs to. None is the owner."""
    if not (id := session_of(store, pid)):
        return None
    if (session := rows.session(store, id)).is_flow:
        return Caller(f"flow:{session.name}", run=id)
    return Caller(f"agent:{id}", id)


def own_caller(store: Reader) -> Caller:
    """Whose this process is, for a command that reads the store without the daemon."""
    return identify(store, os.getpid()) or Caller("")


def session_of(store: Reader, pid: int) -> str | None:
    """The session that a process belongs to, by its environment, ancestry or POSIX session.

    Only the owner can start a plain program, such as a shell, and what runs there is the owner.
    """
    if not store.value("SELECT 1 FROM sessions"):
        return None
    import psutil

    from roost.core import processes

    def held_by(role: str, pid: int) -> str | None:
        sql = f"""SELECT session, {role}_started FROM generations
            JOIN sessions ON session = sessions.id WHERE {role}_pid = ? AND kind != ?"""
        found = store.run(sql, pid, PROGRAM).fetchall()
        return next((id for id, start in found if processes.find(pid, start)), None)

    try:
        process = psutil.Process(pid)
        marked, leader, ancestor = process.environ().get(SESSION), os.getsid(pid), process.ppid()
    except (psutil.Error, OSError) as error:
        raise RoostError(
            Code.FORBIDDEN, f"the daemon cannot tell who is calling from process {pid}: {error}"
        ) from error
    # A marker that names no session here comes from another ROOST_HOME.
    if store.value("SELECT 1 FROM sessions WHERE id = ? AND kind != ?", marked, PROGRAM):
        return marked
    # The daemon stops at itself and its supervisor. A command that asks about itself goes on up.
    daemon = () if pid == os.getpid() else (os.getpid(), os.getppid())
    while ancestor > 1 and ancestor not in daemon:
        if session := held_by("keeper", ancestor):
            return session
        try:
            ancestor = psutil.Process(ancestor).ppid()
        except psutil.Error:
            break  # another user's process, such as sshd; a keeper is never above one
    return held_by("agent", leader)


def readable_by(store: Reader, caller: Caller) -> Callable[[str], bool]:
    """A test, by id, of whether the caller may see what is said in a session or in a whole run.

    An agent may if that is itself or its descendant, or if neither has its peer policy off.
    """
    if caller.session is None:
        return lambda id: True
    family = {id for (id,) in store.run(_FAMILY, caller.session)}
    if rows.session(store, caller.session).peers == "off":
        return lambda id: id in family
    closed = {id for (id,) in store.run(_OFF)} - family
    return lambda id: id not in closed


def require_reading(store: Reader, caller: Caller, *ids: str) -> None:
    may_read = readable_by(store, caller)
    for id in ids:
        if not may_read(id):
            name = rows.session(store, id).name
            raise _forbidden(f"read {name} while the peer policy of either of them is off")


def readable(store: Reader, caller: Caller, given: str) -> SessionRow:
    row = rows.find(store, given)
    require_reading(store, caller, row.id)
    return row


def require_control(caller: Caller, session: SessionRow) -> None:
    """An agent commands only the sessions that it started."""
    if caller.session is not None and caller.session != session.parent:
        raise _forbidden(f"command {session.name}, which it did not start")


def require_no_keyboard(caller: Caller, session: SessionRow) -> None:
    """Whoever can type into a terminal can run commands and answer its prompts."""
    if caller.session is not None and session.mode == "terminal":
        raise _forbidden("start a terminal, or type into one")


def may_start(own: Approvals, wanted: Approvals) -> bool:
    """Neither `edits` nor `limited` is within the other."""
    return wanted in ("ask", own) or own == "all"


def require_no_more(store: Reader, caller: Caller, wanted: SessionRow, extra: bool) -> None:
    """An agent starts nothing with more authority than its own."""
    if caller.session is None:
        return
    require_no_keyboard(caller, wanted)
    require_own_account(store, caller, wanted)
    require_no_more_peers(store, caller, wanted)
    own = rows.session(store, caller.session)
    if not may_start(own.approvals, wanted.approvals):
        raise _forbidden("start a session whose approvals are laxer than its own")
    if own.chosen().read_only and not wanted.chosen().read_only:
        raise _forbidden("start a session that can write, being read-only itself")
    if own.planning() and not (wanted.chosen().plan or wanted.chosen().read_only):
        raise _forbidden("start a session that can write, while it is in plan mode itself")
    if extra:
        raise _forbidden("pass arguments to another agent's program")


def laxer(one: PeerPolicy, other: PeerPolicy) -> bool:
    strictest_first = get_args(PeerPolicy)
    return strictest_first.index(one) > strictest_first.index(other)


def require_no_more_peers(store: Reader, caller: Caller, wanted: SessionRow) -> None:
    if caller.session and laxer(wanted.peers, rows.session(store, caller.session).peers):
        raise _forbidden("start a session whose peer policy is laxer than its own")


def require_own_account(store: Reader, caller: Caller, wanted: SessionRow) -> None:
    own = caller.session and rows.session(store, caller.session)
    if own and wanted.kind in accounts.HOMES and wanted.account != own.account:
        raise _forbidden(f"use the account {wanted.account or accounts.OWN}, which is not its own")


def reach(store: Reader, caller: Caller) -> str | None:
    """The one directory whose files the daemon reads for an agent, which may be in a sandbox."""
    return rows.session(store, caller.session).cwd if caller.session else None


def require_writing(store: Reader, caller: Caller) -> None:
    if caller.session is not None and rows.session(store, caller.session).chosen().read_only:
        raise _forbidden("make a worktree, being read-only")


def _forbidden(what: str) -> RoostError:
    return RoostError(Code.FORBIDDEN, f"an agent cannot {what}", "Ask the person you work for.")
