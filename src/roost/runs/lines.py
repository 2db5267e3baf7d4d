"""What people say to a run. A line waits in the store until a question or a turn has taken it.

Its *addressee* is empty for anyone, a role, a conversation's key such as `builder/2`, or
`outworlder:` and a person's role. A flow steering its own conversation addresses `#` and its key.
"""

from roost.core.calls import Caller
from roost.core.errors import Code, RoostError
from roost.runs import api, protocol, questions, rows
from roost.runs.rows import LineRow, MemberRow, QuestionRow
from roost.runs.scene import Scene
from roost.sessions import messages
from roost.sessions import rows as sessions
from roost.sessions.rows import TurnRow

PERSON = "outworlder:"
MAX_WAITING = 1000


def say(scene: Scene, text: str, to: str, caller: Caller) -> api.Spoken:
    if to.startswith(PERSON):
        scene.runs.presence(scene.run.host).require(caller, to.removeprefix(PERSON))
    if len(rows.lines(scene.store, scene.run.id)) >= MAX_WAITING:
        raise RoostError(Code.CONFLICT, f"{MAX_WAITING} lines are waiting, which is the limit")
    line = LineRow(None, scene.run.id, text, caller.name, caller.client, to)
    line.id = scene.store.insert("lines", line)
    return _route(scene, line, fresh=True)


def steer(scene: Scene, wanted: protocol.Steer) -> None:
    to = f"#{wanted.conversation}"
    scene.store.insert("lines", LineRow(None, scene.run.id, wanted.text, scene.run.caller, "", to))


def advance(scene: Scene) -> None:
    waiting = rows.lines(scene.store, scene.run.id)
    for line in waiting:
        if line.turn:
            _settle(scene, line)
    for line in rows.lines(scene.store, scene.run.id) if waiting and not scene.run.halt else ():
        if not line.turn:
            _route(scene, line, fresh=False)


def take(scene: Scene, member: MemberRow) -> str:
    """The oldest line for a conversation whose turn is about to begin."""
    for line in rows.lines(scene.store, scene.run.id):
        if not line.turn and _is_for(line, member):
            _said(scene, line, member)
            return line.text
    return ""


def drop_all(scene: Scene, stopped: bool) -> None:
    given, queued = rows.waiting_lines(scene.store, scene.run.id)
    if given or queued:
        scene.history.add(api.Dropped(given, queued, "stopped" if stopped else "ended"))
        scene.store.run("DELETE FROM lines WHERE run = ?", scene.run.id)


def _route(scene: Scene, line: LineRow, fresh: bool) -> api.Spoken:
    working = [one for one in rows.working_members(scene.store, line.run) if _is_for(line, one)]
    to, chatting = line.addressee, scene.run.flow == "chat"
    # Outside a chat, a line that has been waiting was not meant for a question that came after it.
    answers = to.startswith(PERSON) or (not to and fresh) or (chatting and not (to and working))
    if answers and (question := _listening(scene, line)):
        scene.store.run("DELETE FROM lines WHERE id = ?", line.id)
        questions.answer(scene, question, line.text, Caller(line.by, client=line.client))
        return api.Spoken("answered", question.role)
    if working and _give(scene, line, member := working[-1 if to else 0]):
        return api.Spoken("given", member.key)
    return api.Spoken("queued")


def _is_for(line: LineRow, member: MemberRow) -> bool:
    return line.addressee in ("", member.role, member.key, f"#{member.conversation}")


def _listening(scene: Scene, line: LineRow) -> QuestionRow | None:
    presence, sender = scene.runs.presence(scene.run.host), Caller(line.by, client=line.client)
    for question in rows.open_questions(scene.store, line.run):
        named = line.addressee == PERSON + question.role or not line.addressee.startswith(PERSON)
        pending = scene.store.value("SELECT answer IS NULL FROM items WHERE id = ?", question.item)
        if question.mode == "listen" and named and pending and presence.may(sender, question.role):
            return question
    return None


def _give(scene: Scene, line: LineRow, member: MemberRow) -> bool:
    """Steer an open turn. An agent is given one line at a time."""
    if any(given.agent == member.role for given in rows.waiting_lines(scene.store, line.run)[0]):
        return False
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
