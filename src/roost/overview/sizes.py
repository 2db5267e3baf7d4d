"""The size of each listed session's diff, measured one checkout at a time while somebody follows.

Only a change to a session, or a new follower, sets off a measurement. Edits by hand make no event.
"""

import asyncio
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from roost.core.errors import RoostError
from roost.overview.api import Changes, Size
from roost.projects import diffs, snapshots
from roost.projects import rows as projects
from roost.projects.git import Git
from roost.projects.rows import CheckoutRow
from roost.projects.snapshots import Snapshot
from roost.projects.work.base import Work
from roost.review import rows as checkpoints
from roost.review.conflicts import git_for
from roost.review.looking import origin_of
from roost.sessions import rows
from roost.sessions.engine import Engine
from roost.sessions.jobs import Ended

SOON = 0.2  # seconds after a change, by when the turn's own checkpoint is usually taken
PAUSE = 2.0  # seconds, at least, between two looks at one checkout
SLOWER = 10  # and at least this many times as long as the last look took
STAGGER = 0.1  # seconds between checkouts, for a new follower

_CHECKOUT = "SELECT checkout FROM sessions WHERE id = ?"
_WORKED_ON = "SELECT id FROM checkouts WHERE id = ? OR (project = ? AND own IS NULL)"


class Look(Struct):
    """The last at one checkout. `sizes` are by where they start, as `_starts` gives that."""

    snapshot: Snapshot | None = None
    sizes: dict[str | None, Size | None] = {}
    origin: str | None = None  # the tree that None stood for
    next: float = 0


class Sizes:
    def __init__(
        self, engine: Engine, tasks: asyncio.TaskGroup, changed: Callable[[str], None]
    ) -> None:
        self._engine, self._store = engine, engine.store
        self._changed = changed
        self._known: dict[str, Size | None] = {}  # of all that a follower has been shown
        self._looks: dict[str, Look] = {}
        self._due: dict[str, float] = {}  # both by checkout
        self._followers = 0
        self._wake = asyncio.Event()
        engine.jobs.listeners.append(self._job_ended)
        engine.forgetting.append(lambda session: self._forget(session.id, session.checkout))
        tasks.create_task(self._keep_up())

    @contextmanager
    def followed(self) -> Iterator[None]:
        self._followers += 1
        self._wake.set()
        try:
            yield
        finally:
            self._followers -= 1

    def fill(self, changes: Changes) -> None:
        """With those that are known. The others follow, first of what waits or is recent."""
        urgent = sorted(changes.sessions, key=lambda one: (not one.waiting_since, -one.updated_at))
        ids = [*(run.id for run in changes.runs if run.worktree), *(one.id for one in urgent)]
        wanted = (id for id in ids if changes.whole or id not in self._known)
        checkouts = dict.fromkeys(self._store.value(_CHECKOUT, id) for id in wanted)
        for rank, checkout in enumerate(checkouts):
            self._plan(checkout, rank * STAGGER)
        changes.sizes = {id: size for id in ids if (size := self._known.setdefault(id))}

    def stir(self, id: str) -> None:
        if id in self._known:
            self._plan(self._store.value(_CHECKOUT, id), SOON)

    def _job_ended(self, work: Work, ended: Ended) -> None:
        """Somebody waits to see what it did. A merge changes its base's checkout too."""
        session = ended.conversation.session
        for (checkout,) in self._store.run(_WORKED_ON, session.checkout, session.project):
            self._due[checkout] = time.monotonic()
        self._wake.set()

    def _forget(self, id: str, checkout: str | None) -> None:
        self._known.pop(id, None)
        self._looks.pop(checkout or "", None)

    def _plan(self, checkout: str | None, delay: float) -> None:
        if checkout:
            at = max(time.monotonic() + delay, self._looks.get(checkout, Look()).next)
            self._due[checkout] = min(at, self._due.get(checkout, at))
            self._wake.set()

    async def _keep_up(self) -> None:
        """Never returns. It rests as long as it works, so that it takes half a core at most."""
        while True:
            self._wake.clear()
            first = min(self._due, key=self._due.__getitem__, default=None)
            began = time.monotonic()
            wait = self._due[first] - began if first and self._followers else None
            if first and wait is not None and wait <= 0:
                del self._due[first]
                await self._measure(first)
                await asyncio.sleep(min(time.monotonic() - began, PAUSE))
            else:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), wait)

    async def _measure(self, id: str) -> None:
        checkout = projects.checkout(self._store, id)
        if not checkout or not (starts := self._starts(checkout)):
            return
        began, look = time.monotonic(), self._looks.setdefault(id, Look())
        try:
            git = git_for(self._engine, next(iter(starts)), checkout.path)
            await asyncio.to_thread(_look, look, git, checkout, {*starts.values()})
        except (RoostError, OSError):  # `diff` names the cause
            look.sizes = {}
        look.next = began + max(PAUSE, SLOWER * (time.monotonic() - began))
        if id in self._due:  # it has been stirred meanwhile
            self._due[id] = max(self._due[id], look.next)
        for session, start in starts.items():
            size = look.sizes.get(start)
            if self._known.get(session, size) != size:
                self._known[session] = size
                self._changed(session)

    def _starts(self, checkout: CheckoutRow) -> dict[str, str | None]:
        """By session, the tree before its first turn; or None where `origin_of` says."""
        sql = """SELECT * FROM sessions WHERE checkout = ? AND hold = ''
            AND id IN (SELECT value FROM json_each(?))"""
        shown = self._store.all(rows.SessionRow, sql, checkout.id, json.dumps([*self._known]))
        return {
            row.id: None
            if checkout.own
            else checkpoints.tree(self._store, row.id, checkout.path, "before")
            for row in shown
            if (checkout.own if row.is_flow else row.last_turn and row.writes)
        }


def _look(look: Look, git: Git, checkout: CheckoutRow, starts: set[str | None]) -> None:
    """This blocks."""
    if git.directory == git.user.get("HOME"):
        return
    with _leaving_no_objects(git) as scratch:
        now = snapshots.take(scratch, last := look.snapshot, submodules="none")
        origin = origin_of(scratch, checkout, now) if None in starts else None
        same = last and (last.tree, look.origin) == (now.tree, origin)
        sizes = {start: look.sizes[start] for start in starts & look.sizes.keys() if same}
        if now is last and starts - sizes.keys():  # its tree went with the last look's objects
            now, sizes = snapshots.take(scratch, submodules="none"), {}
        for start in starts - sizes.keys():
            files = diffs.changes(scratch, start or origin or "", now.tree)
            sizes[start] = Size.of(files, now.tree) if files else None
    look.snapshot, look.origin, look.sizes = now, origin, sizes


@contextmanager
def _leaving_no_objects(git: Git) -> Iterator[Git]:
    """Or the repository would keep a copy of a growing file from every look at it."""
    with tempfile.TemporaryDirectory(prefix="roost-objects-") as objects:
        Path(objects, "info").mkdir()
        Path(objects, "info", "alternates").write_bytes(os.fsencode(git.own_file("objects")))
        yield git.with_variables(GIT_OBJECT_DIRECTORY=objects)
