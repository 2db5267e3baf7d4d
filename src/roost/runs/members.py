"""A run's sessions: what their events mean for it, and stopping those that it is done with."""

import time
from collections.abc import Sequence
from typing import Any

from roost.agents import api as agent
from roost.core import naming
from roost.core.events import Event
from roost.core.style import span
from roost.inbox.api import Asked
from roost.inbox.render import summary
from roost.runs import budgets, rows
from roost.runs.api import Heard, HeardKind, Opened
from roost.runs.rows import MemberRow
from roost.runs.scene import Scene
from roost.sessions import api, names
from roost.sessions import rows as sessions
from roost.sessions.reading import joined
from roost.sessions.rows import SessionRow
from roost.sessions.turns import MISFIT

_PIECES = (agent.Text, agent.Reasoning, agent.Spent)  # which may come in the middle of a message
_IDLE_TALK = (agent.Text, agent.Reasoning, agent.ToolCall, agent.ToolResult, agent.Plan)
PAGE = 1000


def enrol(scene: Scene, row: SessionRow, conversation: str, role: str) -> None:
    """Make a draft the session of a conversation."""
    store, run = scene.store, scene.run
    sql = "SELECT max(number) FROM members WHERE run = ? AND role = ?"
    number = (store.value(sql, run.id, role) or 0) + 1
    row.name = names.free(store, f"{run.name}.{role}{number if number > 1 else ''}")
    row.folded, row.run, row.approvals = naming.fold(row.name), run.id, scene.terms.approvals
    row.follows = False
    store.insert("sessions", row)
    store.insert("members", MemberRow(row.id, run.id, conversation, role, number))


def hear(scene: Scene, id: str, events: Sequence[Event]) -> bool:
    """Take in a member's new events. False when nothing can have become due by them."""
    member, session = rows.member(scene.store, id), sessions.get(scene.store, id)
    if not member or not session:
        return True
    for event in events:
        if isinstance(event, agent.Spent):
            budgets.spend(scene, member, session, event)
        elif isinstance(event, api.RuntimeChanged) and event.state == "lost":
            _mark_cut(scene, session)
    introduced = member.opened == scene.run.execution and scene.admitted
    if introduced and not all(isinstance(event, _PIECES) for event in events):
        _relate(scene, member, session)
    if all(isinstance(event, _IDLE_TALK) for event in events):
        return False
    if member.closing:
        close(scene, member)
    return True


def _mark_cut(scene: Scene, session: SessionRow) -> None:
    """With the last execution to ask for the step: any later one sends its message again."""
    scene.store.run(
        """UPDATE steps SET cut = asked WHERE session = ? AND cut IS NULL
        AND (position IS NULL OR item IS NOT NULL)""",
        session.id,
    )


def introduce(scene: Scene, member: MemberRow, session: SessionRow) -> None:
    """Once in each execution, since frontends read the history from its start."""
    if member.opened == scene.run.execution:
        return
    scene.store.update("members", member, opened=scene.run.execution)
    place = {"role": "", "kind": "local", "target": "", "workdir": session.cwd, "anchored": False}
    scene.history.add(
        Opened(
            role=member.role,
            key=member.key,
            agent=member.role,
            cli=session.agent,
            model=session.model_name,
            counts=["input", "output"],
            forks=session.kind in ("claude", "codex", "opencode", "demo"),
            env=place,
            mono=time.monotonic(),
            wall=time.time(),
            id=session.id,
            name=session.name,
        )
    )
    _relate(scene, member, session)


def _relate(scene: Scene, member: MemberRow, session: SessionRow) -> None:
    """Put a session's events in the history, as far as its messages are whole."""
    events: list[Event] = []
    while page := scene.runs.log.page(session.id, member.seq + len(events), PAGE):
        events += map(api.parse_event, page)
    while events and isinstance(events[-1], _PIECES):
        events.pop()
    scene.store.update("members", member, seq=member.seq + len(events))
    for event in joined(event for event in events if not isinstance(event, agent.Spent)):
        for kind, fields in _told(scene, session, event):
            scene.history.add(
                Heard(
                    key=member.key,
                    session=member.key,
                    agent=member.role,
                    cli=session.agent,
                    model=session.model_name,
                    ident=session.conversation or "",
                    kind=kind,
                    at=event.at,
                    mono=time.monotonic(),
                    **fields,
                )
            )


def _told(
    scene: Scene, session: SessionRow, event: Event
) -> list[tuple[HeardKind, dict[str, Any]]]:
    match event:
        case api.TurnStarted():
            return [("begins", {})]
        case agent.Text():
            return [("text", {"text": event.text})]
        case agent.Reasoning():
            return [("reasoning", {"text": event.text})]
        case agent.Notice():
            return [("notice", {"text": event.text})]
        case agent.ToolCall():
            text = f"{event.name} {event.summary}".strip()
            return [("tool", {"text": text, "whose": event.subagent or ""})]
        case agent.Subagent():
            kind: HeardKind = "subagent" if event.status == "running" else "subagent-ends"
            return [(kind, {"text": event.title, "whose": event.id})]
        case api.Paused():
            wait = (
                f"; it goes on in {span(until - event.at)}" if (until := event.pause.until) else ""
            )
            return [("notice", {"text": event.pause.reason + wait})]
        case Asked():
            return [("asks", {"text": summary(event.request)})]
        case api.TurnEnded() if (turn := sessions.turn(scene.store, event.turn or "")).number:
            if turn.joined:  # it was cut off, and goes on in another
                return [("ends", {})]
            if event.status != "done" and not turn.error.startswith(MISFIT):  # the flow judges that
                return [("failed", {"text": event.error or event.status}), ("ends", {})]
            sql = """SELECT total(body ->> 'input_tokens'), total(body ->> 'output_tokens')
                FROM (SELECT CAST(body AS TEXT) AS body FROM events
                    WHERE session = ? AND seq BETWEEN ? AND ? AND kind = 'usage')"""
            given, written = scene.store.run(sql, session.id, turn.first_seq, event.seq).fetchone()
            used = {
                "tokens": {session.model_name: int(given + written)} if given + written else {},
                "spent": {"input": int(given), "output": int(written)},
            }
            return [("result", {"text": turn.text, **used}), ("ends", {})]
    return []


def close(scene: Scene, member: MemberRow, force: bool = False) -> None:
    """Stop a member's agent: now, or once it has done what a person gave it."""
    if not (session := sessions.get(scene.store, member.id)):
        return
    why = "its run was stopped" if force else "its run is done with it"
    with scene.engine.conversation(session) as conversation:
        held, busy = conversation.generation, conversation.busy or bool(conversation.turns.open)
        later = conversation.going and busy and not force
        scene.store.update("members", member, closing=later)
        if not held and not later:
            conversation.give_up(why)
        elif conversation.going and not later:
            conversation.stop("stop", why)
