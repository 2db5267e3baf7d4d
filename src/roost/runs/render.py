"""Runs and flows, for people."""

import shlex
import time
from collections import defaultdict

import msgspec

from roost.core.errors import Code, RoostError
from roost.core.style import Style, age, count, dollars, indent, line, safe, span
from roost.inbox import render as inbox
from roost.runs import api
from roost.runs.api import Run

_COLOURS = {"running": "cyan", "done": "green", "failed": "red", "crashed": "red", "stopped": "dim"}
_ROLES = {"HumanAgent": " (you)", "ReadOnlyAgent": " (read-only)"}
SHOWN_CALLS = 60  # --json has all of them
SHOWN_SESSIONS = 20


def state(run: Run, style: Style) -> str:
    words: str = run.how or run.state
    words = "needs you" if run.waiting and run.state == "running" else words
    return style.paint(_COLOURS.get(words, "yellow"), "over budget" if words == "budget" else words)


def cost(used: api.Usage) -> str:
    return dollars(used.cost or None, used.estimated, bool(used.unpriced))


def spent(used: api.Usage) -> str:
    parts = [span(used.duration.total_seconds()) if used.duration else ""]
    if used.input_tokens or used.output_tokens:
        parts.append(f"{used.input_tokens:,} tokens in, {used.output_tokens:,} out")
    parts.append(cost(used) if used.cost else "")
    parts.append(f"no price is known for {safe(', '.join(used.unpriced))}" if used.unpriced else "")
    return ", ".join(filter(None, parts))


def result(run: Run, style: Style) -> str:
    if isinstance(run.result, str):
        return style.markdown(run.result)
    if run.result is None:
        return ""
    return safe(msgspec.json.format(msgspec.json.encode(run.result)).decode())


def unfinished(run: Run) -> RoostError:
    """What waiting for a run ends with when that is over, and not done."""
    what = {None: "was interrupted", "stopped": "was stopped", "budget": "has ended"}
    why = f":\n{run.why.rstrip()}" if "\n" in run.why else f": {run.why}" if run.why else ""
    return RoostError(
        Code.FAILED if run.how else Code.RECOVERY_REQUIRED,
        f"{run.name} {what.get(run.how, run.how)}{why}",
        run.next,
        run=msgspec.to_builtins(run),
    )


def opening(reply: api.Launched, style: Style) -> str:
    run, verb = reply.run, "Started" if reply.cursor == "0" else "Resumed"
    cast = ", ".join(f"{role}={agent}" for role, agent in run.agents.items())
    head = f"{verb} {style.bold(run.name)} ({run.id}) in {style.path(run.workspace)}"
    head += f" on {safe(run.worktree.branch)}" if run.worktree else ""
    return head + (f": {safe(cast)}" if cast else "")


def launched(reply: api.Launched, style: Style) -> str:
    hint = "  or  ".join(f"roost runs {verb} {reply.run.name}" for verb in ("watch", "show"))
    return "\n".join([opening(reply, style), style.dim(hint)])


def listed(reply: api.Runs, style: Style) -> str:
    if not reply.runs:
        return "No runs. `roost flows list` shows what `roost run` can start."
    rows = [
        (
            style.bold(run.name),
            state(run, style),
            age(time.time() - run.created_at),
            cost(run.usage),
            style.path(run.workspace).rpartition("/")[2] or "/",
            cause(run) or run.task,
        )
        for run in reply.runs
    ]
    return style.table(("NAME", "STATE", "AGE", "COST", "IN", "ABOUT"), rows)


def cause(run: Run) -> str:
    """A traceback ends with it, while a failure's message begins with it."""
    lines = run.why.strip().split("\n")
    return lines[0] if run.how == "failed" else lines[-1]


def shown(reply: api.Shown, style: Style) -> str:
    run, room = reply.run, max(style.columns - 12, 20)
    facts = {
        "name": f"{style.bold(run.name)} ({run.id})",
        "flow": style.path(run.path),
        "task": line(run.task, room),
        "directory": style.path(run.workspace),
        "branch": _branch(run),
        "state": state(run, style) + (f", process {run.pid}" if run.pid else ""),
        "next": run.next,
        "params": line(" ".join(f"{key}={value}" for key, value in run.params.items()), room),
        "spent": spent(run.usage),
        "budget": _budget(run.budget),
        "claims": safe(", ".join(f"{role}: {name}" for role, name in reply.claims.items())),
    }
    handovers = (f"{one.giver} → {one.taker}  ×{one.times}" for one in reply.handovers)
    steps = (
        f"{step.key}  {line(step.about, room - 12)}  {style.dim(age(time.time() - step.began_at))}"
        for step in reply.steps[:SHOWN_SESSIONS]
    )
    sections = {
        "why": safe(run.why.rstrip()),
        "calls": _calls(reply.calls, style) if len(reply.calls) > 1 else "",
        "roles": _roles(reply.roles, style),
        "handovers": "\n".join(handovers),
        "sessions": _sessions(reply.sessions, style),
        "at": "\n".join(steps) if run.how != "done" else "",
        "said, and not yet taken": "\n".join(line(one.text, room) for one in reply.lines),
        "board": _lines(reply.board, style),
        "waiting for you": "\n".join(
            f"{inbox.card(item, style)}\n  {style.dim(inbox.next_step(item))}"
            for item in reply.items
        ),
        "result": result(run, style),
    }
    blocks = (f"{style.dim(name)}\n{indent(text, '  ')}" for name, text in sections.items() if text)
    return "\n\n".join([style.facts(dict(facts)), *blocks])


def _branch(run: Run) -> str:
    if not (tree := run.worktree):
        return ""
    return safe(tree.branch + (f", to land in {tree.base}" if tree.base else ""))


def landing(run: Run) -> str:
    if not run.worktree:
        return ""
    see, land = (f"`roost {verb} {run.name}`" for verb in ("diff", "merge"))
    return f"Its work is on {safe(run.worktree.branch)}: {see} shows it, and {land} lands it."


def _budget(budget: api.Budget) -> str:
    limits = {
        "cost": budget.cost is not None and f"{budget.cost:g}",
        "duration": budget.duration is not None and span(budget.duration.total_seconds()),
        "output_tokens": budget.output_tokens is not None and str(budget.output_tokens),
        "graceful": not budget.graceful and "false",
    }
    return " ".join(f"{name}={limit}" for name, limit in limits.items() if limit)


def call_tree(calls: list[api.FlowCall]) -> list[tuple[api.FlowCall, int]]:
    """As many as are shown, each after its parent and with its depth."""
    children = defaultdict(list)
    for call in calls:
        children[call.parent].append(call)
    found, stack = list[tuple[api.FlowCall, int]](), [(call, 0) for call in children[None]]
    while stack and len(found) < SHOWN_CALLS:
        call, depth = stack.pop()
        found.append((call, depth))
        stack += [(child, depth + 1) for child in reversed(children[call.key])]
    return found


def _calls(calls: list[api.FlowCall], style: Style) -> str:
    rows = []
    for call, depth in call_tree(calls):
        about = ", ".join(filter(None, [count(call.turns, "turn"), spent(call.usage)]))
        name = style.paint("cyan", safe(call.name)) if call.running else safe(call.name)
        rows.append(f"{'  ' * depth}{name}  {style.dim(about)}")
    more = len(calls) - len(rows)
    return "\n".join(rows + [style.dim(f"… {count(more, 'more call')}")] * bool(more))


def _roles(roles: list[api.RoleUsage], style: Style) -> str:
    rows = [
        (
            *(one.role, safe(one.agent), str(one.turns)),
            *(f"{one.usage.input_tokens:,}", f"{one.usage.output_tokens:,}", cost(one.usage)),
        )
        for one in roles
    ]
    return style.table(("ROLE", "AGENT", "TURNS", "IN", "OUT", "COST"), rows) if rows else ""


def _sessions(members: list[api.Member], style: Style) -> str:
    earlier = len(members) - SHOWN_SESSIONS
    rows = [style.dim(f"… {earlier:,} earlier")] if earlier > 0 else []
    width = max((len(one.key) for one in members), default=0)
    rows += (
        f"{one.key.ljust(width)}  {one.name or style.dim('removed')}"
        + (style.dim(f"  {safe(one.branch)}") if one.branch else "")
        + (style.paint("cyan", "  working") if one.working else "")
        for one in members[-SHOWN_SESSIONS:]
    )
    return "\n".join(rows)


def _lines(board: list[api.BoardLine], style: Style) -> str:
    return "\n".join(
        f"{style.bold(line(one.key, 60))}  {style.dim(whose(one))}\n"
        + indent(safe(one.value), "  ")
        for one in board
    )


def whose(one: api.BoardLine) -> str:
    only = "" if one.whose == "both" else f"the {one.whose}'s alone"
    return ", ".join(filter(None, [line(one.about, 80), f"by the {one.by}", only]))


def board(reply: api.Board, style: Style) -> str:
    return _lines(reply.board, style) or "The board is empty."


def spoken(reply: api.Spoken, style: Style) -> str:
    if reply.outcome == "queued":
        return "It waits for the next turn that can take it."
    return f"{'Answered as' if reply.outcome == 'answered' else 'Given to'} {safe(reply.to)}"


def claims(reply: api.Claims, style: Style) -> str:
    held = (f"{safe(role)} is {safe(name)}'s" for role, name in reply.claims.items())
    return "\n".join(held) or "No role is claimed."


def stopped(reply: api.Stopped, style: Style) -> str:
    closed = f"; {count(reply.closed, 'conversation')} closed in mid-turn" if reply.closed else ""
    return f"{style.bold(reply.run.name)}: {state(reply.run, style)}{closed}"


def removed(reply: api.One, style: Style) -> str:
    return f"Removed {style.bold(reply.run.name)}"


def absence(reply: api.Absence, style: Style) -> str:
    if reply.away:
        return "You are away: runs' questions are answered with nothing. Approvals still wait."
    return "You are here: runs' questions wait for you."


def flows(reply: api.Flows, style: Style) -> str:
    rows = [
        (
            style.bold(safe(one.name)),
            one.source + ", untrusted" * one.untrusted,
            ", ".join(one.roles),
            f"cannot be used: {one.error}" if one.error else one.about.partition("\n")[0],
        )
        for one in reply.flows
    ]
    return style.table(("NAME", "FROM", "ROLES", "ABOUT"), rows)


def flow(reply: api.OneFlow, style: Style) -> str:
    one = reply.flow
    roles = (
        name + _ROLES.get(type, " (one or more)" * type.startswith("list["))
        for name, type in one.roles.items()
    )
    params = (
        ": ".join(filter(None, [param.name, param.type]))
        + (f" = {param.default}" if param.default else "")
        for param in one.params
    )
    facts = {
        "file": style.path(one.path),
        "error": style.paint("red", safe(one.error)),
        "trust": "it hides another flow, and needs `roost project trust`" * one.untrusted,
        "roles": ", ".join(roles),
        "params": safe(", ".join(params)),
        "run it": "" if one.error else _example(one),
    }
    return "\n\n".join(filter(None, [safe(one.about), style.facts(dict(facts))]))


def written(reply: api.OneFlow, style: Style) -> str:
    return f"Wrote {style.path(reply.flow.path)}\n{style.dim(_example(reply.flow))}"


def _example(one: api.Flow) -> str:
    words = ["roost run", shlex.quote(one.path if one.source == "file" else one.name), "TASK"]
    words += (f"-a {role}=AGENT" for role, type in one.roles.items() if type != "HumanAgent")
    words += (f"-p {param.name}=…" for param in one.params if param.default is None)
    return safe(" ".join(words))
