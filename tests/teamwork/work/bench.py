"""The daemon's side of work with no processes and no threads, on a clock that the test moves.

Its sessions are parked, and the test moves their turns and ends their checks.
"""

import asyncio
import os
import tempfile
import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

import msgspec

from roost.core import clock, crash
from roost.core.alarms import Alarm
from roost.core.calls import Caller, Origin
from roost.core.log import Log
from roost.core.paths import Home
from roost.core.setbacks import Setbacks
from roost.core.store import Store
from roost.daemon.dispatch import Dispatcher
from roost.projects.rows import ProjectRow
from roost.sessions import origins, rows
from roost.sessions.engine import Engine
from roost.teamwork.work import handlers
from tests.teamwork.work.model import CAST

ORIGIN = Origin(b"/", b"TZ=UTC")
QUIET_TICKS, MAX_TICKS = 8, 5000  # of the loop, with no transaction; and in all


class Died(BaseException):
    """As by `kill -9`."""


@dataclass
class Sent:
    who: str | None
    request: object
    key: str
    reply: asyncio.Task = None


async def inline(function, *arguments):
    return function(*arguments)


async def nothing(self):
    pass


async def reraise(self, error):
    raise error


class Bench:
    def __init__(self):
        self.exits = ExitStack()
        root = self.exits.enter_context(tempfile.TemporaryDirectory())
        self.home, self.loop = Home(root), asyncio.new_event_loop()
        self.home.runtime = f"{root}/runtime"
        self.now, self.points, self.waiting = 1e9, 0, []
        self.armed = self.died = None  # the side of a commit: "before" or "after"
        for patch in (
            mock.patch.dict(os.environ, ROOST_HOME=root),
            mock.patch.object(clock, "now", lambda: self.now),
            mock.patch.object(crash, "point", self._point),
            mock.patch.object(asyncio, "to_thread", inline),
            mock.patch.object(Store, "synced", nothing),
            mock.patch.object(Setbacks, "bear", reraise),
        ):
            self.exits.enter_context(patch)
        self._start()
        for name in ("app", "other"):
            self.store.insert("projects", ProjectRow(name, name, name, f"/{name}"))
        for name, role in CAST.items():
            options = msgspec.json.encode({"read_only": role.read_only})
            row = rows.SessionRow(
                *(name, name, name, role.agent, role.agent, "structured", "/"),
                *(options, "ask", role.parent, 0, 0),
            )
            row.runtime, row.project = "parked", role.project
            self.store.insert("sessions", row)
            origins.keep(self.home, name, ORIGIN)

    def _start(self):
        self.store, self.alarms = Store(self.home.database), []
        self.engine = Engine(self.home, self.store, Log(self.store), None)
        self.engine.parking.rouse = self.engine.jobs._start = lambda _: None
        tasks = SimpleNamespace(
            create_task=lambda it: self.alarms.append(self.loop.create_task(it))
        )
        self.dispatcher = Dispatcher(self.store, handlers.features(self.engine, tasks), [])

    def _stop(self):
        tasks = [*self.alarms, *(sent.reply for sent in self.waiting)]
        while [task for task in tasks if task.cancel()]:  # `wait_for` can swallow one
            self.loop.run_until_complete(self._ticks())
        self.loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))
        self.store.db.close()
        self.store._checkpointer.close()
        os.close(self.store._wal)

    def close(self):
        self._stop()
        self.loop.close()
        self.exits.close()

    def _point(self, name):
        self.points += 1
        if self.died or name.endswith(f".{self.armed}-commit"):
            self.armed, self.died = None, self.died or self.armed
            raise Died

    def settle(self):
        """Run until nothing more happens. After a death, clients ask again with their keys."""
        for _ in range(MAX_TICKS // QUIET_TICKS):
            if self.died:
                self._stop()
                self._start()
                self.died = None
                for sent in self.waiting:
                    sent.reply = self.loop.create_task(self._perform(sent))
            before = self.points
            self.loop.run_until_complete(self._ticks())
            if self.points == before:
                assert not [alarm.result() for alarm in self.alarms if alarm.done()]
                self.waiting = [sent for sent in self.waiting if not sent.reply.done()]
                return
        raise AssertionError("the daemon spins")

    async def _ticks(self):
        for _ in range(QUIET_TICKS):
            await asyncio.sleep(0)

    def _perform(self, sent):
        caller = Caller(f"agent:{sent.who}", sent.who) if sent.who else Caller("owner")
        return self.dispatcher.perform(sent.request, caller, sent.key, ORIGIN)

    def send(self, who, request, key=None):
        """`who` is a session, or None for the owner."""
        self.waiting.append(sent := Sent(who, request, key or uuid.uuid4().hex))
        sent.reply = self.loop.create_task(self._perform(sent))
        self.settle()
        return sent

    def do(self, request, who=None):
        return self.send(who, request).reply.result()

    def read(self, request, who=None):
        return self.loop.run_until_complete(self._perform(Sent(who, request, None)))

    def commit(self, change):
        """What the daemon does of itself, and would do again if it died short of the commit."""
        try:
            change()
        except Died:
            again = self.died == "before"
            self.settle()
            if again:
                change()
        self.settle()

    def change(self, session, change):
        def transact():
            with self.engine.change(session, "test") as conversation:
                change(conversation)

        self.commit(transact)

    def pass_time(self, seconds):
        self.now += seconds
        Alarm.reset_all()
        self.settle()

    def turns(self, session, *states):
        return [turn for turn in rows.open_turns(self.store, session) if turn.state in states]
