"""One session inside a transaction: steps its adapter, feeds it its queue, and ends it.

Events, the adapter's new state, the bytes for the agent and the spool's offset all commit
together, or not at all. That is the whole of "exactly once" on the daemon's side.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

import msgspec

from roost.agents import catalog, signals
from roost.agents.adapter import Adapter, Command, Interrupt, Message, Reply, Step, step
from roost.agents.api import Subagent
from roost.core import clock
from roost.core.errors import RoostError
from roost.core.events import Event
from roost.inbox import items
from roost.projects import rows as projects
from roost.sessions import handover, limits, messages, origins, rows
from roost.sessions.api import (
    Leftover,
    Pause,
    Paused,
    RuntimeChanged,
    Switched,
    Unpaused,
)
from roost.sessions.change import Change
from roost.sessions.keepers import Exit, Place
from roost.sessions.reconcile import RESUME, RESUME_OR_REMOVE, Verdict
from roost.sessions.reports import Reports
from roost.sessions.rows import Ending, GenerationRow, SessionRow, TurnRow
from roost.sessions.states import RUNTIME
from roost.sessions.turns import Turns

if TYPE_CHECKING:
    from roost.sessions.engine import Engine

ENDINGS = (None, *get_args(Ending))
ALWAYS = "an approval was given for always"


class Conversation:
    def __init__(self, engine: "Engine", session: SessionRow) -> None:
        self._engine = engine
        self._store = engine.store
        self.session = session
        self.generation = rows.generation(self._store, session.id)
        self.turns = Turns(self._store, engine.log, session)
        self._ended: Ending | None = None

    @property
    def held(self) -> GenerationRow:
        assert self.generation, "only a session with a generation has an adapter"
        return self.generation

    @property
    def _adapter(self) -> type[Adapter[Any]]:
        return catalog.adapter(self.session.kind, self.session.mode)

    @cached_property
    def _reports(self) -> Reports:
        return Reports(self._engine, self)

    def launch(self, generation: GenerationRow, first: Step, columns: dict[str, object]) -> None:
        self._store.insert("generations", generation)
        self.generation = generation
        number = self.session.generation + 1
        fresh = {"generation": number, "ready": False, "exit_status": None, "wanted": False}
        self._store.update("sessions", self.session, **fresh, **columns)
        self.move("launch", "")
        self._apply(first)
        self._save()

    def read(self, lines: Iterable[bytes | Event], offset: int, skipping: bool) -> None:
        """Take the agent's output up to `offset`. An event stands for a line too long to read."""
        for line in lines:
            if isinstance(line, Event):
                self._reports.take(line)
            else:
                self._apply(step(self._adapter, self.held.adapter, line))
        self._save(offset=offset, skipping=skipping)

    def command(self, command: Command, secret: bool = False) -> None:
        if secret and isinstance(command, Reply):
            self._reports.echoes.learn(self._store, self.session.id, command)
        self._apply(step(self._adapter, self.held.adapter, command), secret)
        if isinstance(command, Reply) and command.answer.decision == "always":
            self._store.update("generations", self.held, pinned=self.held.pinned or ALWAYS)
        self._save()

    def write(self, data: bytes) -> None:
        """Send bytes that no adapter has made."""
        self._apply(Step(self.held.adapter, [], data))
        self._save()

    def advance(self) -> None:
        """Give the agent each message that it can take now, or have one launched to take it."""
        if rows.awaits_launch(self._store, self.session):
            self._rouse()
        if self.session.change and self._may_change():
            self._store.update("sessions", self.session, wanted=True)
            self.end("park", "its settings were changed")
        while turn := self._due():
            schema = msgspec.json.decode(turn.schema) if turn.schema else None
            text, steer = rows.message(self._store, turn), self.turns.running is not None
            self.turns.send(turn, self.held.inputs + 1)
            try:
                if self.session.mode == "terminal":  # it may have been queued in the other mode
                    messages.check(self.session, text, steer, schema, turn.files())
                if handover.goes_with(self.session, text):
                    text = f"{self.session.handover}\n\n{text}"
                self.command(Message(turn.id, text, steer, schema, turn.files()))
            except RoostError as refusal:
                self.turns.reject(turn, refusal.message)

    def _rouse(self) -> None:
        self._store.after_commit(lambda: self._engine.parking.rouse(self.session.id))

    def change(self, change: Change) -> None:
        """Have it run with something else: now, or as soon as this generation can end."""
        self._store.update("sessions", self.session, change=msgspec.json.encode(change))
        if not self.generation:
            self._take_change()
        self.advance()

    def _may_change(self) -> bool:
        """An item that waits outside any turn would go with the process."""
        if not self.generation or self.held.ending or self.busy or self.session.hold:
            return False
        return bool(self.turns.where("queued")) or not items.pending(self._store, self.session.id)

    def _take_change(self) -> None:
        session, change = self.session, Change.of(self.session)
        if change.login != session.login:
            self._engine.log.append(session.id, None, Switched(session.login, change.login))
        where = projects.notice(self._store, change.location) if change.location else {}
        self._store.update("sessions", session, **change.columns(session), **where)

    def _due(self) -> TurnRow | None:
        """The message to send now. Those ahead of it that meet an objection are dropped."""
        while (turn := self._next()) and (why := self._engine.objection(self.session, turn)):
            self.turns.drop(turn, why)
        if turn and (self.turns.running or self._engine.may_begin(self.session, turn)):
            return turn
        return None

    def _next(self) -> TurnRow | None:
        """Nothing is sent to a keeper that may be dead: its fate would be unknown for no reason."""
        generation, turns = self.generation, self.turns
        if not generation or generation.ending or not self.session.ready or turns.where("unknown"):
            return None
        if not self.session.accepts or not self._engine.in_touch(self.session.id):
            return None
        steering = [turn for turn in turns.where("queued") if turn.steer]
        if turns.running:
            return next(iter(steering), None)
        if turns.where("sent") or self.session.hold or self.session.change or self.session.paused():
            return None
        return next(iter(steering + turns.where("queued")), None)

    @property
    def busy(self) -> bool:
        """Whether the agent is doing anything that an interrupt would end."""
        turns = self.turns
        return bool(turns.running or turns.where("sent") or self.session.running_subagents())

    @property
    def quiet(self) -> bool:
        """Whether its agent is ready, with nothing under way and nothing asked. A queue aside."""
        session = self.session
        if self.busy or not session.ready or session.hold or session.running_tasks():
            return False
        return not items.pending(self._store, session.id)

    @property
    def going(self) -> bool:
        """Whether a message would reach an agent with no further command."""
        if self.generation:
            return self.generation.ending in (None, "park", "switch")
        return self.session.runtime == "parked"

    def hold(self, why: str) -> None:
        """Begin no turn until `release`. `why` is shown as the reason that it is working."""
        self._store.update("sessions", self.session, hold=why)
        self._engine.log.touch(self.session.id)

    def release(self) -> None:
        self.hold("")
        self.advance()

    def pause(self, pause: Pause) -> None:
        """Begin no turn until `unpause`. This replaces any pause with the same cause."""
        self._set_pauses(pause.cause, [pause], Paused(pause))

    def unpause(self, cause: str) -> None:
        if self.lift(cause):
            self.advance()

    def lift(self, cause: str) -> bool:
        """End a pause without sending anything yet. False if there was none."""
        if paused := any(pause.cause == cause for pause in self.session.paused()):
            self._set_pauses(cause, [], Unpaused(cause))
        return paused

    def _set_pauses(self, cause: str, new: list[Pause], event: Event) -> None:
        pauses = [pause for pause in self.session.paused() if pause.cause != cause] + new
        encoded = msgspec.json.encode(pauses)
        self._store.update("sessions", self.session, pauses=encoded, updated=clock.now())
        self._engine.log.append(self.session.id, None, event)

    def end(self, ending: Ending, why: str) -> None:
        """Commit to ending this generation. Its runner carries that out."""
        if ENDINGS.index(ending) > ENDINGS.index(self.held.ending):
            self._store.update("generations", self.held, ending=ending, why=why)
        self._withdraw(why)
        self._engine.wake(self.session.id)

    def _withdraw(self, why: str) -> None:
        if not self.session.is_flow:  # whose questions are its run's, and outlast its process
            self._engine.inbox.withdraw(self.session.id, why)

    def stop(self, ending: Ending, why: str) -> None:
        self.end(ending, why)
        self.interrupt()

    def halt(self, why: str) -> None:
        """Stop it, whether or not it has a process."""
        if self.generation:
            self.stop("stop", why)
        else:
            self.give_up(why)
        limits.cancel(self, why)
        self.leftovers()

    def interrupt(self) -> None:
        if self.generation and self.busy and self.session.runtime != "incompatible":
            self.command(Interrupt())
            self.advance()  # an adapter may end the turn by itself, with no line to follow

    def judge(self, exit: Exit, why: str, left: list[Leftover]) -> None:
        """Close a generation whose processes are gone, and whose spool has been read to its end."""
        self._ended, why = self.held.ending, self._reports.echoes.masked(why)
        for piece in self._reports.echoes.release():
            self._reports.take(piece)
        self._withdraw(why)
        for id in self.session.running_subagents():
            self._reports.take(Subagent(id, "interrupted"))
        self._reports.flush()
        if running := self.turns.running:
            self.turns.finish(running, signals.Ended("interrupted", error=why))
        for turn in self.turns.where("sent"):
            if exit.taken is not None and turn.input is not None and exit.taken < turn.input:
                self.turns.give_back(turn)
            else:
                self.turns.lose(turn, why)
        session = self.session
        for turn in self.turns.where("queued") if session.is_program else ():
            self.turns.drop(turn, why)  # the next launch would take it out of its context
        self._store.update(
            "sessions",
            session,
            clean_exit=exit.clean if session.ready else session.clean_exit,
            leftovers=msgspec.json.encode(session.left_over() + left),
            tasks=b"[]",
            activity=None,
            activity_reason="",
            accepts=True,
        )
        self._store.run("DELETE FROM generations WHERE id = ?", self.held.id)
        self.generation = None
        if session.change:
            self._take_change()

    def conclude(self, verdict: Verdict, why: str, status: int | None) -> None:
        """After `judge`, when no other generation follows."""
        if (verdict.state == "ended" or self.session.is_flow) and not self._ended:
            self._store.update("sessions", self.session, exit_status=status)
        self.move(verdict.state, why, verdict.next)
        if self._ended == "abandon" or (self._ended == "remove" and not self.leftovers()):
            self.forget()
        elif verdict.state == "parked":
            self._rouse()  # a message, or a reboot, may have come while its agent was leaving

    def give_up(self, why: str) -> None:
        """Stop a session that has no generation."""
        if self.session.runtime in ("lost", "parked"):
            self.move("ended", why, RESUME)

    def strand(self, why: str) -> None:
        """A parked session cannot be launched."""
        self._store.update("sessions", self.session, ready=False)
        self.move("lost", why, RESUME_OR_REMOVE)

    def leftovers(self) -> list[Leftover]:
        """Those that are still running. The others are forgotten."""
        if left := self.session.left_over():
            from roost.sessions.sweep import still_running

            left = still_running(left)
            self._store.update("sessions", self.session, leftovers=msgspec.json.encode(left))
        return left

    def forget(self) -> None:
        for forget in self._engine.forgetting:
            forget(self.session)
        self._store.run("DELETE FROM sessions WHERE id = ?", self.session.id)
        self._engine.log.discard(self.session.id)
        self._store.after_commit(self._drop_origin)
        self._store.after_commit(lambda: self._engine.tidy_soon(self.session.id))

    def _drop_origin(self) -> None:
        row = rows.get(self._store, self.session.id)
        if not row or row.runtime == "ended":
            origins.drop(self._engine.home, self.session.id)

    def move(self, move: str, reason: str, next: str = "") -> None:
        session, state = self.session, RUNTIME.after(self.session.runtime, move)
        reason = self._reports.echoes.masked(reason)  # it may be an agent's last words
        columns = {"runtime": state, "runtime_reason": reason, "runtime_next": next}
        previous = session.runtime
        if move in ("launch", "parked") and session.archived:
            self._store.update("sessions", session, archived=False)
        updated = session.updated if (previous, state) == ("live", "parked") else clock.now()
        self._store.update("sessions", session, updated=updated, **columns)
        changed = RuntimeChanged(session.runtime, reason, session.generation, previous)
        self._engine.log.append(session.id, None, changed)
        if state == "ended":
            self._store.after_commit(self._drop_origin)

    def _apply(self, result: Step, secret: bool = False) -> None:
        generation = self.held
        generation.adapter = result.state
        if result.send:
            generation.inputs += 1
            if secret:
                Place(self._engine.home, generation.id).keep_secret(generation.inputs, result.send)
            data = None if secret else result.send
            sql = "INSERT INTO outbox VALUES (?, ?, ?)"
            self._store.run(sql, generation.id, generation.inputs, data)
            self._engine.wake(self.session.id)
        for report in result.reports:
            for masked in self._reports.echoes.filter(report):
                self._reports.take(masked)

    def _save(self, **columns: object) -> None:
        self._reports.flush()
        held, columns["withheld"] = self.held, self._reports.echoes.withheld
        self._store.update("generations", held, adapter=held.adapter, inputs=held.inputs, **columns)
