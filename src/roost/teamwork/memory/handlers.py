"""The daemon's side of memory."""

import asyncio

import msgspec

from roost.core import clock
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.projects import rows as projects
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow
from roost.teamwork import actors
from roost.teamwork.memory import api, lanes, pages, render, searching, transfer
from roost.teamwork.memory.lanes import LaneRow, View
from roost.teamwork.memory.pages import PageRow


class Memory:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._store = engine, engine.store
        self._bulk = asyncio.Lock()  # a client that tries again waits for its first attempt

    @handles(api.Remember)
    def remember(self, request: api.Remember, call: Call) -> api.One:
        session = actors.session_for(self._store, call.caller, request.session)
        texts = [request.key, request.title, request.summary, request.body]
        page = pages.drafted(*actors.masked(self._engine, call.caller, texts))
        page.record = msgspec.json.encode(api.Record(self._actor(call, session), clock.now()))
        view = self._of_session(session)
        lanes.put(self._store, view.working, [page])
        return api.One(view.shown(self._store, page, body=page.body))

    @handles(api.Share)
    def share(self, request: api.Share, call: Call) -> api.One:
        session = actors.session_for(self._store, call.caller, request.session)
        store, view = self._store, self._of_session(session)
        reason = pages.one_line("reason", actors.masked(self._engine, call.caller, request.reason))
        if call.caller.session and not reason:
            raise RoostError(Code.INVALID_INPUT, "an agent must give a `reason` to share a page")
        if not (page := view.working.page(store, request.key)):
            if_shared = "It is shared already. To change it, `memory remember` it first."
            raise self._not_in(view, view.working, request.key, if_shared)
        lanes.drop(store, view.working, [page])  # a refusal rolls this back
        current = view.shared.page(store, page.key)
        if current and current.texts() == page.texts():
            return api.One(view.shown(store, current, body=current.body))
        if current and current.sharer != session.id and current.version != request.replaces:
            both = (view.shown(store, p, body=p.body, record=p.recorded()) for p in (current, page))
            raise render.conflict(session.name, *both)
        record = page.recorded()
        record.shared_by, record.shared_at = self._actor(call, session), clock.now()
        record.reason = reason
        page.record, page.sharer = msgspec.json.encode(record), session.id
        lanes.put(store, view.shared, [page])
        return api.One(view.shown(store, page, body=page.body))

    @handles(api.Get)
    async def get(self, request: api.Get, call: Call) -> api.One:
        store, view = self._store, await self._read(request.session, call)
        for page in view.versions(store, request.key):
            if request.shared and page.version is None:
                continue
            if request.version in (None, page.version):
                return api.One(view.shown(store, page, body=page.body))
        what = "shared page" if request.shared else "page"
        raise _missing(f"version {request.version} of" if request.version else what, request.key)

    @handles(api.List)
    async def list_pages(self, request: api.List, call: Call) -> api.Pages:
        store, view = self._store, await self._read(request.session, call)
        sql = f"{lanes.CURRENT} AND key > ? ORDER BY key LIMIT {request.limit + 1}"
        found = {
            page.key: page
            for lane in (view.shared, view.working)  # in this order, so that the working page wins
            for page in store.all(PageRow, sql, lane.id, request.cursor)
        }
        if not found:
            return api.Pages([], project=view.project)
        keys = sorted(found)[: request.limit]
        shown = [view.shown(store, found[key]) for key in keys]
        return api.Pages(shown, keys[-1] if len(found) > len(keys) else None)

    @handles(api.Search)
    async def search(self, request: api.Search, call: Call) -> api.Pages:
        view = await self._read(request.session, call)
        await lanes.index_copies(self._store, view.working.session)
        return await self._store.read(lambda store: searching.search(store, view, request))

    @handles(api.Explain)
    async def explain(self, request: api.Explain, call: Call) -> api.Pages:
        store, view = self._store, await self._read(request.session, call)
        if not (found := view.versions(store, request.key)):
            raise _missing("page", request.key)
        return api.Pages([view.shown(store, page, record=page.recorded()) for page in found])

    @handles(api.Status)
    async def status(self, request: api.Status, call: Call) -> api.Usage:
        view = await self._view(request.session, call)
        usage = api.Usage(view.project, {})
        for lane in (view.working, view.shared) if view.working.session else (view.shared,):
            most, largest = lanes.QUOTAS[lane.name]
            usage.lanes[lane.name] = api.Use(lane.pages, most, lane.bytes, largest, lane.expires)
        return usage

    @handles(api.Forget)
    async def forget(self, request: api.Forget, call: Call) -> api.Tally:
        if request.shared and call.caller.session:
            raise actors.forbidden("forget a shared page", "Share a corrected one in its place.")
        if request.all == (request.key is not None):
            raise RoostError(Code.INVALID_INPUT, "give either a `key` or `all`")
        # To empty a shared lane, the name must be a project's, even if a session has it too.
        find = self._of_project if request.all and request.shared else self._view
        store, view = self._store, await find(request.session, call)
        lane = view.shared if request.shared else view.working
        if (key := request.key) is not None:
            return call.commit(lambda: self._forget_one(view, lane, key), finished=True)
        async with self._bulk:
            done: api.Tally | None = call.earlier(finished=True)
            return done or await transfer.clear(store, call, lane)

    @handles(api.Export)
    async def export(self, request: api.Export, call: Call) -> api.Tally:
        project = await actors.project_of(self._store, call, request.project)
        directory = call.origin.directory(request.directory)
        async with self._bulk:
            return await self._store.read(lambda store: transfer.export(store, project, directory))

    @handles(api.Import)
    async def import_files(self, request: api.Import, call: Call) -> api.Tally:
        project = await actors.project_of(self._store, call, request.project)
        async with self._bulk:
            done: api.Tally | None = call.earlier(finished=True)
            return done or await transfer.take_in(self._store, call, project, request)

    def _forget_one(self, view: View, lane: LaneRow, key: str) -> api.Tally:
        if not (page := lane.page(self._store, key)):
            if_shared = "There is a shared one, which a person can forget with --shared."
            raise self._not_in(view, lane, key, if_shared)
        lanes.drop(self._store, lane, [page])
        return api.Tally(removed=1)

    def _not_in(self, view: View, lane: LaneRow, key: str, if_shared: str) -> RoostError:
        error = _missing(f"{lane.name} page", key)
        if view.shared.page(self._store, key):
            error.recover = if_shared
        return error

    async def _read(self, given: str, call: Call) -> View:
        view = await self._view(given, call)
        lanes.note_read(self._store, view.working)
        return view

    async def _view(self, given: str, call: Call) -> View:
        """A session's, or else for the owner a project's. To an agent, `.` is its own."""
        if given == "." and call.caller.session:
            given = call.caller.session
        try:
            return self._of_session(actors.session_for(self._store, call.caller, given))
        except RoostError:
            if call.caller.session or not (given == "." or projects.taken(self._store, given)):
                raise
        return await self._of_project(given, call)

    async def _of_project(self, given: str, call: Call) -> View:
        store = self._store
        project = await actors.project_of(store, call, None if given == "." else given)
        return View(project.name, lanes.working(store, None), lanes.shared(store, project.id))

    def _of_session(self, session: SessionRow) -> View:
        store, project = self._store, projects.project(self._store, session.project or "")
        return View(project.name, lanes.working(store, session.id), lanes.shared(store, project.id))

    def _actor(self, call: Call, session: SessionRow) -> str:
        name = actors.name_of(self._store, call.caller)
        return name if call.caller.session else f"{name} for {session.name}"


def _missing(what: str, key: str) -> RoostError:
    why = f"there is no {what} {key[:80]!r}"
    return RoostError(Code.NOT_FOUND, why, "See `memory list`, `search` or `explain`.")
