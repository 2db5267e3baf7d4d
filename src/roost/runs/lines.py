"""What people say to a run. A line waits in the store until a question or a turn has taken it.

Its *addressee* is empty for anyone, a role, a conversation's key such as `builder/2`, or
`outworlder:` and a person's role. A flow steering its own conversation addresses `#` and its key.
"""

from typing import Literal

import msgspec

from roost.core.calls import Caller
from roost.core.errors import Code, RoostError
from roost.runs import api, protocol, questions, rows
from roost.runs.rows import LineRow, MemberRow, QuestionRow, StepRow
from roost.runs.scene import Scene
from roost.sessions import messages
from roost.sessions import rows as sessions
from roost.sessions.rows import TurnRow

PERSON = "outworlder:"
MAX_WAITING = 1000


def say(scene: Scene, text: str, to: str, caller: Caller) -> api.Spoken:
    if to.startswith(PERSON):
        questions.require_person(caller)
        scene.runs.presence(scene.run.host).require(caller, to.removeprefix(PERSON))
    if len(rows.lines(scene.store, scene.run.id)) >= MAX_WAITING:
        raise RoostError(Code.CONFLICT, f"{MAX_WAITING} lines are waiting, which is the limit")
    line = LineRow(None, scene.run.id, text, caller.name, caller.client, to)
    line.step = "" if caller.run else None
    fresh = scene.store.insert("lines", line)
    return route(scene, fresh).get(fresh, api.Spoken("queued"))


def steer(scene: Scene, key: str, wanted: protocol.Steer) -> None:
    to, run = f"#{wanted.conversation}", scene.run
    scene.store.insert("lines", LineRow(None, run.id, wanted.text, run.caller, "", to, key))


def route(scene: Scene, fresh: int | None = None) -> dict[int | None, api.Spoken]:
    """Pass on the lines that something can take now. Returns what became of those, by id."""
    store, run = scene.store, scene.run
    if run.halt or not (waiting := rows.lines(store, run.id)):
        return {}
    working, passed = rows.working_members(store, run.id), {}
    listening = [one for one in rows.open_questions(store, run.id) if _listens(scene, one)]
    # An agent is given one line at a time, and none overtakes one that it has refused.
    busy = {one.role for line in waiting if line.turn and (one := rows.member(store, line.member))}
    for line in (line for line in waiting if not line.turn):
        takers, to = [one for one in working if _is_for(line, one)], line.addressee
        # Outside a chat, a line that has been waiting was not meant for a question that came later.
        chatting = run.flow == "chat" and not (to and takers)
        answers = to.startswith(PERSON) or (not to and line.id == fresh) or chatting
        if answers and (question := _answer(scene, line, listening)):
            listening.remove(question)
            passed[line.id] = api.Spoken("answered", question.role)
        elif takers and (member := takers[-1 if to else 0]).role not in busy:
            busy.add(member.role)
            if _give(scene, line, member):
                passed[line.id] = api.Spoken("given", member.key)
    return passed


def take(scene: Scene, step: StepRow, member: MemberRow) -> str:
    """What goes into a turn's message: of frontends' lines the oldest, and all the others."""
    waiting = [
        one for one in rows.lines(scene.store, step.run) if not one.turn and _is_for(one, member)
    ]
    oldest = next((line for line in waiting if line.client), None)
    taken = [line for line in waiting if not line.client or line is oldest]
    for line in taken:
        _said(scene, line, member)
        line.id, line.addressee = (
            None,
            member.role if line.addressee == member.key else line.addressee,
        )
    if taken:
        scene.store.update("steps", step, lines=msgspec.json.encode(taken))
    return "\n\n".join(line.text for line in taken)


def give_back(scene: Scene, step: StepRow) -> None:
    """Have lines wait again, since the turn that took them came to nothing."""
    for line in msgspec.json.decode(step.lines, type=list[LineRow]):
        scene.store.insert("lines", line)
    scene.store.update("steps", step, lines=b"[]")


def drop_all(scene: Scene, how: api.How) -> None:
    """What the flow has steered with stays for a resumed run, which will not say it again."""
    waiting = [
        one for one in rows.lines(scene.store, scene.run.id) if how == "done" or not one.step
    ]
    if waiting:
        because: Literal["stopped", "ended"] = "stopped" if how == "stopped" else "ended"
        scene.history.add(api.Dropped(*rows.sort_lines(scene.store, waiting), because))
    for line in waiting:
        scene.store.run("DELETE FROM lines WHERE id = ?", line.id)


def _is_for(line: LineRow, member: MemberRow) -> bool:
    return line.addressee in ("", member.role, member.key, f"#{member.conversation}")


def _listens(scene: Scene, question: QuestionRow) -> bool:
    sql = "SELECT answer IS NULL FROM items WHERE id = ?"
    return question.mode == "listen" and bool(scene.store.value(sql, question.item))


def _answer(scene: Scene, line: LineRow, listening: list[QuestionRow]) -> QuestionRow | None:
    """Only a person's line answers a question."""
    presence, sender = scene.runs.presence(scene.run.host), Caller(line.by, client=line.client)
    for question in listening if line.step is None else ():
        named = line.addressee == PERSON + question.role or not line.addressee.startswith(PERSON)
        if named and presence.may(sender, question.role):
            scene.store.run("DELETE FROM lines WHERE id = ?", line.id)
            questions.answer(scene, question, line.text, sender)
            return question
    return None


def _give(scene: Scene, line: LineRow, member: MemberRow) -> bool:
    """Steer an open turn."""
    with scene.engine.conversation(sessions.session(scene.store, member.id)) as conversation:
        running = conversation.turns.running
        if not running or running.id == line.refused_in or conversation.held.ending:
            return False
        try:
            messages.check(conversation.session, line.text, steer=True)
        except RoostError as refusal:
            _refused(scene, line, member, refusal.message, running.id)
            return False
        turn = conversation.turns.add(line.text, line.by, steer=True)
        scene.store.update("lines", line, member=member.id, turn=turn.id, refused_in=running.id)
        conversation.advance()
    return True


def settle(scene: Scene) -> None:
    sql = "SELECT * FROM lines WHERE run = ? AND turn NOT NULL ORDER BY id"
    for line in scene.store.all(LineRow, sql, scene.run.id):
        _settle(scene, line)


def _settle(scene: Scene, line: LineRow) -> None:
    """See what has become of a line that an agent is being given."""
    member = rows.member(scene.store, line.member)
    turn = scene.store.first(TurnRow, "SELECT * FROM turns WHERE id = ?", line.turn)
    assert member
    if turn and (turn.state == "joined" or turn.number):
        _said(scene, line, member)
    elif turn and turn.state == "rejected":
        _refused(scene, line, member, turn.error or "the agent refused it", line.refused_in)
    elif not turn or turn.state in ("unknown", "dropped"):
        scene.store.run("DELETE FROM lines WHERE id = ?", line.id)
        scene.history.add(api.Unheld(member.role, [line.text]))
        if turn and turn.state == "unknown":  # which would hold up the flow's own messages
            with scene.engine.conversation(sessions.session(scene.store, member.id)) as it:
                it.turns.drop(next(one for one in it.turns.open if one.id == turn.id), turn.error)


def _said(scene: Scene, line: LineRow, member: MemberRow) -> None:
    scene.store.run("DELETE FROM lines WHERE id = ?", line.id)
    scene.history.add(api.Said(line.text, member.key, line.by, line.client))


def _refused(scene: Scene, line: LineRow, member: MemberRow, why: str, turn: str | None) -> None:
    scene.store.update("lines", line, member=None, turn=None, refused_in=turn)
    scene.history.add(api.Refused(member.role, line.text, why))
