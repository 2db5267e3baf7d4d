"""Where a session starts: its project, the job that makes its worktree, who else writes there."""

import asyncio
import os
import re
import secrets
import shlex
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from roost.core import naming
from roost.core.calls import Call, Origin
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.core.style import some
from roost.projects import bases, settings
from roost.projects import rows as projects
from roost.projects.git import Git
from roost.projects.locating import Location, locate
from roost.projects.rows import CheckoutRow
from roost.projects.work.creating import Create
from roost.sessions import api, authority, rows
from roost.sessions.conversation import Conversation
from roost.sessions.jobs import Ended
from roost.sessions.rows import SessionRow

if TYPE_CHECKING:
    from roost.sessions.engine import Engine

PREFIX = "roost"
SLUG_LENGTH = 40


class Sprout(Struct):
    """A worktree that has been checked for, and can now be committed to."""

    location: Location
    beginning: bases.Beginning
    branch: str | None
    setup: str | None
    carry: bool


class Worktrees:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._store = engine.store
        engine.jobs.endings[Create] = self._ended

    async def directory(self, project: str | None, cwd: str | None, call: Call) -> str | None:
        """Where a session starts: as it was told, or else here, or else in the chosen project."""
        if project is not None:
            return os.path.join(projects.find(self._store, project).root, cwd or "")
        if cwd is not None or call.caller.session or not (chosen := projects.chosen(self._store)):
            return cwd
        here = await asyncio.to_thread(lambda: locate(call.origin.directory(None)))
        known = projects.known(self._store, here)
        return None if here.top or (known and (known.added or known.chosen)) else chosen.root

    async def usual(self, directory: str) -> bool:
        """Whether an agent that starts there gets a worktree without asking."""
        location = await asyncio.to_thread(locate, directory)
        source = projects.checkout_at(self._store, location.top)
        if not location.top or (source and source.own):
            return False
        project = projects.known(self._store, location) or projects.at(self._store, location.root)
        found = await asyncio.to_thread(settings.load, self._engine.home, project)
        return bool(found.values.worktree)

    async def leave(self, row: SessionRow, cwd: str) -> Location:
        """Where a session moves to. A worktree must keep one, by which it is landed or removed."""
        location = await asyncio.to_thread(locate, cwd)
        if (own := rows.sole_worktree(self._store, row)) and own.path != location.top:
            raise RoostError(
                Code.CONFLICT,
                f"{row.name} cannot leave its worktree, which no other session has",
                f"Run `roost fork {shlex.quote(row.name)} --no-worktree`, and move the fork.",
            )
        return location

    async def plan(
        self, wish: api.Branching[Any], row: SessionRow, call: Call, carry: bool = False
    ) -> Sprout | None:
        """None when the session is to work where it is. With `carry`, it takes the files along."""
        asked = wish.worktree or wish.base is not None or wish.branch is not None
        if asked and wish.no_worktree:
            raise RoostError(Code.INVALID_INPUT, "--no-worktree goes with no other worktree option")
        if carry and wish.base is not None:
            raise RoostError(Code.INVALID_INPUT, "a fork starts from its source, not from --base")
        location = await asyncio.to_thread(locate, row.cwd)
        if asked and not location.top:
            raise RoostError(
                Code.INVALID_INPUT,
                f"{row.cwd} is not in a git repository, so it can have no worktree",
                "Run `git init` there and commit something, or work without a worktree.",
            )
        source = projects.checkout_at(self._store, location.top)
        inside = bool(source and source.own and not carry)
        if not asked and (wish.no_worktree or not location.top or inside or not row.writes):
            return None
        project = projects.known(self._store, location) or projects.at(self._store, location.root)
        location.root = project.root
        found = await asyncio.to_thread(settings.load, self._engine.home, project)
        if not asked and not found.values.worktree:
            return None
        authority.require_writing(self._store, call.caller)
        settings.require_trust(self._store, project, found, "setup")
        git = Git(location.top or "", call.origin.variables())
        given = None if carry else wish.base or found.values.base
        beginning = await asyncio.to_thread(bases.find, git, given, wish.branch)
        if carry and source and source.own:
            beginning.base = source.base
        return Sprout(location, beginning, wish.branch, found.values.setup, carry)

    def plant(self, conversation: Conversation, sprout: Sprout, key: str, origin: Origin) -> None:
        """Move a new session to its worktree, and hold it until that has been made."""
        store, session, location = self._store, conversation.session, sprout.location
        project, beginning = projects.add(store, location.root), sprout.beginning
        home = f"{self._engine.home.worktrees}/{_slug(project.name)}"
        prefix = f"{PREFIX}-" if PREFIX in beginning.branches else f"{PREFIX}/"

        def taken(slug: str) -> object:
            sql = "SELECT 1 FROM checkouts WHERE path = ? OR (project = ? AND own = ?)"
            there = any(f"{one}/".startswith(f"{prefix}{slug}/") for one in beginning.branches)
            planned = store.value(sql, f"{home}/{slug}", project.id, prefix + slug)
            return there or planned or os.path.lexists(f"{home}/{slug}")

        slug = naming.free(_slug(session.name), taken)
        path, branch, source = f"{home}/{slug}", sprout.branch or prefix + slug, location.top or ""
        cwd = path + session.cwd.removeprefix(source)
        made = CheckoutRow(secrets.token_hex(6), project.id, path, branch, own=branch)
        made.base, made.start = beginning.base, beginning.start
        store.insert("checkouts", made)
        store.update("sessions", session, cwd=cwd, project=project.id, checkout=made.id)
        work = Create(
            name=session.name,
            path=path,
            root=location.root,
            source=source,
            cwd=cwd,
            branch=branch,
            start=beginning.start,
            carry=sprout.carry,
            setup=sprout.setup,
        )
        self._engine.jobs.begin(conversation, work, key, origin)

    def _ended(self, work: Create, ended: Ended) -> None:
        conversation = ended.conversation
        if not (error := ended.finished.error):
            return
        if error["details"].get("undone"):
            self._store.run("DELETE FROM checkouts WHERE id = ?", conversation.session.checkout)
        if conversation.session.runtime == "parked":
            conversation.strand(error["message"])

    async def made(self, session: str, call: Call) -> list[str]:
        """Wait for the worktree, if this request is making one. Returns what to tell its caller."""
        if not (finished := await self._engine.jobs.outcomes(call.key or "", session)):
            return crowding(self._store, rows.session(self._store, session))
        undone = finished[0].error and finished[0].error["details"].get("undone")
        # Its caller has been told, so there is no message left that only the session holds.
        if undone and (row := rows.get(self._store, session)) and not row.generation:
            with self._engine.change(session, "worktree.undone") as conversation:
                conversation.forget()
        return finished[0].unwrap().notes


def crowding(store: Reader, row: SessionRow) -> list[str]:
    others = [one for one in rows.sharing(store, row, live=True) if one.writes]
    if not others or not row.writes:
        return []
    return [
        f"{some([one.name for one in others])} can also write in this checkout, and agents may "
        "overwrite each other. --worktree gives each its own; "
        "`roost config set worktree true` makes that the default."
    ]


def _slug(name: str) -> str:
    """Good both as a branch and as a directory."""
    return re.sub(r"\W+", "-", name.casefold())[:SLUG_LENGTH].strip("-") or "session"
