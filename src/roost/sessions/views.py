"""From rows to the sessions and turns that users see, with who must act next."""

import math
import shlex

import msgspec

from roost.agents.api import NO_RULE, Spent
from roost.core import log
from roost.core.store import Reader
from roost.core.style import count
from roost.inbox import items
from roost.projects import rows as projects
from roost.projects.api import Conflict, Worktree
from roost.projects.git import short
from roost.sessions import rows
from roost.sessions.api import (
    IN_DOUBT,
    NEEDS_YOU,
    STARTING,
    Inspected,
    Runtime,
    Session,
    State,
    Turn,
    Usage,
)
from roost.sessions.rows import SessionRow, TurnRow
from roost.sessions.states import SHOWN

# Where many sessions are listed, each answer is cut to this; `show` and `wait` give it whole.
BRIEF = 2000
_RANK = dict.fromkeys(NEEDS_YOU, 0) | {"working": 1}

usage = msgspec.json.Decoder(Usage).decode


def add_usage(total: Usage, spent: Spent) -> Usage:
    return Usage(
        total.input_tokens + spent.input_tokens,
        total.output_tokens + spent.output_tokens,
        total.cached_tokens + spent.cached_tokens,
        total.cost if spent.cost is None else round((total.cost or 0) + spent.cost, 9),
        total.context_used if spent.context_used is None else spent.context_used,
        spent.context_window or total.context_window,
    )


def turn(store: Reader, row: TurnRow, brief: bool = False) -> Turn:
    if row.joined:
        row = rows.turn(store, row.joined)
    status, delivery = SHOWN[row.state]
    cut = brief and len(row.text) > BRIEF
    return Turn(
        id=row.id,
        number=row.number,
        status=status,
        delivery=delivery,
        text=f"{row.text[:BRIEF]}… ({len(row.text) - BRIEF} more characters)" if cut else row.text,
        output=msgspec.json.decode(row.output) if row.output else None,
        error=row.error,
    )


def session(store: Reader, row: SessionRow, brief: bool = False) -> Session:
    # The conditions repeat those of the partial indexes, so finished work is never read.
    turns, item, keeper_pid, agent_pid, project, branch, own = store.run(
        """SELECT
            (SELECT group_concat(state) FROM turns
                WHERE session = ?1 AND state IN ('queued', 'sent', 'running', 'unknown')),
            (SELECT kind || ' ' || summary FROM items
                WHERE session = ?1 AND state = 'pending' ORDER BY asked LIMIT 1),
            keeper_pid, agent_pid, (SELECT name FROM projects WHERE id = ?2), branch, own
        FROM (SELECT 1) LEFT JOIN generations ON session = ?1
        LEFT JOIN checkouts ON checkouts.id = ?3""",
        *(row.id, row.project, row.checkout),
    ).fetchone()
    open_turns = turns.split(",") if turns else []
    latest = rows.turn(store, row.last_turn) if row.last_turn else None
    last = turn(store, latest, brief) if latest else None
    options, subagents = row.chosen(), row.running_subagents()
    state, reason = attention(row, open_turns, item, len(subagents), last)
    in_prose = False
    if latest and latest.verdict and state == "done":
        state, reason, in_prose = latest.verdict, latest.verdict_reason, True
        if state == "working" and not row.running_tasks():
            state = "done_caveats"  # whatever it waits for, nothing will make it report back
    return Session(
        id=row.id,
        name=row.name,
        agent=row.agent,
        account=row.account,
        cwd=row.cwd,
        project=project,
        branch=branch,
        worktree=worktree(store, row) if own else None,
        mode=row.mode,
        state=state,
        reason=reason,
        in_prose=in_prose,
        last_turn=last,
        runtime=Runtime(
            *(row.runtime, row.runtime_reason, row.generation, keeper_pid, agent_pid),
            next=row.runtime_next and row.runtime_next.replace("{name}", shlex.quote(row.name)),
            exit_status=row.exit_status,
            leftovers=row.left_over(),
        ),
        usage=usage(row.usage),
        cap=row.cap,
        pauses=row.paused(),
        queued=open_turns.count("queued"),
        subagents=subagents,
        model=row.model or options.model,
        effort=options.effort,
        fast=options.fast,
        approvals=row.approvals,
        read_only=options.read_only,
        conversation=row.conversation,
        parent=row.parent,
        run=row.run,
        note=row.note,
        archived=bool(row.archived),
        created_at=row.created,
        updated_at=row.updated,
    )


def worktree(store: Reader, row: SessionRow) -> Worktree:
    """A conflict is shown only while both sides have a session that goes on."""
    checkout = projects.checkout(store, row.checkout)
    assert checkout and checkout.own
    base, conflicts = checkout.base and short(checkout.base), []
    sql = "SELECT name FROM sessions WHERE checkout = ? AND runtime != 'ended' ORDER BY created"
    for other, files in checkout.conflicting().items() if row.runtime != "ended" else ():
        if against := base if other == base else store.value(sql, other):
            conflicts.append(Conflict(against, files))
    return Worktree(checkout.path, checkout.own, base, conflicts)


def inspection(store: Reader, row: SessionRow) -> Inspected:
    waiting = [one for one in rows.open_turns(store, row.id) if one.state != "running"]
    return Inspected(
        session=session(store, row),
        cursor=log.cursor(row.id, log.last_seq(store, row.id)),
        items=[items.view(store, item) for item in items.pending(store, row.id)],
        queue=[turn(store, one) for one in waiting],
        commands=row.slash_commands(),
        tasks=row.running_tasks(),
    )


def listing(store: Reader, ended: bool = False, archived: bool = False) -> list[Session]:
    """Those that need a person first, then those at work; within each, the oldest first."""
    wanted = (row for row in rows.sessions(store, ended or archived) if row.archived == archived)
    found = [session(store, row, brief=True) for row in wanted]
    return sorted(found, key=lambda one: (one.runtime.state == "ended", _RANK.get(one.state, 2)))


def needing_action(store: Reader) -> list[Session]:
    """Unended sessions that wait for a person without having an item."""
    candidates = store.all(
        SessionRow,
        """SELECT sessions.* FROM sessions LEFT JOIN turns ON turns.id = last_turn
        WHERE runtime != 'ended' AND NOT hidden
        AND (runtime NOT IN ('live', 'parked') OR state != 'done' OR NOT accepts)
        AND NOT EXISTS (SELECT 1 FROM items WHERE session = sessions.id AND state = 'pending')
        AND NOT (runtime = 'lost' AND EXISTS (  -- resuming its run is what it needs
            SELECT 1 FROM runs WHERE runs.id = run AND runs.state = 'interrupted'))
        ORDER BY created""",
    )
    found = (session(store, row, brief=True) for row in candidates)
    return [one for one in found if one.state in NEEDS_YOU or one.runtime.state == "reconnecting"]


def attention(
    row: SessionRow, open_turns: list[str], item: str | None, subagents: int, last: Turn | None
) -> tuple[State, str]:
    """A session's state and the reason for it. The first rule that applies wins."""
    if item:
        kind, _, summary = item.partition(" ")
        return "needs_approval" if kind == "approval" else "needs_answer", summary
    if "unknown" in open_turns:
        return "needs_action", IN_DOUBT
    if row.runtime in ("lost", "conflict", "incompatible"):
        return "needs_action", row.runtime_reason
    if row.runtime == "reconnecting":
        return "unknown", row.runtime_reason
    if row.hold:
        return "working", row.hold
    if row.exit_status is not None and row.is_program:
        return "needs_action" if row.exit_status else "done", row.runtime_reason
    if row.activity in NEEDS_YOU:
        return row.activity, row.activity_reason
    under_way = subagents or row.activity == "working" or {"sent", "running"} & set(open_turns)
    if not under_way and row.runtime != "ended" and (pauses := row.paused()):
        longest = max(pauses, key=lambda pause: pause.until or math.inf)
        return "working" if longest.until else "needs_action", longest.reason
    if row.activity and not under_way and row.ready:
        lasting = row.activity == "idle" or row.activity_reason == NO_RULE
        if open_turns and not row.accepts and lasting:
            return "needs_action", f"{row.activity_reason}, so messages wait"
        if row.activity == "unknown":
            return "unknown", row.activity_reason
    parked = row.runtime == "parked"
    starting = row.wanted if parked else row.activity and not row.ready
    if (parked or row.runtime == "live") and (open_turns or under_way or starting):
        notes = [STARTING] if parked or not row.ready else []
        notes += [f"{len(open_turns) - 1} queued"] if len(open_turns) > 1 else []
        notes += [count(subagents, "subagent")] if subagents else []
        return "working", ", ".join(notes)
    if last is None:
        return "idle", ""
    if last.status == "failed":
        return "needs_action", last.error
    if last.status == "done":
        return "done", ""
    return "aborted", last.error or "interrupted"
