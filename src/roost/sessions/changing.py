"""`session set` and `session switch`: the next process of a session is to differ from this one.

Each commits a `Change`. That becomes the session's own once it has no process, which parking sees
to as soon as no turn is running. So a generation is always read as what it was launched as.
"""

import asyncio
import math
import shlex

import msgspec
from msgspec.structs import replace

from roost.agents import accounts, choice
from roost.agents.adapter import unsupported
from roost.agents.signals import SCHEDULED
from roost.core import config
from roost.core.calls import Call, Origin, handles
from roost.core.errors import Code, RoostError
from roost.core.redaction import Redactor
from roost.sessions import (
    api,
    authority,
    handover,
    launches,
    limits,
    messages,
    origins,
    rows,
    views,
)
from roost.sessions.change import Change
from roost.sessions.conversation import ALWAYS, Conversation
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow
from roost.sessions.starting import Starting

_LAST_END = """SELECT CAST(body AS TEXT) ->> 'at' FROM events
    WHERE session = ? AND kind = 'turn_ended' ORDER BY seq DESC LIMIT 1"""


class Changing:
    def __init__(self, engine: Engine, starting: Starting) -> None:
        self._engine = engine
        self._store = engine.store
        self._starting = starting

    @handles(api.Set)
    async def set(self, request: api.Set, call: Call) -> api.Changed:
        given = {
            name: None if value == "" else value
            for name in ("model", "effort", "fast")
            if (value := getattr(request, name)) is not None
        }
        moves = request.cwd is not None or request.project is not None
        if not given and not moves:
            why = "give --model, --effort, --fast, --no-fast, --project or --cwd"
            raise RoostError(Code.INVALID_INPUT, why)
        while not (changed := call.earlier()):
            row = await self._settled(request.session)
            authority.require_control(call.caller, row)
            change = Change.of(row)
            change.options = replace(change.options, **given)
            change.new_model |= "model" in given
            if moves:
                worktrees = self._starting.worktrees
                wanted = await worktrees.directory(request.project, request.cwd, call)
                change.cwd = call.origin.directory(wanted)
                change.location = await worktrees.leave(row, change.cwd)
            origin = origins.kept(self._engine.home, row.id) or call.origin
            await self._check(row, change, origin, request.force)
            if changed := self._commit(row, change, call, None):
                break
        return await self._carried_out(changed)

    @handles(api.Switch)
    async def switch(self, request: api.Switch, call: Call) -> api.Changed:
        while not (changed := call.earlier()):
            row = await self._settled(request.session)
            _require_between_turns(Conversation(self._engine, row))
            messages.require_certainty(self._store, row, rows.open_turns(self._store, row.id))
            change = await asyncio.to_thread(self._to_agent, row, request.agent, call.origin)
            sql = "SELECT 1 FROM runs WHERE id = ? AND state != 'ended'"
            if change.agent != row.agent and self._store.value(sql, row.run):
                cure = "Resume the run with `-a ROLE=AGENT`, or wait for its end."
                raise RoostError(Code.CONFLICT, f"{row.name} belongs to a run", cure)
            await self._check(row, change, call.origin, request.force)
            if changed := self._commit(row, change, call, call.origin):
                break
        return await self._carried_out(changed)

    def _to_agent(self, row: SessionRow, given: str, origin: Origin) -> Change:
        home, change = self._engine.home, Change.of(row)
        agent, preset = choice.resolve(config.load(home.config), given)
        same_agent = (agent.name, agent.kind) == (row.agent, row.kind)
        change.account = agent.account_beside(row.account)
        if same_agent and change.account != row.account:
            before = origins.kept(home, row.id) or origin
            variables = agent.environment(before.variables())
            variables = accounts.environment(home, row.kind, row.account, variables)
            change.moved_from = row.moved_from or str(accounts.files(row.kind, variables, row.cwd))
            if given == f"{agent.name}@{agent.account}":  # it asks for nothing else
                return change
        change.approvals = preset.approvals or change.approvals
        change.options = options = replace(
            change.options,
            model=preset.model,
            effort=preset.effort,
            fast=preset.fast,
            read_only=change.options.read_only or preset.read_only,
        )
        change.new_model = True
        if not same_agent:
            own = {"arguments": tuple(agent.settings.args), "command": (), "typed": ()}
            change.options = replace(options, plan=preset.plan, **own)
            change.agent, change.kind = agent.name, agent.kind
            redactor = Redactor(*origins.environments(home, row.id), origin.variables())
            change.handover = handover.summary(home.database, row, redactor)
        return change

    async def _settled(self, name: str) -> SessionRow:
        row = await self._starting.settled(name)
        messages.require_in_hand(row)
        if row.is_program:
            raise unsupported(row.agent, "such settings", "It is a plain program.")
        if row.mode == "terminal" and rows.generation(self._store, row.id):
            raise RoostError(
                Code.CONFLICT,
                f"{row.name} is running on a terminal",
                f"Use the agent's own commands, or `roost stop {shlex.quote(row.name)}` first.",
            )
        return row

    async def _check(self, row: SessionRow, change: Change, origin: Origin, force: bool) -> None:
        """Refuse what could not be launched, or would end work that only this process has."""
        engine, after = self._engine, replace(row, **change.columns(row))
        rivals = engine.strays.claiming(row.id)
        await asyncio.to_thread(launches.replan, engine.home, after, origin, rivals)
        for turn in rows.open_turns(self._store, row.id):
            if turn.state == "queued":
                schema = msgspec.json.decode(turn.schema) if turn.schema else None
                messages.check(after, rows.message(self._store, turn), False, schema, turn.files())
        if force or not (held := (conversation := Conversation(engine, row)).generation):
            return
        # The commands of a turn that is under way will have ended by the time that it does.
        before = (self._store.value(_LAST_END, row.id) or 0) if conversation.busy else math.inf
        same_agent = change.agent == row.agent
        if any(task.kind != "subagent" for task in row.running_tasks()):
            why = "it has background tasks running"
        elif held.pinned == SCHEDULED or (same_agent and held.pinned not in ("", ALWAYS)):
            why = held.pinned
        elif await engine.parking.has_work_running(held, before):
            why = "a process that it started is still running"
        else:
            return
        cure = "Add --force to end its process all the same."
        raise RoostError(Code.CONFLICT, f"{row.name} would need a new process, but {why}", cure)

    def _commit(
        self, checked: SessionRow, change: Change, call: Call, origin: Origin | None
    ) -> api.Changed | None:
        """None if the session is no longer what was checked. An `origin` has it launched there."""
        row = rows.session(self._store, checked.id)
        held = rows.generation(self._store, row.id)
        moved_on = origin and row != checked  # then its summary may lack a turn
        if moved_on or (held and held.ending) or Change.of(row) != Change.of(checked):
            return None

        def commit() -> api.Changed:
            with self._engine.conversation(row) as conversation:
                if origin:
                    origins.keep(self._engine.home, row.id, origin)
                conversation.change(change)
                if origin and not held:
                    self._engine.launch_later(conversation, origin)
                if origin or change.new_model:  # a limit may be that of one model
                    conversation.unpause(limits.CAUSE)
                pending = bool(held and not conversation.held.ending)
            return api.Changed(views.session(self._store, row, brief=True), pending)

        return call.commit(commit)

    async def _carried_out(self, changed: api.Changed) -> api.Changed:
        """Wait for the new process, if one is due now, so that its failure is the command's own."""
        session = changed.session
        if changed.pending or (session.runtime.state != "live" and session.reason != api.STARTING):
            return changed
        await self._engine.outlive(session)
        return api.Changed(await self._starting.up(session.id))


def _require_between_turns(conversation: Conversation) -> None:
    row, name = conversation.session, shlex.quote(conversation.session.name)
    if row.mode == "terminal":
        cure = f"Run `roost session mode {name} structured` first."
        raise RoostError(Code.CONFLICT, f"{row.name} is in terminal mode", cure)
    if conversation.busy or row.hold:
        cure = f"Run `roost wait {name}` or `roost interrupt {name}` first."
        raise RoostError(Code.CONFLICT, f"{row.name} is working", cure)
