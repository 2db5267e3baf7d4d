"""What the parts of this feature share: the store, the runners, and sessions open for change."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from roost.agents.adapter import Reply
from roost.agents.api import Json
from roost.agents.signals import Using
from roost.core.calls import Origin
from roost.core.log import Log
from roost.core.paths import Home
from roost.core.store import Store
from roost.inbox.items import Inbox, ItemRow
from roost.projects import rows as projects
from roost.sessions import attachments, origins, remains, rows
from roost.sessions.api import Session
from roost.sessions.conversation import Conversation
from roost.sessions.jobs import Jobs
from roost.sessions.keepers import PATIENCE, Place
from roost.sessions.launches import Plan
from roost.sessions.parking import Parking
from roost.sessions.rows import GenerationRow, SessionRow, TurnRow
from roost.sessions.runner import Runner
from roost.sessions.strays import Strays


class Engine:
    def __init__(self, home: Home, store: Store, log: Log, tasks: asyncio.TaskGroup) -> None:
        self.home = home
        self.store = store
        self.log = log
        self.inbox = Inbox(store, log, self._reply)
        self.strays = Strays(home)
        self.parking = Parking(self, tasks)
        self.jobs = Jobs(self, tasks)
        # For later features, inside the transaction. One that holds a turn back advances it later.
        self.may_begin: Callable[[SessionRow, TurnRow], bool] = lambda session, turn: True
        # Why a queued message that is next must be dropped instead, if it must.
        self.objection: Callable[[SessionRow, TurnRow], str] = lambda session, turn: ""
        self.decide: Callable[[SessionRow, ItemRow], None] = lambda session, item: None
        self.screened: Callable[[ItemRow], bool] = lambda item: False  # a flow is to see it first
        self.forgetting: list[Callable[[SessionRow], None]] = []
        self.renamed: Callable[[SessionRow], None] = lambda session: None
        self.using: Callable[[SessionRow, Using], None] = lambda session, using: None
        self.flow_said: Callable[[str, Json], None] = lambda run, line: None
        self._tasks = tasks
        self._runners: dict[str, Runner] = {}
        self._open: dict[str, Conversation] = {}

    def take_over(self, generations: list[GenerationRow]) -> None:
        """Run every generation that the last daemon left, and clear the files of any other."""
        for id in Place.generations(self.home) - {generation.id for generation in generations}:
            self.strays.release(id)
        for generation in generations:
            self._run(generation)
        self.parking.take_over(self.jobs.take_over())
        if had_files := remains.sessions(self.home) | attachments.sessions(self.home):
            known = {id for (id,) in self.store.run("SELECT id FROM sessions")}
            for session in had_files - known:
                remains.clear(self.home, session, None)
                attachments.clear(self.home, session)

    @contextmanager
    def conversation(self, session: SessionRow) -> Iterator[Conversation]:
        """A session to change within the current transaction. Nested uses share one."""
        if session.id in self._open:
            yield self._open[session.id]
            return
        self._open[session.id] = Conversation(self, session)
        try:
            yield self._open[session.id]
        finally:
            del self._open[session.id]

    @contextmanager
    def change(self, session: str, name: str) -> Iterator[Conversation]:
        """A session to change in a transaction of its own."""
        with (
            self.store.transaction(name),
            self.conversation(rows.session(self.store, session)) as it,
        ):
            yield it

    def launch(self, conversation: Conversation, plan: Plan) -> None:
        """Commit to a new generation. Its runner starts the keeper once that is on the disk."""
        session, place = conversation.session, Place(self.home, plan.generation)
        place.prepare(session.id, plan.child, plan.terminal)
        if plan.ssh_agent:
            place.point_ssh_agent(plan.ssh_agent)
        if plan.origin:
            origins.keep(self.home, session.id, plan.origin)
        generation = GenerationRow(plan.generation, session.id)
        where = projects.notice(self.store, plan.location) if plan.location else {}
        conversation.launch(generation, plan.first, plan.columns | where)
        self.store.after_commit(lambda: self._run(generation))
        self.store.after_commit(self.parking.reconsider)

    def park(self, conversation: Conversation, origin: Origin) -> None:
        """Have a session that has no generation launched from `origin` when it gets a message."""
        origins.keep(self.home, conversation.session.id, origin)
        if conversation.session.runtime != "parked":
            conversation.move("parked", "")
        conversation.advance()

    def launch_later(self, conversation: Conversation, origin: Origin) -> None:
        """The same, but as soon as nothing holds it. If it cannot be planned then, it is lost."""
        self.store.update("sessions", conversation.session, wanted=True)
        self.park(conversation, origin)

    def wake(self, session: str) -> None:
        if runner := self._runners.get(session):
            self.store.after_commit(runner.wake)

    def in_touch(self, session: str) -> bool:
        return session in self._runners and self._runners[session].in_touch

    async def settled(self, sessions: Iterable[str] | None, seconds: float) -> None:
        """Wait until it is known whether these sessions, or all, are alive; but no longer."""
        wanted = list(self._runners if sessions is None else sessions)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for runner in filter(None, map(self._runners.get, wanted)):
                    await runner.settled.wait()

    async def outlive(self, session: Session) -> None:
        """Wait for the end of the generation that the session was in."""
        sql = """SELECT 1 FROM sessions JOIN generations ON session = sessions.id
            WHERE session = ? AND generation = ?"""
        while self.store.value(sql, session.id, session.runtime.generation):
            await self.log.changed([session.id])

    async def doubt(self, session: str) -> None:
        """Have a session's runtime looked at afresh, and wait for the verdict."""
        if runner := self._runners.get(session):
            runner.doubt()
            await self.settled([session], 3 * PATIENCE)

    def retire(self, runner: Runner, session: str) -> None:
        if self._runners[session] is runner:  # else its successor has been launched
            del self._runners[session]

    async def tidy(self, session: str, ended: str | None = None) -> None:
        """Delete the files that a session no longer needs, with those of an `ended` generation."""
        await self.store.synced()
        current = self.store.value("SELECT generation FROM sessions WHERE id = ?", session)
        if ended:
            await asyncio.to_thread(self.strays.release, ended)
        await asyncio.to_thread(remains.clear, self.home, session, current)
        if current is None:
            await asyncio.to_thread(attachments.clear, self.home, session)

    def tidy_soon(self, session: str) -> None:
        if attachments.directory(self.home, session).exists():
            self._tasks.create_task(self.tidy(session))

    def _run(self, generation: GenerationRow) -> None:
        runner = self._runners[generation.session] = Runner(self, generation)
        self._tasks.create_task(runner.run())

    def _reply(self, session: str, reply: Reply, secret: bool) -> None:
        with self.conversation(rows.session(self.store, session)) as conversation:
            if conversation.generation:  # a run's question can be answered while it is interrupted
                conversation.command(reply, secret)
                conversation.advance()
