"""Moving a run on: by what its flow says, and by whatever has become due."""

import time

import msgspec

from roost.agents.api import Json
from roost.runs import budgets, life, lines, members, protocol, questions, rows, steps, turns
from roost.runs.protocol import Halt
from roost.runs.rows import CallRow, StepRow
from roost.runs.scene import Scene


def hear(scene: Scene, line: Json) -> None:
    """Act on a line from the flow."""
    store, run = scene.store, scene.run
    match said := msgspec.convert(line, protocol.Said):
        case protocol.Print():
            if scene.admitted:  # or else a resumed run prints them
                scene.update(printed=msgspec.json.encode(said.mark))
                scene.history.print(said.lines, said.stderr)
            return
        case protocol.Worked():
            steps.worked(scene, said)
        case _ if not run.going:
            return
        case protocol.Declared():
            terms = msgspec.structs.replace(scene.terms, all_params=said.params)
            scene.update(roles=msgspec.json.encode(said.roles), terms=msgspec.json.encode(terms))
            scene.wake()
        case protocol.Replayed():
            scene.update(replayed=True)
        case protocol.Begin():
            steps.begin(scene, said)
        case protocol.Forget():
            steps.forget(scene, said.keys)
        case protocol.Enter():
            _enter(scene, said)
        case protocol.Leave():
            sql = "UPDATE calls SET ended = ? WHERE run = ? AND key = ? AND ended IS NULL"
            store.run(sql, time.time(), run.id, said.key)
        case protocol.Close():
            if member := rows.member_for(store, run.id, said.conversation):
                members.close(scene, member)
        case protocol.End():
            life.end(scene, said)
    scene.runs.advance(run.id, said.key if isinstance(said, protocol.Begin) else run.id)


def _enter(scene: Scene, enter: protocol.Enter) -> None:
    """A replayed call keeps the time at which it first began."""
    budget = msgspec.json.encode(enter.budget) if enter.budget else None
    when = (scene.run.clock(), time.time())
    row = CallRow(scene.run.id, enter.key, enter.parent, enter.name, enter.ref, budget, *when)
    scene.store.run(
        """INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
        SET name = excluded.name, ref = excluded.ref, budget = excluded.budget""",
        *msgspec.structs.astuple(row),
    )
    if enter.budget and enter.budget.duration:
        scene.wake()


def advance(scene: Scene, about: set[str] | None = None) -> list[StepRow]:
    """Do all that is due. Returns the steps that wait for an agent to be launched."""
    if not scene.admitted:
        return []
    scene.changed()
    # Within a graceful limit on spending, a flow may go on until it wants another turn.
    if over := budgets.of_run(scene, spending=not scene.terms.budget.graceful):
        scene.halt(Halt("budget", over.why))
    questions.advance(scene)
    lines.settle(scene)
    due = scene.steps(*turns.KINDS, about=about)
    launching = [step for step in due if turns.advance(scene, step)]
    lines.route(scene)
    if halt := scene.halting:
        life.wind_down(scene, halt)
    return [step for step in launching if scene.admitted and scene.allows(step.hook)]
