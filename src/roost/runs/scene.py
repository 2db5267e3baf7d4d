"""One run inside a transaction, with the few changes that all of its parts make."""

import time
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from roost.runs import hosts, rows
from roost.runs.protocol import Failure, Finished, Halt, Outcome, Told
from roost.runs.rows import RUN, RunRow, StepRow, Terms
from roost.sessions import rows as sessions

if TYPE_CHECKING:
    from roost.runs.engine import Runs


class Scene:
    def __init__(self, runs: "Runs", run: RunRow) -> None:
        self.runs = runs
        self.store = runs.store
        self.engine = runs.engine
        self.run = run
        self.history = hosts.History(runs.store, runs.log, run)

    @cached_property
    def terms(self) -> Terms:
        return self.run.agreed()

    @property
    def host(self) -> hosts.HostRow:
        return hosts.get(self.store, self.run.host)

    @property
    def admitted(self) -> bool:
        return self.run.state in ("running", "stopping")

    def update(self, **columns: object) -> None:
        self.store.update("runs", self.run, updated=time.time(), **columns)
        self.runs.log.touch(self.run.id)

    def move(self, move: str, **columns: object) -> None:
        self.update(state=RUN.after(self.run.state, move), **columns)
        self.changed()

    def changed(self) -> None:
        """Frontends have something new to look at."""
        self.runs.log.touch(hosts.standing(self.run.host))

    def wake(self) -> None:
        """Have the run's conductor look at it."""
        self.store.after_commit(lambda: self.runs.conduct(self.run.id))

    def tell(self, told: Told) -> None:
        with self.engine.conversation(sessions.session(self.store, self.run.id)) as flow:
            if flow.generation:
                flow.write(msgspec.json.encode(told) + b"\n")

    def finish(self, step: StepRow, value: Any = None, failure: Failure | None = None) -> None:
        """Record a step's outcome and its place in the order, and give it to the flow."""
        outcome = Outcome(value, failure)
        self.update(finished=self.run.finished + 1)
        ending = {"position": self.run.finished, "ended": time.time()}
        self.store.update("steps", step, outcome=msgspec.json.encode(outcome), **ending)
        if self.admitted:
            self.tell(Finished(step.key, outcome))

    def halt(self, halt: Halt) -> None:
        """Begin no more steps. The first reason stands, unless a person stops the run."""
        if not self.run.halt or halt.how == "stopped":
            self.update(halt=msgspec.json.encode(halt))
            self.wake()

    @property
    def halting(self) -> Halt | None:
        return msgspec.json.decode(self.run.halt, type=Halt) if self.run.halt else None

    def steps(self, *kinds: str, about: set[str] | None = None) -> list[StepRow]:
        """The open steps of these kinds that the flow now waits for."""
        store, run = self.store, self.run
        if about is None:
            found = rows.open_steps(store, run.id, *kinds)
        else:
            found = rows.steps_about(store, run.id, about)
        return [step for step in found if step.asked == run.execution and step.kind in kinds]

    def deciding(self) -> list[StepRow]:
        """The steps that have handed an approval to a hook, and whose turns wait for its word."""
        last = (
            rows.last_step(self.store, one.id)
            for one in rows.working_members(self.store, self.run.id)
        )
        return [step for step in last if step and step.item and step.position]

    def finishing(self, hook: bool) -> bool:
        """Whether a step is part of letting a turn finish, which a graceful budget allows."""
        halt = self.halting
        graceful = not halt or (halt.how == "budget" and self.terms.budget.graceful)
        return hook and graceful and bool(self.deciding())

    def allows(self, hook: bool) -> bool:
        """Whether a step may begin."""
        return not self.run.halt or self.finishing(hook)
