"""What the parts of this feature share: the store, the runners, and sessions open for change."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from roost.agents.adapter import Reply
from roost.core.log import Log
from roost.core.paths import Home
from roost.core.store import Store
from roost.inbox.items import Inbox
from roost.sessions import rows
from roost.sessions.conversation import Conversation
from roost.sessions.keepers import Place
from roost.sessions.launches import Plan
from roost.sessions.rows import GenerationRow, SessionRow
from roost.sessions.runner import Runner


class Engine:
    def __init__(self, home: Home, store: Store, log: Log, tasks: asyncio.TaskGroup) -> None:
        self.home = home
        self.store = store
        self.log = log
        self.inbox = Inbox(store, log, self._reply)
        self._tasks = tasks
        self._runners: dict[str, Runner] = {}
        self._open: dict[str, Conversation] = {}

    def take_over(self, generations: list[GenerationRow]) -> None:
        """Run every generation that the last daemon left, and clear the files of any other."""
        for id in Place.generations(self.home) - {generation.id for generation in generations}:
            Place(self.home, id).clear()
        for generation in generations:
            self._run(generation)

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
        session = conversation.session
        Place(self.home, plan.generation).prepare(
            plan.argv, session.cwd, plan.environment, plan.umask
        )
        generation = GenerationRow(plan.generation, session.id)
        conversation.launch(generation, plan.first)
        self.store.after_commit(lambda: self._run(generation))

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

    def retire(self, generation: GenerationRow) -> None:
        del self._runners[generation.session]

    def _run(self, generation: GenerationRow) -> None:
        runner = self._runners[generation.session] = Runner(self, generation)
        self._tasks.create_task(runner.run())

    def _reply(self, session: str, reply: Reply, secret: bool) -> None:
        with self.conversation(rows.session(self.store, session)) as conversation:
            conversation.command(reply, secret)
            conversation.advance()
