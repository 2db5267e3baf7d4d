"""The daemon's side of `roost project`."""

import asyncio
import shlex
from collections.abc import Callable

from roost.core import config, naming
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.store import Store
from roost.core.style import count
from roost.projects import api, rows, settings
from roost.projects.locating import Location, locate, require_directory
from roost.projects.rows import ProjectRow

# What to do about each thing that keeps a project from being removed.
_LISTED = "`roost ls --all --project {0}` lists what to remove first."
_FIRST = {
    "session": _LISTED,
    "worktree": _LISTED,
    "shared page": "Save its memory with `roost memory export DIR --project {0}`, "
    "then delete it with `roost memory forget {0} --shared --all`.",
    "work": "For each of `roost work list --all --project {0}`, run `roost work cancel WORK` if it "
    "is open, then `roost work release WORK --acknowledge-data-loss`.",
}


class ProjectHandlers:
    def __init__(self, home: Home, store: Store, flows: Callable[[str], dict[str, str]]) -> None:
        """`flows` gives those that need trust, of a directory's."""
        self._flows = flows
        self._home = home
        self._store = store

    @handles(api.Add)
    async def add(self, request: api.Add, call: Call) -> api.OneProject:
        def add() -> api.OneProject:
            row = rows.add(self._store, location.root)
            name = row.name if request.name is None else naming.checked(request.name, "project")
            if rows.taken(self._store, name) not in (None, row.id):
                raise RoostError(Code.CONFLICT, f"there is already a project named {name}")
            if settings.own_table(user, row.name) and not settings.own_table(user, name):
                raise RoostError(
                    Code.CONFLICT,
                    f"config.toml has settings for {row.name}, which would no longer apply",
                    f"First rename [projects.{row.name}] with `roost config edit`.",
                )
            self._store.update("projects", row, name=name, folded=naming.fold(name), added=True)
            return api.OneProject(self._view(row))

        location = await self._locate(request.directory, call)
        user = await asyncio.to_thread(config.load, self._home.config)
        return call.commit(add)

    @handles(api.List)
    def list_projects(self, request: api.List, call: Call) -> api.Projects:
        found = self._store.all(ProjectRow, "SELECT * FROM projects ORDER BY folded")
        return api.Projects(list(map(self._view, found)))

    @handles(api.Use)
    def use(self, request: api.Use, call: Call) -> api.OneProject:
        if request.none == (request.project is not None):
            raise RoostError(Code.INVALID_INPUT, "name a project, or give --none")
        id = None if request.project is None else rows.find(self._store, request.project).id
        self._store.run("UPDATE projects SET chosen = id IS ?", id)
        return api.OneProject(self._view(rows.project(self._store, id)) if id else None)

    @handles(api.Trust)
    async def trust(self, request: api.Trust, call: Call) -> api.OneProject:
        def trust() -> api.OneProject:
            row = rows.add(self._store, root)
            if request.revoke:
                self._store.run("DELETE FROM trusted WHERE project = ?", row.id)
            for digest in (settings.digest(*pair) for pair in foreign.items()):
                if not request.revoke and digest in (request.shown or [digest]):
                    self._store.run("INSERT OR IGNORE INTO trusted VALUES (?, ?)", row.id, digest)
            return api.OneProject(self._view(row), settings.judged(self._store, root, foreign))

        if here := request.project is None or "/" in request.project:
            location = await self._locate(request.project, call)
            project = rows.known(self._store, location) or rows.at(self._store, location.root)
        else:
            project = rows.find(self._store, request.project)
        root, found = project.root, await asyncio.to_thread(settings.load, self._home, project)
        directory = call.origin.directory(request.project) if here else root
        foreign = found.foreign | await asyncio.to_thread(self._flows, directory)
        return call.commit(trust)

    @handles(api.Remove)
    def remove(self, request: api.Remove, call: Call) -> api.OneProject:
        project = self._view(row := rows.find(self._store, request.project))
        pages = self._store.value("SELECT pages FROM lanes WHERE project = ?", row.id)
        works = self._store.value("SELECT count(*) FROM works WHERE project = ?", row.id)
        left = {"session": project.sessions, "worktree": project.worktrees}
        for noun, number in (left | {"shared page": pages, "work": works}).items():
            if number:
                why = f"{row.name} still has {count(number, noun)}"
                raise RoostError(Code.CONFLICT, why, _FIRST[noun].format(shlex.quote(row.name)))
        self._store.run("DELETE FROM projects WHERE id = ?", row.id)
        return api.OneProject(project)

    async def _locate(self, given: str | None, call: Call) -> Location:
        def look() -> Location:
            require_directory(directory := call.origin.directory(given))
            return locate(directory)

        return await asyncio.to_thread(look)

    def _view(self, row: ProjectRow) -> api.Project:
        sessions, worktrees = self._store.run(
            """SELECT (SELECT count(*) FROM sessions WHERE project = ?1 AND NOT hidden),
            (SELECT count(own) FROM checkouts WHERE project = ?1)""",
            row.id,
        ).fetchone()
        return api.Project(
            id=row.id,
            name=row.name,
            path=row.root,
            chosen=bool(row.chosen),
            sessions=sessions,
            worktrees=worktrees,
        )
