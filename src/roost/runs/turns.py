"""The steps that take an agent: a turn, the rest of one after a hook's decision, and a fork.

A turn is *cut* when it is ended by its agent's death or by the run's own end. That is no outcome:
its step stays open, and a later execution sends the message again.
"""

import msgspec

from roost.agents.api import Answer, Json
from roost.core.errors import RoostError
from roost.core.store import Reader
from roost.inbox import items
from roost.runs import budgets, lines, members, protocol, questions, rows, shapes
from roost.runs.api import Notice
from roost.runs.protocol import Failure, Halt, Turned
from roost.runs.rows import MemberRow, StepRow
from roost.runs.scene import Scene
from roost.sessions import messages
from roost.sessions import rows as sessions
from roost.sessions.conversation import Conversation
from roost.sessions.rows import SessionRow, TurnRow
from roost.sessions.turns import MISFIT

KINDS = ("turn", "decide", "fork")
UNDER_WAY = ("queued", "sent", "running")


def turn_of(store: Reader, step: StepRow) -> TurnRow | None:
    """The turn that stands for a step's message now. None too if its session was removed."""
    turn = store.first(TurnRow, "SELECT * FROM turns WHERE id = ?", step.turn)
    while turn and turn.joined:
        turn = sessions.turn(store, turn.joined)
    return turn


def in_flight(store: Reader, step: StepRow) -> bool:
    turn = turn_of(store, step)
    if not (turn and turn.state in UNDER_WAY and sessions.generation(store, turn.session)):
        return False
    return turn.state != "queued" or not sessions.session(store, turn.session).paused()


def to_repeat(store: Reader, step: StepRow) -> bool:
    """Whether its agent had, or may have had, a message that it will be given again."""
    turn = turn_of(store, step)
    return bool(turn and step.cut is not None and turn.state in ("interrupted", "unknown"))


def advance(scene: Scene, step: StepRow) -> bool:
    """True when the step waits for an agent to be launched."""
    wanted = step.wants()
    assert isinstance(wanted, protocol.Turn | protocol.Fork)
    member = rows.member_for(scene.store, step.run, wanted.conversation)
    session = member and sessions.get(scene.store, member.id)
    if member and step.session != member.id:
        scene.store.update("steps", step, session=member.id)
    if member and not session:
        why = f"the session of {member.key} has been removed; resuming starts it afresh"
        return _fail(scene, step, why)
    if not member or not session:
        if isinstance(wanted, protocol.Turn):
            return _may_begin(scene, step)
        if not rows.member_for(scene.store, step.run, wanted.source):
            scene.finish(step)  # a copy of a conversation that has not begun is a new one
        return step.position is None
    members.introduce(scene, member, session)
    with scene.engine.conversation(session) as conversation:
        if isinstance(wanted, protocol.Fork):
            return _await_fork(scene, step, member, conversation)
        if turn := turn_of(scene.store, step):
            return _follow(scene, step, wanted, member, conversation, turn)
        return _may_begin(scene, step) and _send(scene, step, wanted, member, conversation)


def _may_begin(scene: Scene, step: StepRow) -> bool:
    if scene.finishing(step.hook):
        return True
    if scene.run.halt or budgets.unsettled(scene, step.call):
        return False
    if over := budgets.of_run(scene):
        scene.halt(Halt("budget", over.why))
    elif over := budgets.of_calls(scene, step.call):
        scene.finish(step, failure=Failure("budget", over.why))
    return not over


def _send(
    scene: Scene,
    step: StepRow,
    wanted: protocol.Turn,
    member: MemberRow,
    conversation: Conversation,
    again: str | None = None,
) -> bool:
    if not conversation.generation or conversation.generation.ending:
        return not conversation.generation
    session, schema = conversation.session, shapes.native(conversation.session, wanted.schema)
    try:
        messages.check(session, again or wanted.text, schema=schema)
    except RoostError as refusal:
        return _fail(scene, step, f"{member.key} cannot take that: {refusal.message}")
    text = again or _message(scene, step, wanted, member, schema)
    _set_approvals(scene, session)
    scene.store.update("members", member, closing=False)
    turn = conversation.turns.add(text, scene.run.caller, schema=schema)
    scene.store.update("steps", step, turn=turn.id, cut=None)
    conversation.advance()
    return False


def _set_approvals(scene: Scene, session: SessionRow) -> None:
    """A run can be resumed with another mode."""
    if session.approvals != scene.terms.approvals:
        scene.store.update("sessions", session, approvals=scene.terms.approvals)


def _message(
    scene: Scene, step: StepRow, wanted: protocol.Turn, member: MemberRow, native: Json | None
) -> str:
    parts = [wanted.text, lines.take(scene, step, member)]
    if wanted.schema is not None and native is None:
        parts.append(shapes.in_words(wanted.schema))
    return "\n\n".join(filter(None, parts))


def _follow(
    scene: Scene,
    step: StepRow,
    wanted: protocol.Turn,
    member: MemberRow,
    conversation: Conversation,
    turn: TurnRow,
) -> bool:
    store, session, held = scene.store, conversation.session, conversation.generation
    answered = turn.state == "done" or turn.error.startswith(MISFIT)
    # What its subagents go on to do, and the turns that they set off, are part of it.
    unprompted = any(other.sender is None for other in conversation.turns.open)
    aftermath = answered and (session.running_subagents() or unprompted)
    if (held or conversation.going) and (turn.state in UNDER_WAY or aftermath):
        if held and not held.ending:
            _oversee(scene, step, wanted, conversation, turn)
    elif answered:
        last = sessions.turn(store, session.last_turn or turn.id)
        final = last if last.sender is None and last.text and not wanted.schema else turn
        scene.finish(step, Turned(final.text, turn.output and msgspec.json.decode(turn.output)))
    elif step.cut is not None and step.cut < scene.run.execution:
        return _may_begin(scene, step) and _repeat(scene, step, wanted, member, conversation, turn)
    elif step.cut is not None or turn.state == "unknown":
        store.update("steps", step, cut=scene.run.execution)
        _lost(scene, member, session, turn.error)
    else:
        if turn.state == "queued":
            _drop(conversation, turn, session.runtime_reason)
        how = "failed" if turn.state in ("failed", "rejected") else "was interrupted"
        why = turn.error or session.runtime_reason
        _fail(scene, step, f"the turn of {member.key} {how}" + (f": {why}" if why else ""))
    return False


def _oversee(
    scene: Scene, step: StepRow, wanted: protocol.Turn, conversation: Conversation, turn: TurnRow
) -> None:
    """Look after a turn that is under way."""
    if step.cut is not None and step.cut < scene.run.execution:
        scene.store.update("steps", step, cut=None)  # someone resumed its session first
    _set_approvals(scene, session := conversation.session)
    if turn.state == "queued" and conversation.turns.where("unknown"):
        why = f"{session.name} has a message in doubt: see `roost session recover --help`"
        scene.halt(Halt("interrupted", why))
    elif (over := budgets.of_calls(scene, step.call)) and not over.graceful:
        _interrupt(conversation, turn)
        scene.finish(step, failure=Failure("budget", over.why))
    elif wanted.hooked and (item := questions.unannounced(scene, turn.session)):
        scene.store.update("steps", step, item=item.id)
        scene.finish(step, Turned(approval=item.asks()))


def _repeat(
    scene: Scene,
    step: StepRow,
    wanted: protocol.Turn,
    member: MemberRow,
    conversation: Conversation,
    turn: TurnRow,
) -> bool:
    session = conversation.session
    begun = conversation.generation or session.ready or session.conversation or session.fork_of
    known = "SELECT 1 FROM steps WHERE session = ? AND kind = 'work'"  # the flow has its name
    if not begun and not scene.store.value(known, session.id):
        # It never started, and its role may have been given to another agent since.
        lines.give_back(scene, step)
        scene.store.update("steps", step, session=None, turn=None, cut=None)
        scene.store.run("DELETE FROM members WHERE id = ?", member.id)
        conversation.forget()
        return True
    if to_repeat(scene.store, step) and conversation.generation and not conversation.held.ending:
        scene.history.add(Notice(f"the turn of {member.key} was cut off, and is sent again"))
    text = sessions.message(scene.store, sessions.turn(scene.store, step.turn or turn.id))
    if turn.state == "queued" or (turn.state == "unknown" and conversation.generation):
        _drop(conversation, turn, "its run sends it again")
    return _send(scene, step, wanted, member, conversation, text)


def _await_fork(scene: Scene, step: StepRow, member: MemberRow, conversation: Conversation) -> bool:
    """The source must not go on until the copy has been made."""
    if conversation.generation:
        if conversation.session.ready:
            scene.finish(step)
        return False
    if step.cut != scene.run.execution:
        return True
    return _lost(scene, member, conversation.session)


def _lost(scene: Scene, member: MemberRow, session: SessionRow, why: str = "") -> bool:
    why = f"{member.key} ({session.name}) was lost: {why or session.runtime_reason}"
    scene.halt(Halt("interrupted", why))
    return False


def decide(scene: Scene, step: StepRow, wanted: protocol.Decide) -> None:
    store = scene.store
    earlier = rows.step(store, step.run, wanted.of)
    assert earlier and earlier.item, "a flow decides only what it was given"
    inherited = ("role", "session", "turn", "cut", "wanted")
    store.update("steps", step, **{name: getattr(earlier, name) for name in inherited})
    if not (item := items.get(store, earlier.item)) or item.state != "pending":
        return
    if wanted.allow is not None:
        answer = Answer("allow" if wanted.allow else "deny", wanted.reason)
        return scene.engine.inbox.answer(item, answer, scene.run.caller)
    scene.engine.decide(sessions.session(store, item.session), item)
    if item.by is None:
        questions.announce(scene, item)


def unfinished(scene: Scene) -> list[StepRow]:
    """The steps whose turns may be under way, whichever execution began them."""
    return rows.open_steps(scene.store, scene.run.id, *KINDS) + scene.deciding()


def cut(scene: Scene) -> None:
    """Interrupt every turn that the flow waits for, leaving their steps open."""
    for step in unfinished(scene):
        turn = turn_of(scene.store, step)
        if turn and turn.state in UNDER_WAY and step.cut is None:
            scene.store.update("steps", step, cut=scene.run.execution)
            with scene.engine.conversation(sessions.session(scene.store, turn.session)) as it:
                _interrupt(it, turn)


def abandon(scene: Scene, step: StepRow) -> None:
    """Undo what can be of a step that has been forgotten. Its agent remembers what it was told."""
    store = scene.store
    if not (member := rows.member(store, step.session)):
        return
    if (turn := turn_of(store, step)) and turn.state in (*UNDER_WAY, "unknown"):
        with scene.engine.conversation(sessions.session(store, member.id)) as conversation:
            _interrupt(conversation, turn)
    if not turn or turn.state != "done":
        lines.give_back(scene, step)
    if not (rows.last_step(store, member.id) and sessions.get(store, member.id)):
        store.update("members", member, conversation=None)
        members.close(scene, member)


def _interrupt(conversation: Conversation, turn: TurnRow) -> None:
    if turn.state in ("queued", "unknown"):
        _drop(conversation, turn, "its run no longer wants it")
    else:
        conversation.interrupt()


def _drop(conversation: Conversation, turn: TurnRow, why: str) -> None:
    for open_turn in [one for one in conversation.turns.open if one.id == turn.id]:
        conversation.turns.drop(open_turn, why)
    turn.error = why


def _fail(scene: Scene, step: StepRow, why: str) -> bool:
    scene.finish(step, failure=Failure("turn", why))
    return False
