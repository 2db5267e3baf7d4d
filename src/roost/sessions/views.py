"""From rows to the sessions and turns that users see, with who must act next."""

import math
import shlex

import msgspec

from roost.agents import accounts
from roost.agents.api import NO_RULE, Spent
from roost.core import log
from roost.core.store import Reader
from roost.core.style import count, line
from roost.inbox import items
from roost.projects import rows as projects
from roost.projects.api import Conflict, Worktree
from roost.projects.git import short
from roost.sessions import rows
from roost.sessions.api import (
    IN_DOUBT,
    NEEDS_YOU,
    PEER,
    STARTING,
    Inspected,
    QueuedTurn,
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
PREVIEW = 200  # cells of a queued message
# The most of a kind that the inbox shows unless asked for all: each takes time to make.
MOST_NEEDY, MOST_UNSEEN = 100, 20

_UNPAUSED = "pauses = CAST('[]' AS BLOB)"
# Sessions whose state is the verdict on their last turn, bar the few that `attention` knows better.
_AT_REST = f"""runtime IN ('live', 'parked') AND state = 'done' AND accepts AND {_UNPAUSED}
    AND coalesce(activity, 'idle') = 'idle'"""
_LISTED = """FROM sessions LEFT JOIN turns ON turns.id = last_turn
    WHERE runtime != 'ended' AND NOT hidden
    AND sessions.id NOT IN (SELECT session FROM items WHERE state = 'pending')"""
_STIRRED = f"{_LISTED} AND NOT coalesce({_AT_REST}, 0)"
_STRANDED = f"""{_STIRRED} AND (
    runtime = 'parked' AND (state IN ('failed', 'rejected', 'unknown') OR NOT {_UNPAUSED})
    OR runtime = 'lost' AND NOT EXISTS (  -- resuming its run is what it needs
        SELECT 1 FROM runs WHERE runs.id = run AND runs.state = 'interrupted'))"""
_ASKING = f"{_LISTED} AND {_AT_REST} AND asking IS NOT NULL"
UNSEEN = f"""{_LISTED} AND seen IS NOT last_turn AND {_AT_REST} AND asking IS NULL
    AND verdict IS NOT NULL"""

usage = msgspec.json.Decoder(Usage).decode


def add_usage(total: Usage, spent: Spent) -> Usage:
    return Usage(
        total.input_tokens + spent.input_tokens,
        total.output_tokens + spent.output_tokens,
        total.cached_tokens + spent.cached_tokens,
        total.cost if spent.cost is None else round((total.cost or 0) + spent.cost, 9),
        total.context_used if spent.context_used is None else spent.context_used,
        spent.context_window or total.context_window,
        total.estimated,
        total.unpriced,
    )


def outcome(store: Reader, row: TurnRow) -> TurnRow:
    """The turn that this one joined, was sent again as, or went on in; or else itself."""
    while row.joined:
        row = rows.turn(store, row.joined)
    return row


def turn(store: Reader, row: TurnRow, brief: bool = False, follow: bool = True) -> Turn:
    row = outcome(store, row) if follow else row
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
    turns, item, asked, keeper_pid, agent_pid, project, branch, own = store.run(
        """SELECT
            (SELECT group_concat(state) FROM turns
                WHERE session = ?1 AND state IN ('queued', 'sent', 'running', 'unknown')),
            (SELECT kind || ' ' || summary FROM items
                WHERE session = ?1 AND state = 'pending' ORDER BY asked LIMIT 1),
            (SELECT min(asked) FROM items WHERE session = ?1 AND state = 'pending'),
            keeper_pid, agent_pid, (SELECT name FROM projects WHERE id = ?2), branch, own
        FROM (SELECT 1) LEFT JOIN generations ON session = ?1
        LEFT JOIN checkouts ON checkouts.id = ?3""",
        *(row.id, row.project, row.checkout),
    ).fetchone()
    open_turns = turns.split(",") if turns else []
    latest = outcome(store, rows.turn(store, row.last_turn)) if row.last_turn else None
    last = turn(store, latest, brief) if latest else None
    options, subagents = row.chosen(), row.running_subagents()
    state, reason = attention(row, open_turns, item, len(subagents), last)
    in_prose, ended, answers_peer = False, latest and latest.ended, None
    if latest and latest.verdict and state == "done":
        state, reason, in_prose = latest.verdict, latest.verdict_reason, True
        answers_peer = _peer_behind(latest)
        if row.asking not in (None, latest.id):
            earlier = rows.turn(store, row.asking)
            (state, reason), ended = _still_asked(earlier, latest), earlier.ended
            answers_peer = _peer_behind(earlier)
        elif state == "working" and not row.running_tasks():
            state = "done_caveats"  # whatever it waits for, nothing will make it report back
    unseen = in_prose and state != "working" and row.seen != row.last_turn
    from_turn = latest and (in_prose or reason == latest.error) and ended
    waits = (unseen or state in NEEDS_YOU) and row.runtime != "ended"
    return Session(
        id=row.id,
        name=row.name,
        agent=row.agent,
        account=accounts.used(row.kind, row.account),
        cwd=row.cwd,
        project=project,
        branch=branch,
        worktree=worktree(store, row) if own else None,
        mode=row.mode,
        state=state,
        reason=reason,
        in_prose=in_prose,
        unseen=unseen and waits,
        waiting_since=(asked or from_turn or row.updated) if waits else None,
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
        peers=row.peers,
        answers_peer=answers_peer,
        read_only=options.read_only,
        conversation=row.conversation,
        parent=row.parent,
        run=row.run,
        note=row.note,
        archived=bool(row.archived),
        created_at=row.created,
        updated_at=row.updated,
    )


def _peer_behind(turn: TurnRow) -> str | None:
    sender = turn.sender or ""
    return sender.removeprefix(PEER) if sender.startswith(PEER) else None


def _still_asked(earlier: TurnRow, latest: TurnRow) -> tuple[State, str]:
    """A turn that a schedule or the agent itself began is no reply to what was asked before it."""
    assert earlier.verdict
    if latest.verdict in NEEDS_YOU and latest.verdict_reason != earlier.verdict_reason:
        return "needs_answer", f"{earlier.verdict_reason} Later: {latest.verdict_reason}"
    if latest.verdict in NEEDS_YOU and latest.verdict != earlier.verdict:
        return "needs_answer", earlier.verdict_reason  # the same words, about something riskier
    return earlier.verdict, earlier.verdict_reason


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
        queue=[_queued(store, one) for one in waiting],
        commands=row.slash_commands(),
        tasks=row.running_tasks(),
    )


def _queued(store: Reader, row: TurnRow) -> QueuedTurn:
    start = store.value("SELECT substr(text, 1, ?) FROM messages WHERE turn = ?", BRIEF, row.id)
    return QueuedTurn(
        **msgspec.structs.asdict(turn(store, row)),
        preview=line(start or "", PREVIEW),
        by=row.sender or "",
        steer=bool(row.steer),
    )


def listing(store: Reader, ended: bool = False, archived: bool = False) -> list[Session]:
    wanted = (row for row in rows.sessions(store, ended or archived) if row.archived == archived)
    return sorted((session(store, row, brief=True) for row in wanted), key=urgency)


def urgency(one: Session) -> tuple[int, float]:
    """Those that need a person, longest wait first; those at work; the unseen; the rest."""
    if one.runtime.state == "ended":
        return 4, 0
    if one.state in NEEDS_YOU:
        return 0, one.waiting_since or 0
    return 1 if one.state == "working" else 2 if one.unseen else 3, one.waiting_since or 0


def in_inbox(store: Reader, everything: bool) -> tuple[list[Session], int]:
    """Unended sessions that wait for a person without an item, and how many more there are."""
    running = f"SELECT sessions.* {_STIRRED} AND runtime NOT IN ('parked', 'lost')"
    candidates, more = store.all(SessionRow, running), 0
    for which, order, most in (
        (_STRANDED, "updated", MOST_NEEDY),
        (_ASKING, "ended", MOST_NEEDY),
        (UNSEEN, "ended DESC", MOST_UNSEEN),
    ):
        ids = store.run(f"SELECT sessions.id {which} ORDER BY {order}").fetchall()
        shown = ids if everything else ids[:most]
        candidates += (rows.session(store, id) for (id,) in shown)
        more += len(ids) - len(shown)
    found = (session(store, row, brief=True) for row in candidates)
    waiting = (one for one in found if one.waiting_since or one.runtime.state == "reconnecting")
    return sorted(waiting, key=urgency), more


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
