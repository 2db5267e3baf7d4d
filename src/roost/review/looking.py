"""The operations that only look at a session's files: diff and path."""

import asyncio
import os

from roost.core import naming
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.core.style import some
from roost.projects import diffs, snapshots
from roost.projects import rows as projects
from roost.projects.git import Git, printable
from roost.projects.locating import locate, require_directory
from roost.projects.rows import CheckoutRow
from roost.projects.work.pending import mismatch, require_there
from roost.review import api, rows
from roost.review.conflicts import git_for
from roost.sessions import authority, views
from roost.sessions import rows as sessions
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow

MAX_NOTES = 10


def find(store: Reader, given: str) -> SessionRow:
    """A session, or else the one that stands for a run, which is reviewed in the same way."""
    try:
        return sessions.find(store, given)
    except RoostError:
        run = store.value("SELECT id FROM runs WHERE ? IN (id, name)", naming.fold(given))
        if not run:
            raise
        return sessions.session(store, run)


def require_own_work(store: Reader, row: SessionRow) -> None:
    """Refuse a run whose work is all in the worktrees of its sessions."""
    checkout = projects.checkout(store, row.checkout)
    if not row.is_flow or (checkout and checkout.own):
        return
    sql = """SELECT name FROM members JOIN sessions USING (id)
        JOIN checkouts ON checkouts.id = checkout
        WHERE members.run = ? AND own NOT NULL ORDER BY created"""
    if names := [name for (name,) in store.run(sql, row.id)]:
        raise RoostError(
            Code.INVALID_INPUT,
            f"the work of {row.name} is in the worktrees of its sessions",
            f"Name one of {some(names, 20)}.",
        )


async def checkpointed(engine: Engine, given: str) -> SessionRow:
    """The session, once its last turn's checkpoint has been taken."""
    id = find(engine.store, given).id
    while rows.owed(engine.store, id):
        await engine.log.changed([id])
    return sessions.session(engine.store, id)


class Looking:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.store

    @handles(api.Locate)
    async def path(self, request: api.Locate, call: Call) -> api.Located:
        row = find(self._store, request.session)
        if not await asyncio.to_thread(os.path.isdir, row.cwd):
            raise RoostError(Code.NOT_FOUND, f"the directory of {row.name}, {row.cwd}, is gone")
        return api.Located(row.cwd)

    @handles(api.Progress)
    def progress(self, request: api.Progress, call: Call) -> api.Said:
        return api.Said(*self._engine.jobs.progress(request.key, request.place))

    @handles(api.Diff)
    async def diff(self, request: api.Diff, call: Call) -> api.Diffed:
        store, row = self._store, await checkpointed(self._engine, request.session)
        authority.require_reading(store, call.caller, row.id)
        require_own_work(store, row)
        checkout = projects.checkout(store, row.checkout)
        path = checkout.path if checkout else await asyncio.to_thread(_top, row)
        old = new = None
        if request.turn is not None:
            checkpoint = rows.of_turn(store, row, request.turn)
            path, old, new = checkpoint.checkout, checkpoint.before, checkpoint.after
            if new and checkout and not os.path.isdir(path):  # its repository still has the trees
                path = projects.project(store, checkout.project).root
        elif not (checkout and checkout.own):
            old = rows.tree(store, row.id, path, "before")
        diffed = api.Diffed(
            session=views.session(store, row, brief=True),
            path=path,
            old=old or "",
            new=new or "",
            patch="",
            turn=request.turn,
            paths=request.paths,
            files=[],
            notes=[],
        )
        agent = call.caller.session  # which does not get to choose what the daemon runs
        git = git_for(self._engine, agent, path) if agent else Git(path, call.origin.variables())
        await asyncio.to_thread(_fill, diffed, git, checkout, request)
        return diffed


def _top(row: SessionRow) -> str:
    """A directory may have become a repository since its session started."""
    require_directory(row.cwd)
    if top := locate(row.cwd).top:
        return top
    raise RoostError(
        Code.INVALID_INPUT,
        f"{row.name} works in {row.cwd}, which is not in a git repository",
        "`roost session turns` lists the files that its tools have edited.",
    )


def origin_of(git: Git, checkout: CheckoutRow | None, now: snapshots.Snapshot) -> str:
    """The tree that changes are measured from, where no checkpoint says."""
    start = checkout and checkout.start
    fork = diffs.fork_point(git, checkout.base, start) if checkout and start else now.head
    return git.tree_of(fork)


def _fill(diffed: api.Diffed, git: Git, checkout: CheckoutRow | None, request: api.Diff) -> None:
    require_there(name := diffed.session.name, git.directory)
    staged: set[str] = set()
    if not diffed.new:
        now = snapshots.take(git, submodules="none")
        staged = {printable(one.path) for one in now.entries if one.state[0] not in ".?"}
        diffed.new, diffed.session.branch = now.tree, now.branch and printable(now.branch)
        left_out = list(now.left_out.items())[:MAX_NOTES]
        diffed.notes += (f"{printable(path)} is left out: {why}." for path, why in left_out)
        if checkout and checkout.own and now.branch != checkout.own:
            diffed.notes.append(f"Mind that {mismatch(name, now.branch, checkout.own)}.")
        diffed.old = diffed.old or origin_of(git, checkout, now)
    for start in (git.directory, diffed.session.cwd):  # a PATH may be meant from either
        paths = [os.path.relpath(os.path.join(start, one), git.directory) for one in request.paths]
        if not any(path.split("/")[0] == ".." for path in paths):
            diffed.paths, diffed.files = paths, diffs.changes(git, diffed.old, diffed.new, paths)
        if diffed.files or not paths:
            break
    if hidden := [] if request.paths else sorted(staged - _named(diffed)):
        diffed.notes.append(f"The index has changes to {some(hidden)} that the files do not.")
    if diffed.files and not request.stat:
        diffed.patch, whole = diffs.patch(git, diffed.old, diffed.new, diffed.paths)
        if not whole:
            diffed.notes.append(api.CUT_SHORT)


def _named(diffed: api.Diffed) -> set[str | None]:
    return {name for one in diffed.files for name in (one.path, one.renamed_from)}
