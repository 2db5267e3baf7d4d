"""What the parts of this feature share, and what sets a run in motion.

A run moves inside the transaction of whatever moved it: a line from its flow, an event of one of
its sessions, or an operation. Each of those ends with `progress.advance`, which does all that has
become due. So no kill can come between a turn's end and its step's.
"""

import asyncio
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from roost.agents.api import Json
from roost.core.calls import Caller
from roost.core.events import Event
from roost.runs import hosts, life, members, progress, questions, rows, views, worktrees
from roost.runs.conductor import Conductor
from roost.runs.presence import Presence
from roost.runs.scene import Scene
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow
from roost.sessions.worktrees import Worktrees


class Runs:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self.engine = engine
        self.home, self.store, self.log = engine.home, engine.store, engine.log
        self.worktrees = Worktrees(engine)
        self._tasks = tasks
        self._conductors: dict[str, Conductor] = {}
        self._presences: dict[str, Presence] = {}
        self._due: dict[str, set[str] | None] = {}  # by run; see `advance`
        self.log.listeners.append(
            lambda session, events: self.store.before_commit(partial(self._heard, session, events))
        )
        engine.flow_said = lambda run, line: self.store.before_commit(
            partial(self._said, run, line)
        )

        engine.screened = partial(questions.hooked, self.store)
        engine.jobs.listeners.append(partial(worktrees.job_ended, self))
        engine.forgetting.append(self._forgetting)

    def take_over(self) -> None:
        for run in rows.unended(self.store):
            self.conduct(run.id)

    def conduct(self, run: str) -> None:
        if conductor := self._conductors.get(run):
            conductor.wake()
        else:
            self._conductors[run] = Conductor(self, run, partial(self._conductors.pop, run))
            self._tasks.create_task(self._conductors[run].run())

    def cancel_jobs(self, run: str) -> None:
        """End the set-up commands and checks that a run is waiting for."""
        for session in rows.held(self.store, run):
            self._tasks.create_task(self.engine.jobs.cancel(session))

    def _forgetting(self, session: SessionRow) -> None:
        if run := rows.get(self.store, session.id):
            sql = "UPDATE hosts SET last_run = NULL, since = seq WHERE last_run = ?"
            self.store.run(sql, run.id)
            self.log.touch(hosts.standing(run.host))
            self.store.after_commit(partial(self._tidy_soon, run.id))

    def _tidy_soon(self, run: str) -> None:
        self._tasks.create_task(self.tidy(run))

    async def tidy(self, run: str) -> None:
        await asyncio.to_thread(shutil.rmtree, views.directory(self.home, run), ignore_errors=True)

    def presence(self, host: str) -> Presence:
        if host not in self._presences:
            self._presences[host] = Presence(
                hosts.get(self.store, host).clients, partial(self._presence_changed, host)
            )
        return self._presences[host]

    def _presence_changed(self, host: str) -> None:
        self.log.wake(hosts.standing(host))
        for run in rows.unended(self.store, host):
            self.log.note(run.id)

    def advance(self, run: str, about: str | None = None) -> None:
        """Have a run advance at the end of this transaction.

        A run may have hundreds of turns open. When only one step's key or one session is given
        here, the others are not looked at.
        """
        due = self._due.get(run, set())
        self._due[run] = None if about is None or due is None else due | {about}
        self.store.before_commit(self._advance, run)

    def scene(self, run: str, about: str | None = None) -> Scene:
        """A run to change within the current transaction, at whose end it advances."""
        self.advance(run, about)
        return Scene(self, rows.run(self.store, run))

    @contextmanager
    def change(self, run: str, name: str, about: str | None = None) -> Iterator[Scene]:
        """A run to change in a transaction of its own."""
        with self.store.transaction(name):
            yield self.scene(run, about)

    def _advance(self, id: str) -> None:
        about = self._due.pop(id, None)
        self.log.note(id)
        if (run := rows.get(self.store, id)) and progress.advance(scene := Scene(self, run), about):
            scene.wake()

    def _said(self, run: str, line: Json) -> None:
        progress.hear(Scene(self, rows.run(self.store, run)), line)

    def _heard(self, session: str, events: Sequence[Event]) -> None:
        sql = "SELECT run FROM members WHERE id = ?1 UNION ALL SELECT id FROM runs WHERE id = ?1"
        if not (run := self.store.value(sql, session)):
            return
        scene = Scene(self, rows.run(self.store, run))
        if session == run:
            life.look_at_process(scene)
        elif not members.hear(scene, session, events):
            return
        self.advance(run, session)

    def answer(self, host: str, question: str, text: str, caller: Caller) -> None:
        with self.store.transaction("run.answer"):
            row = questions.waiting(self.store, host, question)
            self.presence(host).require(caller, row.role)
            questions.answer(self.scene(row.run), row, text, caller)

    def set_away(self, host: str, on: bool, role: str, caller: Caller) -> None:
        with self.store.transaction("run.away"):
            self.mark_away(hosts.get(self.store, host), on, role, caller)

    def mark_away(self, host: hosts.HostRow, on: bool, role: str, caller: Caller) -> None:
        """For one role, or for all that nobody else holds. Inside a transaction."""
        away, presence = host.absence(), self.presence(host.id)
        if role:
            presence.require(caller, role)
            away.of[role] = on
        else:
            held = (one for one in presence.claims if not presence.may(caller, one))
            away = hosts.Away(on, {one: away.holds(one) for one in held})
        hosts.set_away(self.store, host, away)
        self.log.touch(host.standing)
        for run in rows.unended(self.store, host.id):
            self.scene(run.id)

    def fold(self, run: str) -> None:
        with self.change(run, "run.fold") as scene:
            life.fold(scene)

    def close(self, id: str, caller: Caller) -> None:
        """End a host's runs, and forget what it has to replay."""
        with self.store.transaction("run.close"):
            for run in rows.unended(self.store, id):
                if run.going:
                    life.force(self.scene(run.id), caller)
            host = hosts.get(self.store, id)
            self.store.update("hosts", host, since=host.seq, kept=False)
            hosts.set_away(self.store, host, hosts.everywhere(self.store))
