"""The operations on a run that has been started: say, board, claim, release, stop, rm and away."""

from roost.core.calls import Call, Caller, handles
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.inbox import items
from roost.inbox.items import ItemRow
from roost.runs import api, board, hosts, life, lines, questions, rows, views
from roost.runs.engine import Runs
from roost.runs.protocol import Role, WriteBoard
from roost.runs.rows import RunRow
from roost.sessions import rows as sessions
from roost.sessions.jobs import key_of
from roost.sessions.removing import Removing, require_over, stopped_members


class RunDriving:
    def __init__(self, runs: Runs, removing: Removing) -> None:
        self._removing = removing
        self._runs = runs
        self._store = runs.store

    @handles(api.Say)
    def say(self, request: api.Say, call: Call) -> api.Spoken:
        run, to = rows.find(self._store, request.run), request.to
        if not request.text.strip():
            raise RoostError(Code.INVALID_INPUT, "a line says something")
        if run.state != "running":
            raise RoostError(Code.CONFLICT, "no flow is running to say it to", _standing(run))
        if to and not call.caller.client:  # a frontend's line waits for whatever it names
            to = _addressee(self._store, run, to)
        return lines.say(self._runs.scene(run.id), request.text, to, call.caller)

    @handles(api.UseBoard)
    def use_board(self, request: api.UseBoard, call: Call) -> api.Board:
        run = rows.find(self._store, request.run)
        if call.caller.client and not run.has_board:
            raise RoostError(Code.NOT_FOUND, "this run has no board")
        if request.value is not None:
            change = WriteBoard(request.key or "", request.value)
            board.write(self._runs.scene(run.id), change, "flow" if call.caller.run else "user")
        found = board.read(self._store, run.id)
        if request.key is None or request.value is not None:
            return api.Board(found)
        if not (found := [line for line in found if line.key == request.key]):
            raise RoostError(Code.NOT_FOUND, f"{request.key} is not on the board")
        return api.Board(found)

    @handles(api.Claim)
    def claim(self, request: api.Claim, call: Call) -> api.Claims:
        run = rows.find(self._store, request.run)
        questions.require_person(call.caller)
        people = run.people()
        if run.state == "ended":
            raise RoostError(Code.CONFLICT, f"{run.name} has ended")
        if request.role not in people:
            raise RoostError(
                Code.NOT_FOUND,
                f"{run.name} has no person's role {request.role}",
                f"Claim {' or '.join(people)}; the last gets the agents' own questions.",
            )
        (presence := self._runs.presence(run.host)).claim(call.caller, request.role, request.take)
        return api.Claims(presence.holders())

    @handles(api.Release)
    def release(self, request: api.Release, call: Call) -> api.Claims:
        presence = self._runs.presence(rows.find(self._store, request.run).host)
        presence.release(call.caller, request.role)
        return api.Claims(presence.holders())

    def pending_of(self, name: str) -> list[ItemRow]:
        """The items of the session with this name, or else of the run."""
        try:
            return items.pending(self._store, sessions.find(self._store, name).id)
        except RoostError as error:
            if error.code != Code.NOT_FOUND:
                raise
        return questions.pending(self._store, rows.find(self._store, name).id)

    def guard(self, item: ItemRow, caller: Caller) -> None:
        """Refuse whoever may not answer an item."""
        run = rows.get(self._store, sessions.session(self._store, item.session).run)
        if caller.run and (not run or run.id != caller.run or item.session == run.id):
            raise RoostError(Code.FORBIDDEN, "a flow answers only the items of its own agents")
        if run and (question := questions.about(self._store, run.id, item.id)):
            self._runs.presence(run.host).require(caller, question.role)

    @handles(api.Stop)
    async def stop(self, request: api.Stop, call: Call) -> api.Stopped:
        def stop() -> api.Stopped:
            scene, closed = self._runs.scene(rows.find(self._store, request.run).id), 0
            if scene.run.state == "ended":
                why = "no flow is running, so there is nothing to stop"
                raise RoostError(Code.CONFLICT, why, _standing(scene.run))
            if request.force:
                closed = life.force(scene, call.caller)
            elif scene.run.state == "stopping":
                why = "the flow is already stopping: it is closing out the turn it was in"
                raise RoostError(Code.CONFLICT, why, "Add --force to end it at once.")
            else:
                life.stop(scene, call.caller)
            return api.Stopped(views.run(self._store, scene.run), closed)

        stopped = call.commit(stop)
        id = stopped.run.id
        if request.linger and call.caller.run != id:
            while rows.run(self._store, id).state == "stopping":
                await self._runs.log.changed([id])
            await self._gone(id)
        return api.Stopped(views.run(self._store, rows.run(self._store, id)), stopped.closed)

    async def _gone(self, run: str) -> None:
        sql = """SELECT session FROM generations CROSS JOIN sessions ON sessions.id = session
            WHERE run = ? AND ending IS NOT NULL"""
        while session := self._store.value(sql, run):
            await self._runs.log.changed([session])

    @handles(api.Remove)
    async def remove(self, request: api.Remove, call: Call) -> api.Removed:
        def remove() -> api.Removed:
            require_over(store, id)
            if busy := [sessions.session(store, one) for one in rows.held(store, id)]:
                why = f"{busy[0].name} is busy: {busy[0].hold}"
                raise RoostError(Code.CONFLICT, why, "Wait for that, or add --force.")
            removed = api.Removed(views.run(store, rows.run(store, id)))
            with self._runs.engine.conversation(sessions.session(store, id)) as process:
                asker = call.caller.name, key_of(call), call.origin
                self._removing.take_out(process, *asker, force=request.force, accept=True)
            return removed

        store, jobs = self._store, self._runs.engine.jobs
        if not call.earlier():
            require_over(store, id := rows.find(store, request.run).id)
            for session in rows.held(store, id) if request.force else ():
                await jobs.cancel(session)
            await self._gone(id)
            if not request.force and not rows.held(store, id):
                await self._require_saved(id, call)
        removed = call.commit(remove)
        sql = "SELECT session FROM jobs WHERE key = ? ORDER BY rowid"
        for (session,) in store.run(sql, call.key).fetchall():
            for finished in await jobs.outcomes(key_of(call), session):
                outcome = finished.unwrap()
                removed.notes += outcome.notes
                removed.saved += filter(None, [outcome.saved])
        await self._runs.tidy(removed.run.id)
        return removed

    async def _require_saved(self, run: str, call: Call) -> None:
        """Of every worktree that would go, before any does."""
        leaving = [sessions.session(self._store, run), *stopped_members(self._store, run)]
        ids, first = {one.id for one in leaving}, {one.checkout: one for one in leaving[::-1]}
        for row in reversed(first.values()):
            if not views.worktree_of(self._store, row.id):
                continue
            if all(one.id in ids for one in sessions.sharing(self._store, row)):
                await self._removing.require_saved(row, call)

    @handles(api.SetAway)
    def set_away(self, request: api.SetAway, call: Call) -> api.Absence:
        if request.state:
            questions.require_person(call.caller)
        hosts.ensure(self._store, "")
        for host in self._store.all(hosts.HostRow, "SELECT * FROM hosts") if request.state else ():
            self._runs.mark_away(host, request.state == "on", "", call.caller)
        return api.Absence(hosts.everywhere(self._store).all)


def _addressee(store: Reader, run: RunRow, to: str) -> str:
    roles = {name: Role(name) for name in run.agreed().group}
    roles |= {role.name: role for role in run.declared() if not role.many}
    if not (role := roles.get(to.removeprefix(lines.PERSON).partition("/")[0])):
        known = f"Its roles are {', '.join(roles)}." if roles else "It has none."
        raise RoostError(Code.NOT_FOUND, f"{run.name} has no role {to}", known)
    if "/" in to and to not in (keys := [member.key for member in rows.members(store, run.id)]):
        known = f"The latest are {', '.join(keys[-5:])}." if keys else "It has none yet."
        raise RoostError(Code.NOT_FOUND, f"{run.name} has no conversation {to}", known)
    return lines.PERSON + role.name if role.person else to


def _standing(run: RunRow) -> str:
    return f"{run.name} {'has ended' if run.state == 'ended' else f'is {run.state}'}."
