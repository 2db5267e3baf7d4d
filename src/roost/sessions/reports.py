"""Acting on what an adapter reports: events go to the log, and signals change the session."""

from typing import TYPE_CHECKING

import msgspec

from roost.agents import signals
from roost.agents.adapter import Report
from roost.agents.api import Reasoning, Spent, Subagent, Task, Text
from roost.core import clock
from roost.core.events import Event
from roost.inbox.overwrites import with_losses
from roost.sessions import handover, limits, origins, readings, rows, views
from roost.sessions.api import (
    ActivityChanged,
)
from roost.sessions.secrecy import Echoes

if TYPE_CHECKING:
    from roost.sessions.conversation import Conversation
    from roost.sessions.engine import Engine

WITHDRAWN = {"structured": "the agent withdrew it", "terminal": "it was settled in its terminal"}


class Reports:
    def __init__(self, engine: "Engine", conversation: "Conversation") -> None:
        self._engine, self._store, self._it = engine, engine.store, conversation
        self._session, self._turns = conversation.session, conversation.turns
        self._events: list[Event] = []  # held back, so that neighbouring pieces of text merge
        withheld = conversation.generation.withheld if conversation.generation else None
        self.echoes = Echoes(origins.answers(engine.home, self._session.id), withheld)

    def take(self, report: Report) -> None:
        if isinstance(report, Event):
            self._record(report)
        else:
            self.flush()
            self._heed(report)

    def _record(self, event: Event) -> None:
        session, last = self._session, self._events[-1] if self._events else None
        match event:
            case Text() | Reasoning() if type(last) is type(event):
                assert isinstance(last, Text | Reasoning)
                if last.message == event.message:
                    last.text += event.text
                    return
            case Spent():
                total = msgspec.json.encode(views.add_usage(views.usage(session.usage), event))
                self._store.update("sessions", session, usage=total)
            case Subagent():
                tasks = [task for task in session.running_tasks() if task.id != event.id]
                tasks += [Task(event.id, "subagent", event.title)] * (event.status == "running")
                self._set_tasks(tasks)
        self._events.append(event)

    def _set_tasks(self, tasks: list[Task]) -> None:
        if (encoded := msgspec.json.encode(tasks)) != self._session.tasks:
            self._store.update("sessions", self._session, tasks=encoded, updated=clock.now())

    def flush(self) -> None:
        if self._events:
            self._engine.log.append(self._session.id, self._turn_id(), *self._events)
            self._events = []

    def _turn_id(self) -> str | None:
        return self._turns.running.id if self._turns.running else None

    def _heed(self, signal: signals.Signal) -> None:
        """A signal that makes no sense now is passed over: raising would wedge the session."""
        store, session, turns, inbox = self._store, self._session, self._turns, self._engine.inbox
        match signal:
            case signals.Ready():
                commands = msgspec.json.encode(signal.commands)
                store.update("sessions", session, ready=True, model=signal.model, commands=commands)
                self._engine.log.touch(session.id)
            case signals.Broken():
                self._it.end("broken", signal.why)
            case signals.Pinned():
                store.update("generations", self._it.held, pinned=signal.why)
            case signals.Saved():
                store.update("sessions", session, conversation=signal.conversation)
            case signals.Carry():
                store.update("sessions", session, carried=msgspec.json.encode(signal.facts))
            case signals.Taken() if turn := turns.sent(signal.message):
                if session.handover and handover.goes_with(session, rows.message(store, turn)):
                    store.update("sessions", session, handover="")
                turns.take(turn)
            case signals.Returned() if turn := turns.sent(signal.message):
                turns.give_back(turn)
            case signals.Rejected() if turn := turns.sent(signal.message):
                turns.reject(turn, signal.why)
            case signals.Doubted() if turn := turns.sent(signal.message):
                turns.lose(turn, signal.why)
            case signals.Began() if signal.typed is not None:
                turns.take(turns.add_typed(signal.typed))
            case signals.Began() if not turns.running:
                turns.begin_unprompted()
            case signals.Activity():
                now = {"activity": signal.state, "activity_reason": signal.reason}
                if (session.activity, session.activity_reason) != (signal.state, signal.reason):
                    self._events.append(ActivityChanged(signal.state, signal.reason))
                    store.update("sessions", session, updated=clock.now())
                store.update("sessions", session, accepts=signal.accepts, **now)
                self._engine.log.touch(session.id)
            case signals.Background():
                tasks = [task for task in session.running_tasks() if task.kind == "subagent"]
                self._set_tasks(tasks + signal.tasks)
                self._engine.log.touch(session.id)
            case signals.Ended() if turns.running:
                if not session.running_subagents():
                    inbox.withdraw(session.id, "the turn ended")
                limits.end_turn(self._engine, self._it, signal)
            case signals.Windows():
                readings.record(store, session.account, session.agent, signal.windows, "session")
            case signals.Ask() if not self._it.held.ending:
                if signal.request.format == "diff":
                    signal.request = with_losses(signal.request, signal.overwrite, session.cwd)
                    signal.request = self.echoes.masked(signal.request)
                self._engine.decide(session, inbox.ask(session.id, self._turn_id(), signal))
            case signals.Using():
                self._engine.using(session, signal)
            case signals.Said():
                self._engine.flow_said(session.id, signal.line)
            case signals.Withdraw():
                inbox.withdraw(session.id, WITHDRAWN[session.mode], signal.key)
