"""A session, and what a command did to it, for people."""

import shlex
from datetime import datetime

import msgspec

from roost.core.style import Style, count, dollars, line, safe, some
from roost.sessions import api
from roost.sessions.api import IN_DOUBT, NEEDS_YOU, Session
from roost.sessions.transcript import Transcript, paused

_COLOURS = dict.fromkeys(NEEDS_YOU, "yellow") | {"working": "cyan"}
_COLOURS |= dict.fromkeys(("done", "done_followups", "done_caveats"), "green")
_STATES = {"done_followups": "done with follow-ups", "done_caveats": "done with caveats"}
_UNSAID = ("type", "kind", "seq", "session", "turn", "at", "message", "call", "arguments", "format")
_WORDS = {"ended": "stopped", "lost": "lost", "reconnecting": "unreachable", "conflict": "conflict"}


def words(state: str) -> str:
    return _STATES.get(state) or state.replace("_", " ")


def state(session: Session, style: Style) -> str:
    """One or two words: what became of the runtime, or else who must act."""
    said = _WORDS.get(session.runtime.state) or (
        "paused" if _pause(session) else words(session.state)
    )
    if session.archived:
        return style.dim("archived")
    if session.runtime.exit_status is not None:
        said = "exited"
    elif said == "unknown" and not session.reason:
        said = "running"  # which is all that is known of a plain program
    return style.paint("dim" if said == "stopped" else _COLOURS.get(session.state, "dim"), said)


def _pause(session: Session) -> api.Pause | None:
    """The pause that gives it its state. One that a running turn has yet to meet does not."""
    return next((pause for pause in session.pauses if pause.reason == session.reason), None)


def latest(session: Session) -> str:
    """The reason for its state, or else how its last answer begins."""
    answered = session.last_turn and session.state != "unknown"
    said = session.reason or (session.last_turn.text if session.last_turn and answered else "")
    return f"(to {session.answers_peer}) {said}" if session.answers_peer else said


def why(session: Session, style: Style) -> str:
    pause = _pause(session)
    return paused(pause, style) if pause else latest(session)


def held(session: Session) -> str:
    """Why a message that it has just been given has to wait, if it is paused."""
    if not (pause := _pause(session)):
        return ""
    step = f" Next: {next_step(session)}" if pause.next else ""
    return f"It is paused, so this is queued: {pause.reason}.{step}"


def next_step(session: Session) -> str:
    """The command that leads on from a session that needs a person, and has no item."""
    name = shlex.quote(session.name)
    if session.reason == IN_DOUBT:
        return f"roost session recover {name} --resend  or  --abandon"
    if session.runtime.state not in ("live", "parked"):
        return session.runtime.next
    if (pause := _pause(session)) and pause.next:
        return pause.next.replace("{name}", name)
    if session.in_prose and session.state == "needs_approval":
        return f"roost approve {name}  or  roost deny {name}  or  roost answer {name} TEXT"
    if session.in_prose:
        return f"roost show {name}  then  roost answer {name} TEXT  or  roost dismiss {name}"
    if session.mode == "terminal":
        return f"roost attach {name}"
    return f"roost show {name}  then  roost send {name} TEXT"


def _cap_warning(session: Session) -> str:
    """As a further line."""
    idle = session.cap and session.mode == "terminal"
    return f"\nits cap of {dollars(session.cap)} is not enforced in a terminal" if idle else ""


def warnings(session: Session) -> list[str]:
    found = [warning] if (warning := _cap_warning(session).strip()) else []
    if not (worktree := session.worktree):
        return found
    found += [
        f"would conflict with {one.against} in {some(one.files)}" for one in worktree.conflicts
    ]
    if session.branch != worktree.branch:
        found.append(f"on {session.branch or 'a detached HEAD'}, not on {worktree.branch}")
    return list(map(safe, found))


def started(reply: api.Sent, style: Style) -> str:
    session, name = reply.session, shlex.quote(reply.session.name)
    agent = safe("/".join(filter(None, (session.login, session.model))))
    verbs = ("watch", "wait") if session.last_turn else ("attach", "send")
    hint = style.dim("  or  ".join(f"roost {verb} {name}" for verb in verbs))
    if session.mode == "terminal":
        hint = _attach_hint(session, style) + _cap_warning(session)
    where = style.path(session.cwd) + (
        f", on {safe(session.branch or '')}" if session.worktree else ""
    )
    return f"Started {style.bold(session.name)} ({session.id}): {agent} in {where}\n{hint}"


def moved(reply: api.One, style: Style) -> str:
    session = reply.session
    hint = f"\n{_attach_hint(session, style)}" if session.mode == "terminal" else ""
    return f"{style.bold(session.name)} is in {session.mode} mode{hint}{_cap_warning(session)}"


def renamed(reply: api.One, style: Style) -> str:
    return f"{reply.session.id} is now named {style.bold(reply.session.name)}"


def note(reply: api.Noted, style: Style) -> str:
    return safe(reply.note)


def set_up(reply: api.Changed, style: Style) -> str:
    name = style.bold(reply.session.name)
    if reply.pending:
        return f"{name} is working; that counts from its next turn"
    return f"{name}: {_agent(reply.session)} in {style.path(reply.session.cwd)}"


def _agent(session: Session) -> str:
    parts = (session.login, session.model, session.effort, "fast" if session.fast else "")
    return safe(" ".join(filter(None, parts)))


def _attach_hint(session: Session, style: Style) -> str:
    name = shlex.quote(session.name)
    if session.runtime.state == "ended":
        return f"{safe(session.runtime.reason).capitalize()}: roost session read {name}"
    needs = f"It needs you: {safe(session.reason)}\n" if session.state in NEEDS_YOU else ""
    return style.paint("yellow", needs) + style.dim(f"roost attach {name}  (Ctrl-] detaches)")


def sent(reply: api.Sent, style: Style) -> str:
    name = style.bold(reply.session.name)
    session = reply.session
    # With nothing before it, a message waits only for a launch or a checkpoint.
    first = reply.turn == session.last_turn and session.reason in ("", api.STARTING)
    if reply.turn and reply.turn.delivery == "waiting" and not first:
        held = f"; it is paused: {safe(why(session, style))}" if _pause(session) else ""
        return f"Queued for {name} ({reply.session.queued} waiting){held}"
    if reply.turn and reply.turn.error:
        return f"{name} refused it: {safe(reply.turn.error)}"
    return f"Sent to {name}"


def answer(reply: api.Sent, style: Style) -> str:
    """What `--wait` prints: the answer alone, so that it can be piped."""
    if reply.turn and reply.turn.status == "interrupted":
        return f"{style.markdown(reply.turn.text)}\n{style.paint('red', '✗ interrupted')}".lstrip()
    return style.markdown(reply.turn.text) if reply.turn else ""


def waited(reply: api.Waited, style: Style) -> str:
    if reply.matches:
        return "\n".join(
            f"{style.bold(one.name)}: {safe(reply.matches[one.id])}" for one in reply.sessions
        )
    blocks = []
    for one in reply.sessions:
        text = style.markdown(one.last_turn.text) if one.last_turn else ""
        blocks.append(f"{style.bold(one.name)}: {state(one, style)}\n{text}".rstrip())
    return "\n\n".join(blocks)


def changed(reply: api.One, style: Style) -> str:
    session = reply.session
    queued = f", {session.queued} queued" if session.queued else ""
    return f"{style.bold(session.name)}: {state(session, style)}{queued}"


def removed(reply: api.Removed, style: Style) -> str:
    rows = (
        f"Removed {style.bold(one.name)}" + _leftovers(one, "\n  left running: ")
        for one in reply.sessions
    )
    return "\n".join(rows) or "No idle session has a worktree that has landed."


def _leftovers(session: Session, before: str) -> str:
    return "".join(f"{before}{one.pid} {safe(one.command)}" for one in session.runtime.leftovers)


def keepers(reply: api.Keepers, style: Style) -> str:
    rows = [
        (
            one.id,
            str(one.pid),
            style.paint("dim" if one.recorded else "yellow", one.state),
            safe(one.session_name or one.session or "?"),
            one.command,
        )
        for one in reply.keepers
    ]
    if not rows:
        return "No keeper is running."
    table = style.table(("KEEPER", "PID", "STATE", "SESSION", "PROGRAM"), rows)
    if all(one.recorded for one in reply.keepers):
        return table
    return f"{table}\n{style.dim('A stray has no record. `roost session sweep KEEPER` ends it.')}"


def swept(reply: api.Keepers, style: Style) -> str:
    return "\n".join(f"Ended the keeper {one.id}, and all that it held" for one in reply.keepers)


def interrupted(reply: api.One, style: Style) -> str:
    over = reply.session.last_turn is None or reply.session.last_turn.status in ("done", "failed")
    return changed(reply, style) + (style.dim(" (no turn was running)") if over else "")


def taken_back(reply: api.TakenBack, style: Style) -> tuple[str, str]:
    """The message alone goes to stdout, to be edited and sent again."""
    note = f"Withdrew this from {reply.session.name} ({reply.session.queued} waiting)"
    return f"{safe(reply.text)}\n", f"{style.dim(note)}\n" if style.terminal else ""


def resumed(reply: api.Resumed, style: Style) -> str:
    rows = [
        f"{style.bold(one.name)} is {one.runtime.state}: {state(one, style)}"
        + (f"\n  {next_step(one)}" if one.state == "needs_action" else "")
        for one in reply.sessions
    ]
    rows += (
        f"{style.bold(name)} would start over, so it was left: roost resume {shlex.quote(name)}"
        for name in reply.skipped
    )
    rows += (
        f"{style.bold(run.name)} is running again" + (f": {safe(run.note)}" if run.note else "")
        for run in reply.runs
    )
    return "\n".join(rows) or "No session is lost."


def inspected(reply: api.Inspected, style: Style) -> str:
    session, runtime, turn = reply.session, reply.session.runtime, reply.session.last_turn
    pids = f", keeper {runtime.keeper_pid}, agent {runtime.agent_pid}" if runtime.keeper_pid else ""
    stuck = (session.state in NEEDS_YOU or _pause(session)) and not reply.items
    return style.facts(
        {
            "name": style.bold(session.name),
            "id": session.id,
            "agent": _agent(session),
            "note": line(session.note, style.columns * 2),
            "directory": style.path(session.cwd),
            "project": safe(session.project or ""),
            "branch": safe(session.branch or ""),
            "base": session.worktree and safe(session.worktree.base or ""),
            "warning": "; ".join(warnings(session)),
            "state": state(session, style),
            "reason": line(session.reason and why(session, style), style.columns * 2),
            "next": next_step(session) if stuck else runtime.next,
            "runtime": f"{runtime.state}, {session.mode}, generation {runtime.generation}{pids}",
            "left over": _leftovers(session, ", ").removeprefix(", "),
            "approvals": session.approvals + (", read-only" if session.read_only else ""),
            "peers": session.peers,
            "last turn": turn and f"{turn.number or '-'}, {turn.status}",
            "queued": session.queued or None,
            **{
                f"  {one.id[:8]}": line(f"{one.by}: {one.preview}", style.columns - 16)
                for one in reply.queue
                if one.delivery == "waiting"
            },
            **{
                f"{line(task.kind, 20)} {number}": line(task.title or task.id, style.columns - 24)
                for number, task in enumerate(reply.tasks, 1)
            },
            "items": " ".join(item.id for item in reply.items),
            "usage": usage(session.usage),
            "cap": dollars(session.cap),
            "conversation": safe(session.conversation or ""),
            "cursor": reply.cursor,
        }
    )


def usage(used: api.Usage) -> str:
    parts = [cost(used)]
    if used.input_tokens or used.output_tokens:
        parts.insert(0, f"{used.input_tokens:,} tokens in, {used.output_tokens:,} out")
    if used.context_used and used.context_window:
        parts.append(f"context {used.context_used / used.context_window:.0%} full")
    return ", ".join(filter(None, parts))


def shown(reply: api.Shown, style: Style) -> str:
    transcript, session = Transcript(style), reply.session
    body = transcript.page(reply.events) + transcript.flushed()
    numbers = sorted({turn.number or 0 for turn in reply.turns[:1] + reply.turns[-1:]})
    which = f"turn {'–'.join(map(str, numbers))}" if numbers else "no turn yet"
    about = f"{which}; in all, {used}" if (used := usage(session.usage)) else which
    return (
        f"{style.bold(session.name)}: {state(session, style)}  {style.dim(about)}\n\n{body}".strip()
    )


def page(reply: api.Page, style: Style) -> str:
    rows, zone = [], style.timezone()
    for event in map(api.parse_event, reply.events):
        at = f"{datetime.fromtimestamp(event.at, zone):%X}"
        rows.append((str(event.seq), at, event.kind, _words(msgspec.to_builtins(event))))
    footer = style.dim(f"{count(len(rows), 'event')}; cursor {reply.cursor}")
    return f"{style.table(('SEQ', 'AT', 'KIND', ''), rows)}\n{footer}" if rows else footer


def _words(value: object) -> str:
    """What an event says, without its envelope, its ids or the names of its fields."""
    if isinstance(value, dict):
        value = [inner for name, inner in value.items() if name not in _UNSAID]
    if isinstance(value, list):
        return " ".join(filter(None, map(_words, value)))
    if isinstance(value, float):
        return f"{value:g}"
    return "" if value is None or isinstance(value, bool) else str(value)


def cost(used: api.Usage) -> str:
    return dollars(used.cost, used.estimated, used.unpriced)
