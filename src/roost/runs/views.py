"""From rows to the runs that users see."""

import time
from collections import Counter

import msgspec

from roost.core.paths import Home
from roost.core.store import Reader
from roost.inbox import items
from roost.projects.api import Worktree
from roost.runs import api, board, budgets, hosts, questions, rows, steps
from roost.runs.rows import CallRow, RunRow, StepRow
from roost.sessions.api import RunNote
from roost.sessions.rows import SessionRow
from roost.sessions.views import worktree

BRIEF = 2000  # characters of a task or a traceback, where runs are listed


def directory(home: Home, run: str) -> str:
    return f"{home.state}/runs/{run}"


def run(store: Reader, row: RunRow, brief: bool = False) -> api.Run:
    terms = row.agreed()
    pid = store.value("SELECT agent_pid FROM generations WHERE session = ?", row.id)
    return api.Run(
        id=row.id,
        name=row.name,
        flow=row.flow,
        path=row.path,
        task=row.task[:BRIEF] if brief else row.task,
        workspace=row.workspace,
        worktree=worktree_of(store, row.id),
        slot=store.value("SELECT slot FROM hosts WHERE id = ?", row.host),
        state="running" if row.state == "starting" else row.state,
        how=row.how,
        why=row.why[-BRIEF:] if brief else row.why,
        next=_next(row),
        result=msgspec.json.decode(row.result) if row.result and not brief else None,
        pid=pid if row.going else None,
        agents=terms.agents,
        params=terms.all_params,
        budget=terms.budget,
        usage=budgets.usage(store, row),
        waiting=len(questions.pending(store, row.id)) if row.state != "ended" else 0,
        created_at=row.created,
        updated_at=row.updated,
    )


def worktree_of(store: Reader, session: str) -> Worktree | None:
    sql = """SELECT sessions.* FROM sessions JOIN checkouts ON checkout = checkouts.id
        WHERE sessions.id = ? AND own NOT NULL"""
    row = store.first(SessionRow, sql, session)
    return worktree(store, row) if row else None


def _next(row: RunRow) -> str:
    resume = f"`roost runs resume {row.name}"
    if row.state == "interrupted" or row.how == "stopped":
        return f"{resume}` goes on from its last finished step."
    if row.how == "budget" and row.failed_steps:
        return f"Raise that subflow's budget in the flow, and then run {resume}`."
    if row.how == "budget":
        return f"{resume} --budget {budgets.reached(row.why)}=LIMIT` goes on with a higher one."
    if row.failed_steps:
        return f"{resume}` takes the failed step again."
    if row.how in ("failed", "crashed"):
        return f"If you change the flow or a param, {resume}` goes on from its record."
    return ""


def interrupted(store: Reader) -> list[RunNote]:
    return [
        RunNote(row.id, row.name, row.why)
        for row in rows.unended(store)
        if row.state == "interrupted"
    ]


def shown(store: Reader, row: RunRow, claims: dict[str, str], yours: list[str]) -> api.Shown:
    sql = "SELECT call, role, after FROM steps WHERE run = ? AND kind = 'turn' AND turn NOT NULL"
    turns = store.run(f"{sql} ORDER BY id", row.id).fetchall()
    handovers = Counter(
        (giver, taker) for _, taker, after in turns for giver in msgspec.json.decode(after)
    )
    agents, by_role = row.agreed().agents, Counter(role for _, role, _ in turns)
    working = {member.id for member in rows.working_members(store, row.id)}
    named = "SELECT name FROM sessions WHERE id = ?"
    branch = "SELECT own FROM sessions JOIN checkouts c ON checkout = c.id WHERE sessions.id = ?"
    away = hosts.get(store, row.host).absence()
    people = row.people() if row.state != "ended" else []
    return api.Shown(
        run=run(store, row),
        calls=_calls(store, row, Counter(call for call, _, _ in turns)),
        roles=[
            api.RoleUsage(
                *(role, agent, by_role[role]),
                budgets.total(budgets.tallies(store, row.id, role=role), row.rates()),
            )
            for role, agent in agents.items()
        ],
        handovers=[
            api.Handover(giver, taker, times)
            for (giver, taker), times in handovers.items()
            if giver != taker and giver in agents
        ],
        sessions=[
            api.Member(
                *(one.key, one.role, one.id, store.value(named, one.id), one.id in working),
                store.value(branch, one.id),
            )
            for one in rows.members(store, row.id)
        ],
        steps=[
            api.OpenStep(step.key, step.about, step.began)
            for step in rows.open_steps(store, row.id)
        ],
        items=[items.view(store, item) for item in questions.pending(store, row.id)],
        lines=rows.waiting_lines(store, row.id)[1],
        board=board.read(store, row.id),
        claims=claims if row.state != "ended" else {},
        people=[api.Person(role, role in yours, away.holds(role)) for role in people],
        undecided=[] if row.going else [step.about for step in _undecided(store, row)],
    )


def _undecided(store: Reader, row: RunRow) -> list[StepRow]:
    later = steps.after_failure(store, row) if row.failed_steps else []
    return steps.aftermath(row, later) + steps.cut_off(store, row.id)


def _calls(store: Reader, row: RunRow, own_turns: Counter[str]) -> list[api.FlowCall]:
    """Each with the turns and spending of all that is under it."""
    found: list[CallRow] = rows.calls(store, row.id)
    parents, turns, rates = {call.key: call.parent for call in found}, Counter[str](), row.rates()
    for key, number in own_turns.items():
        while key:
            turns[key] += number
            key = parents.get(key, "")
    used = budgets.usage(store, row)
    calls = [api.FlowCall("", None, row.flow, row.path, row.going, own_turns.total(), used)]
    for call in found:
        seconds = (call.ended or (time.time() if row.going else row.updated)) - call.began
        used = budgets.total(budgets.tallies(store, row.id, call.key), rates, seconds)
        running = row.going and call.ended is None
        calls.append(
            api.FlowCall(call.key, call.parent, call.name, call.ref, running, turns[call.key], used)
        )
    return calls
