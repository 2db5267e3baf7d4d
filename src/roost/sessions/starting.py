"""The operations that launch an agent: new, fork, resume, recover and mode.

Each works out its launch in a thread, commits to it, and then waits for the agent's handshake, so
that a missing login or transcript is the command's own error.
"""

import asyncio
import re
import shlex
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import msgspec

from roost.agents import accounts, catalog
from roost.agents.adapter import unsupported
from roost.core import config, log, naming
from roost.core.calls import Call, Origin, handles
from roost.core.errors import Code, RoostError
from roost.sessions import (
    api,
    attachments,
    authority,
    drafts,
    launches,
    limits,
    messages,
    names,
    origins,
    resuming,
    rows,
    rules,
    views,
)
from roost.sessions.change import Change
from roost.sessions.engine import Engine
from roost.sessions.jobs import key_of
from roost.sessions.keepers import Place
from roost.sessions.launches import Plan
from roost.sessions.rows import SessionRow
from roost.sessions.worktrees import Sprout, Worktrees

# After this long a command returns with the agent still starting; its messages stay queued.
HANDSHAKE = 20.0
LOGGED_OUT = re.compile(r"log(ged)? ?(in|out)|authenticat|credential|api.key", re.I)
SETTLE = 10.0  # longer than a stop can take

# Resumes every interrupted run. Returns those that go on, and by name why the others do not.
ResumeRuns = Callable[[Call], Awaitable[tuple[list[api.RunNote], dict[str, str]]]]


class Starting:
    def __init__(self, engine: Engine, resume_runs: ResumeRuns) -> None:
        self._resume_runs = resume_runs
        self._engine = engine
        self._store = engine.store
        self.worktrees = Worktrees(engine)

    @handles(api.New)
    async def new(self, request: api.New, call: Call) -> api.Sent:
        sent: api.Sent | None = call.earlier()
        if sent is None:
            parent = rows.session(self._store, call.caller.session) if call.caller.session else None
            cwd = await self.worktrees.directory(request.project, request.cwd, call)
            wanted = msgspec.structs.replace(request, cwd=cwd)
            row, plan = await asyncio.to_thread(self._draft, wanted, call.origin, parent)
            authority.require_no_more(self._store, call.caller, row, bool(request.arguments))
            sprout = await self.worktrees.plan(request, row, call)
            files = await self._attach(row, request, call) if request.files else ()
            try:
                sent = call.commit(lambda: self._create(row, sprout or plan, request, call, files))
            finally:
                self._engine.tidy_soon(row.id)  # in case it was refused
        return await self._started(sent, call)

    @handles(api.Survey)
    async def survey(self, request: api.Survey, call: Call) -> api.Site:
        directory = call.origin.directory(await self.worktrees.directory(None, request.cwd, call))
        return api.Site(directory, await self.worktrees.usual(directory))

    async def _started(self, sent: api.Sent, call: Call) -> api.Sent:
        notes = await self.worktrees.made(sent.session.id, call)
        session = await self.up(sent.session.id)
        notes += self._on_key(rows.session(self._store, session.id), call.origin)
        turn = sent.turn and views.turn(self._store, rows.turn(self._store, sent.turn.id))
        return api.Sent(session, turn, log.cursor(session.id, 0), notes)

    def _on_key(self, row: SessionRow, origin: Origin) -> list[str]:
        home, variables = self._engine.home, origin.variables()
        account = accounts.used(row.kind, row.account)
        key = account and accounts.key_in_use(home, row.kind, account, variables)
        return [f"{row.login} has never been logged in, so it runs on your {key}"] if key else []

    def _draft(
        self, request: api.New, origin: Origin, parent: SessionRow | None
    ) -> tuple[SessionRow, Plan]:
        settings = config.load(self._engine.home.config)
        row = drafts.new(settings, request, origin, parent)
        if request.schema is not None:
            messages.check_schema(request.schema)
        plan = launches.plan(self._engine.home, settings, row, origin)
        if request.text is not None:
            messages.check(msgspec.structs.replace(row, **plan.columns), request.text)
        return row, plan

    async def _attach(self, row: SessionRow, request: api.New, call: Call) -> attachments.Files:
        if request.text is None:
            raise RoostError(Code.INVALID_INPUT, "--file needs a TEXT for the file to go with")
        check = partial(messages.check, row, request.text, False, None)
        home, reach = self._engine.home, authority.reach(self._store, call.caller)
        return await asyncio.to_thread(attachments.take, home, row.id, request.files, reach, check)

    @handles(api.Fork)
    async def fork(self, request: api.Fork, call: Call) -> api.Sent:
        forked: api.Sent | None = call.earlier()
        if forked is None:
            source = rows.find(self._store, request.session)
            if call.caller.session != source.id:
                authority.require_control(call.caller, source)
            row = drafts.copy(source, call.caller.session)
            authority.require_no_keyboard(call.caller, row)
            authority.require_own_account(self._store, call.caller, row)
            authority.require_no_more_peers(self._store, call.caller, row)
            plan = await self._plan(row, call)
            sprout = await self.worktrees.plan(request, row, call, carry=True)
            forked = call.commit(lambda: self._create(row, sprout or plan, request, call))
        return await self._started(forked, call)

    def _create(
        self,
        row: SessionRow,
        how: Plan | Sprout,
        request: api.New | api.Fork,
        call: Call,
        files: attachments.Files = (),
    ) -> api.Sent:
        text = request.text if isinstance(request, api.New) else None
        if request.name is None:
            fallback, environment = row.name or row.agent, call.origin.variables()
            row.name = names.made_from(self._store, text or "", fallback, environment)
        else:
            row.name, row.named = names.chosen(self._store, request.name), True
        row.folded = naming.fold(row.name)
        self._store.insert("sessions", row)
        with self._engine.conversation(row) as conversation:
            if isinstance(how, Plan):
                self._engine.launch(conversation, how)
            else:
                self.worktrees.plant(conversation, how, key_of(call), call.origin)
                self._engine.launch_later(conversation, call.origin)
            rules.inherit(self._store, row)
            schema = row.chosen().schema
            turn = text and conversation.turns.add(text, call.caller.name, False, schema, files)
        return api.Sent(
            views.session(self._store, row), views.turn(self._store, turn) if turn else None
        )

    @handles(api.Resume)
    async def resume(self, request: api.Resume, call: Call) -> api.Resumed:
        if request.all == (request.session is not None):
            raise RoostError(Code.INVALID_INPUT, "name one session to resume, or give --all")
        if request.session is not None:
            return await self._resume_one(request, request.session, call)
        resumed: api.Resumed | None = call.earlier()
        if resumed is None:
            await self._engine.settled(None, SETTLE)
            plans: dict[str, tuple[SessionRow, Plan | None]] = {}
            failures, skipped = {}, []
            for row in rows.sessions(self._store):
                try:
                    if row.runtime == "lost" and resuming.starts_over(row):
                        skipped.append(row.name)
                    elif row.runtime == "lost" and row.hold:
                        plans[row.id] = (row, None)
                    elif row.runtime == "lost":
                        plan = await self._replan(row, call, request.accept_profile_change)
                        # It was parked, and the plan has shown that it can be again.
                        dormant = row.runtime_reason == origins.GONE
                        same = plan.columns["settings"] == row.settings
                        plans[row.id] = (row, None if dormant and same else plan)
                except RoostError as error:
                    failures[row.name] = error.message
            resumed = call.commit(
                lambda: api.Resumed(
                    None, [self._revive(*both, call) for both in plans.values()], failures, skipped
                )
            )
        runs, failures = await self._resume_runs(call)
        failures |= resumed.failed
        sessions, deadline = [], time.monotonic() + HANDSHAKE
        for session in resumed.sessions:
            try:
                sessions.append(await self.up(session.id, deadline - time.monotonic()))
            except RoostError as error:
                failures[session.name] = error.message
        if failures:
            raise RoostError(
                Code.FAILED,
                f"resumed {len(sessions) + len(runs)}, but not:"
                + "".join(f"\n  {name}: {why}" for name, why in failures.items()),
                "Mend each cause and resume again, or end the ones you no longer want with "
                "`roost stop` or `roost runs stop`.",
                resumed=[session.id for session in sessions] + [run.id for run in runs],
                failed=failures,
            )
        return api.Resumed(None, sessions, skipped=resumed.skipped, runs=runs)

    async def _resume_one(self, request: api.Resume, name: str, call: Call) -> api.Resumed:
        resumed: api.Resumed | None = call.earlier()
        if resumed is None:
            row, plan = await self._revival(name, call, request.accept_profile_change)

            def resume() -> api.Resumed:
                self._revive(row, plan, call)
                with self._engine.conversation(rows.session(self._store, row.id)) as it:
                    it.unpause(limits.CAUSE)
                return api.Resumed(None, [views.session(self._store, it.session, brief=True)])

            resumed = call.commit(resume)
        session = await self.up(resumed.sessions[0].id)
        return api.Resumed(session, [session])

    @handles(api.Recover)
    async def recover(self, request: api.Recover, call: Call) -> api.One:
        if request.resend == request.abandon:
            raise RoostError(Code.INVALID_INPUT, "give either --resend or --abandon")

        def decide(row: SessionRow, plan: Plan | None) -> api.One:
            with self._engine.conversation(rows.session(self._store, row.id)) as conversation:
                if not (unknown := conversation.turns.where("unknown")):
                    raise RoostError(Code.CONFLICT, f"{row.name} has no message in doubt")
                for turn in unknown:
                    if request.resend:
                        conversation.turns.repeat(turn)
                    else:
                        conversation.turns.drop(turn, "abandoned")
                conversation.advance()
            return api.One(self._relaunch(row, plan))

        recovered: api.One | None = call.earlier()
        if recovered is None:
            row, plan = await self._revival(request.session, call, launch=request.resend)
            recovered = call.commit(lambda: decide(row, plan))
        return api.One(await self.up(recovered.session.id)) if request.resend else recovered

    @handles(api.SetMode)
    async def set_mode(self, request: api.SetMode, call: Call) -> api.One:
        def switch(planned: SessionRow, plan: Plan) -> api.One:
            row = rows.session(self._store, planned.id)
            with self._engine.conversation(row) as conversation:
                if not conversation.generation:
                    return api.One(self._relaunch(planned, plan))
                if conversation.held.ending not in (None, "park"):
                    raise messages.not_running(row, conversation.held.why)
                if not request.force:
                    _require_idle(row, conversation.busy)
                successor = launches.Successor(request.mode, call.origin)
                place = Place(self._engine.home, conversation.held.id)
                place.successor.write_bytes(msgspec.json.encode(successor))
                conversation.stop("switch", f"it was being moved to {request.mode} mode")
            return api.One(views.session(self._store, row, brief=True))

        moved: api.One | None = call.earlier()
        if moved is None:
            row, _ = await self._revival(request.session, call, launch=False)
            if row.mode == request.mode and row.runtime in ("live", "parked"):
                return api.One(views.session(self._store, row, brief=True))
            if row.kind not in catalog.BOTH_MODES:
                raise unsupported(row.agent, "moving a conversation between modes")
            messages.require_in_hand(row)
            _require_unchanging(row)
            wanted = msgspec.structs.replace(row, mode=request.mode)
            plan = await self._replan(wanted, call, request.accept_profile_change)
            moved = call.commit(lambda: switch(row, plan))
        if moved.session.mode != request.mode:
            await self._engine.outlive(moved.session)
        if (row := rows.session(self._store, moved.session.id)).mode != request.mode:
            raise messages.not_running(row, row.runtime_reason, Code.FAILED)
        return api.One(await self.up(row.id))

    async def _revival(
        self, name: str, call: Call, changed: bool = False, launch: bool = True
    ) -> tuple[SessionRow, Plan | None]:
        """A session, and the plan to launch it if it has no process."""
        row = await self.settled(name)
        if launch:
            messages.require_in_hand(row)
        now = launch and not rows.generation(self._store, row.id) and not row.hold
        return row, await self._replan(row, call, changed) if now else None

    async def settled(self, name: str) -> SessionRow:
        """A session, once its runtime is known and no generation of it is about to end."""
        id = rows.find(self._store, name).id
        await self._engine.settled([id], SETTLE)
        while (held := rows.generation(self._store, id)) and held.ending:
            await self._engine.log.changed([id])
        return rows.session(self._store, id)

    async def _replan(self, row: SessionRow, call: Call, changed: bool) -> Plan:
        home, rivals = self._engine.home, self._engine.strays.claiming(row.id)
        return await asyncio.to_thread(launches.replan, home, row, call.origin, rivals, changed)

    def _revive(self, planned: SessionRow, plan: Plan | None, call: Call) -> api.Session:
        """With no plan, one that has no process gets this origin for when it needs one."""
        row = rows.session(self._store, planned.id)
        with self._engine.conversation(row) as conversation:
            if not plan and not conversation.generation:
                self._engine.park(conversation, call.origin)
        return self._relaunch(planned, plan)

    def _relaunch(self, planned: SessionRow, plan: Plan | None) -> api.Session:
        """Launch, unless another caller has since the plan was made: one process at a time."""
        row = rows.session(self._store, planned.id)
        if plan and row.generation == planned.generation:
            if Change.of(row) != Change.of(planned):
                raise RoostError(Code.CONFLICT, f"{row.name} was changed meanwhile", "Try again.")
            with self._engine.conversation(row) as conversation:
                self._engine.launch(conversation, plan)
        return views.session(self._store, row, brief=True)

    async def _plan(self, row: SessionRow, call: Call) -> Plan:
        home, origin = self._engine.home, call.origin
        return await asyncio.to_thread(
            lambda: launches.plan(home, config.load(home.config), row, origin)
        )

    async def up(self, id: str, seconds: float = HANDSHAKE) -> api.Session:
        """The session, once its agent is ready. Raises with the cause when it could not start."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._starting(rows.session(self._store, id)):
                    await self._engine.log.changed([id])
        if (row := rows.session(self._store, id)).mode == "terminal":
            await self._engine.tidy(id)
        if row.runtime == "lost" and not row.ready:
            login, name = catalog.profile(row.kind).login, shlex.quote(row.name)
            login = f"roost account login {row.login}" if row.login != row.agent else login
            cure = (
                f"Run `{login}`" if login and LOGGED_OUT.search(row.runtime_reason) else "Mend that"
            )
            raise RoostError(
                Code.FAILED,
                f"{row.login} could not {'resume' if row.conversation else 'start'}: "
                f"{row.runtime_reason}",
                f"{cure}, then `roost resume {name}`; or give up with `roost rm --force {name}`.",
                session=id,
            )
        return views.session(self._store, row, brief=True)

    def _starting(self, row: SessionRow) -> bool:
        if rows.generation(self._store, row.id):
            return not row.ready
        return rows.awaits_launch(self._store, row)


def _require_unchanging(row: SessionRow) -> None:
    if why := row.hold or (row.change and "its settings are about to change"):
        raise RoostError(Code.CONFLICT, f"{row.name} cannot be moved now: {why}", "Try later.")
    if row.handover:
        why = f"{row.agent} has yet to be told of the conversation"
        raise RoostError(Code.CONFLICT, why, f"Send {row.name} a message first.")


def _require_idle(row: SessionRow, busy: bool) -> None:
    if busy or row.activity == "working":
        what = "it is working"
    elif row.running_tasks():
        what = "it has background tasks running"
    elif row.activity == "idle" and not row.accepts:
        what = row.activity_reason
    else:
        return
    raise RoostError(
        Code.CONFLICT, f"{row.name} cannot be moved now: {what}", "Try later, or add --force."
    )
