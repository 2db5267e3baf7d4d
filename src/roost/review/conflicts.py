"""Which live worktrees would conflict with each other, or with their base, if they landed now.

That is worked out after a turn and after a landing. Edits by hand make no event, so a listing sets
off another look too, without waiting for it.
"""

import asyncio
import itertools
import os
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct

from roost.core.errors import RoostError
from roost.projects import diffs, snapshots
from roost.projects import rows as projects
from roost.projects.git import Git, printable, short
from roost.projects.rows import CheckoutRow
from roost.projects.snapshots import Snapshot
from roost.projects.work.pending import MARKER
from roost.sessions import origins
from roost.sessions.engine import Engine
from roost.sessions.launches import SESSION

PATIENCE = 120.0  # seconds for git, when no person is there to give up on it
STALE = 10.0  # after which a listing sets off another look
MAX_NAMED = 100

_LIVE = """SELECT checkouts.*, min(sessions.id) FROM checkouts
    JOIN sessions ON checkout = checkouts.id
    WHERE checkouts.project = ? AND own NOT NULL AND runtime != 'ended' AND hold = ''
    GROUP BY checkouts.id"""
_IN_CHECKOUT = "SELECT id FROM sessions WHERE checkout = ?"


class Tip(Struct):
    """A worktree's files as one commit, and those that it has changed."""

    snapshot: Snapshot
    commit: str
    files: set[str]
    merges: dict[str, list[str]] = {}  # its conflicts, by the other commit


def git_for(engine: Engine, session: str, path: str) -> Git:
    """With the session's own environment, which finds its git and that git's filters.

    What git runs in turn counts as that session's agent, who may have configured it.
    """
    origin = origins.kept(engine.home, session)
    return Git(path, {**(origin.variables() if origin else os.environ), SESSION: session}, PATIENCE)


class Conflicts:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
        self._store = engine.store
        self._tasks = tasks
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._tips: dict[str, dict[str, Tip]] = {}  # by project and path
        self._looked = time.monotonic() - STALE

    def listed(self) -> None:
        if time.monotonic() - self._looked > STALE:
            self._looked = float("inf")
            self._tasks.create_task(self._look_again())

    async def _look_again(self) -> None:
        sql = "SELECT DISTINCT project FROM checkouts WHERE own NOT NULL"
        for (project,) in self._store.run(sql).fetchall():
            await self.refresh(project, None)
        self._looked = time.monotonic()

    async def refresh(self, project: str | None, seen: Mapping[str, Snapshot] | None) -> None:
        """`seen` has new snapshots by path, and the others stand. With None, all are taken anew."""
        if not project:
            return
        async with self._locks[project]:
            live = [
                (checkout := CheckoutRow(*row), git_for(self._engine, session, checkout.path))
                for *row, session in self._store.run(_LIVE, project).fetchall()
            ]
            if not live:
                self._tips.pop(project, None)
                return
            tips, found = await asyncio.to_thread(_find, live, self._tips.get(project, {}), seen)
            self._tips[project] = tips
            now = [
                (checkout, _encoded(found[checkout.id]), tips[checkout.path].snapshot.branch)
                for checkout, _ in live
                if checkout.path in tips
            ]
            if changed := [one for one in now if (one[0].conflicts, one[0].branch) != one[1:]]:
                with suppress(RoostError), self._store.transaction("conflicts"):
                    for checkout, conflicts, branch in changed:
                        self._store.update("checkouts", checkout, conflicts=conflicts)
                        projects.saw_branch(self._store, checkout.path, branch)
                        for (session,) in self._store.run(_IN_CHECKOUT, checkout.id).fetchall():
                            self._engine.log.touch(session)


def _encoded(conflicts: dict[str, list[str]]) -> bytes | None:
    named = {against: files[:MAX_NAMED] for against, files in conflicts.items() if files}
    return msgspec.json.encode(named) if named else None


def _find(
    live: list[tuple[CheckoutRow, Git]],
    earlier: dict[str, Tip],
    seen: Mapping[str, Snapshot] | None,
) -> tuple[dict[str, Tip], dict[str, dict[str, list[str]]]]:
    """This blocks. A worktree that git cannot read is passed over: `diff` names the cause."""
    tips: dict[str, Tip] = {}
    found: dict[str, dict[str, list[str]]] = {checkout.id: {} for checkout, _ in live}
    bases: dict[str, str | None] = {}
    for checkout, git in live:
        with suppress(RoostError, OSError):
            tip = tips[checkout.path] = _tip(checkout, git, earlier.get(checkout.path), seen)
            if (base := checkout.base) and tip.files:
                bases[base] = bases.get(base) or git.commit_of(base)
                found[checkout.id][short(base)] = _marked(git, tip) or _merge(git, tip, bases[base])
    for (one, git), (other, _) in itertools.combinations(live, 2):
        ours, theirs = tips.get(one.path), tips.get(other.path)
        if ours and theirs and one.base == other.base and ours.files & theirs.files:
            with suppress(RoostError):
                conflicts = set(_merge(git, ours, theirs.commit)) & ours.files & theirs.files
                found[one.id][other.id] = found[other.id][one.id] = sorted(conflicts)
    return tips, found


def _tip(
    checkout: CheckoutRow, git: Git, last: Tip | None, seen: Mapping[str, Snapshot] | None
) -> Tip:
    if last and seen is not None and checkout.path not in seen:
        return last
    now = (seen or {}).get(checkout.path) or snapshots.take(git, last.snapshot if last else None)
    if last and (last.snapshot.tree, last.snapshot.head) == (now.tree, now.head):
        last.snapshot = now
        return last
    fork = diffs.fork_point(git, checkout.base, checkout.start or "")
    files = set(diffs.names(git, fork, now.tree))
    parents = filter(None, [now.head, git.commit_of("MERGE_HEAD")])
    return Tip(now, git.record(now.tree, "", *parents) if files else "", files)


def _marked(git: Git, tip: Tip) -> list[str]:
    """The files in which a conflict that was handed to the agent still stands."""
    if not (unmerged := [one.path for one in tip.snapshot.entries if one.unmerged]):
        return []
    search = ("--literal-pathspecs", "grep", "-lzE", MARKER, "--", *unmerged[:MAX_NAMED])
    return list(dict.fromkeys(map(printable, (git.maybe(*search) or "").split("\0")[:-1])))


def _merge(git: Git, tip: Tip, other: str | None) -> list[str]:
    if other and other not in tip.merges:
        tip.merges[other] = git.merged(tip.commit, other)[1]
    return tip.merges.get(other or "", [])
