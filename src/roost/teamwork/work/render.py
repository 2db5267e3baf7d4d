"""How work is shown to a person. Most replies end with the command that would come next."""

from typing import Any

import msgspec

from roost.core.operations import Command
from roost.core.style import Style, count, indent, line, safe
from roost.teamwork.work import api, tree
from roost.teamwork.work.api import local

SHOWN_TASKS = 20  # of a plan that was loaded


def _then(rows: list[str], command: str | None, style: Style) -> str:
    return "\n".join([*rows, style.dim(f"roost work {command}")] if command else rows)


def _why(reason: str) -> str:
    return reason and f": {line(reason, 200)}"


def _work(work: api.Work, style: Style) -> list[str]:
    title = f"{style.bold(work.id)}  {line(work.title, max(style.columns - 8, 12))}"
    counts = ", ".join(f"{number:,} {state}" for state, number in work.counts.items() if number)
    return [title, f"{work.state}{_why(work.reason)}; {counts or 'no tasks'}"]


def _step(work: api.Work) -> str:
    states = {state for state, number in work.counts.items() if number}
    if work.state != "open":
        return f"release {work.id} --acknowledge-data-loss"
    if states <= {"accepted", "cancelled"}:
        return f"complete {work.id}" if states else f"add {work.id} TITLE"
    steps = {"submitted": "poll {}", "ready": "claim {} --session S", "failed": "retry {}-N"}
    return next((steps[state] for state in steps if state in states), "watch {}").format(work.id)


def _attempt(attempt: api.Attempt, style: Style) -> str:
    facts = [f"{style.bold(attempt.id)} by {attempt.session_name}: {attempt.state}"]
    facts += [line(attempt.reason, 200), f"dispatch {attempt.dispatch}" * bool(attempt.dispatch)]
    facts += [f"lease until {style.time(attempt.expires_at)}"] if attempt.expires_at else []
    return "; ".join(filter(None, facts))


def _signal(signal: api.Signal, style: Style) -> str:
    delivery = f"delivery {signal.delivery}{_why(signal.reason)}, " * bool(signal.delivery)
    facts = f"{delivery}{'acknowledged' if signal.acknowledged_at else 'not acknowledged'}"
    head = f"{style.bold(signal.id)} from {signal.by} to {signal.to_name}: {facts}"
    return f"{head}\n{indent(safe(signal.text), '  ')}"


def changed(reply: api.OneWork, style: Style) -> str:
    return _then(_work(reply.work, style), _step(reply.work), style)


def added(reply: api.Added, style: Style) -> str:
    rows = [*_work(reply.work, style), *tree.drawn(reply.tasks[:SHOWN_TASKS], style)]
    more = len(reply.tasks[SHOWN_TASKS:])
    rows += [f"and {more:,} more"] * bool(more)
    rows += [f"The work's check: {safe(reply.work.check)}"] if reply.work.check else []
    return _then(rows, f"snapshot {reply.work.id}" if more else _step(reply.work), style)


def listed(reply: api.Works, style: Style) -> str:
    if not reply.works:
        return "No work. Begin one with `roost work create TITLE` or `roost work load FILE`."
    rows = []
    for work in reply.works:
        done = f"{work.counts.get('accepted', 0):,}/{sum(work.counts.values()):,}"
        rows.append((style.bold(work.id), work.state, done, safe(work.project), work.title))
    more = f"\nand {reply.omitted:,} more; raise --limit" * bool(reply.omitted)
    return style.table(("ID", "STATE", "ACCEPTED", "PROJECT", "TITLE"), rows) + more


def snapshot(reply: api.Snapshot, style: Style) -> str:
    rows = _work(reply.work, style) + tree.drawn(reply.tasks, style)
    rows += [_signal(signal, style) for signal in reply.signals if not signal.acknowledged_at]
    rows += [f"and {reply.remaining:,} more"] * bool(reply.next)
    page = reply.next and f"snapshot {reply.work.id} --page {reply.next}"
    return _then(rows, page or _step(reply.work), style)


def one_task(reply: api.OneTask, style: Style) -> str:
    return "\n".join(tree.drawn([reply.task], style))


def detail(reply: api.Detail, style: Style) -> str:
    task, submission, route = reply.task, reply.submission, msgspec.to_builtins(reply.route)
    facts = {
        "task": f"{style.bold(task.id)}  {safe(task.title)}",
        "state": task.state + _why(task.reason),
        "after": ", ".join(task.after),
        "for": safe(", ".join(f"{name} {value}" for name, value in route.items())),
        "not before": reply.not_before and style.time(reply.not_before),
        "deadline": reply.deadline and style.time(reply.deadline),
        "check": safe(reply.check or ""),
        "needs": f"{count(reply.reviews, 'review')}, in {count(reply.attempts_left, 'attempt')}",
        "attempt": reply.attempt and _attempt(reply.attempt, style),
        "progress": reply.attempt and safe(reply.attempt.progress),
    }
    blocks = [style.facts(dict(facts)), safe(reply.body)]
    blocks += [_submission(submission, style)] if submission else []
    blocks += [_signal(signal, style) for signal in reply.signals]
    return _then(["\n\n".join(filter(None, blocks))], _task_step(reply), style)


def _submission(one: api.Submission, style: Style) -> str:
    rows = [one.summary, *(f"evidence: {evidence}" for evidence in one.evidence)]
    rows += [f"result: {msgspec.json.encode(one.result).decode()}"] * (one.result is not None)
    rows += [f"check: {one.check.rstrip()}"] * bool(one.check)
    rows += [f"{review.by}: {review.decision}. {review.notes}".rstrip() for review in one.reviews]
    head = style.bold(f"revision {one.revision}: {one.state}")
    return "\n".join([head, *(indent(safe(row), "  ") for row in rows)])


def _task_step(reply: api.Detail | api.Judged) -> str | None:
    task, work = reply.task, reply.task.id.rpartition("-")[0]
    if reply.submission and reply.submission.state == "pending":
        return f"review {task.id} {reply.submission.revision} accept|revise|reject [NOTES]"
    steps = {"ready": f"claim {work} {task.id} --session S", "failed": f"retry {task.id}"}
    return steps.get(task.state) or (_attempt_step(reply.attempt) if reply.attempt else None)


def _attempt_step(attempt: api.Attempt) -> str:
    if attempt.state == "uncertain":
        return f"reconcile {attempt.id} resume|release|fail"
    if attempt.state == "working" and not attempt.dispatch:
        return f"dispatch {attempt.id} {attempt.session_name}"
    return f"snapshot {attempt.work}"


def held(reply: api.Claimed | api.OneAttempt, style: Style) -> str:
    if reply.attempt is None:
        return "No task is ready for that session."
    return _then([f"Attempt {_attempt(reply.attempt, style)}"], _attempt_step(reply.attempt), style)


def judged(reply: api.Judged, style: Style) -> str:
    rows = tree.drawn([reply.task], style)
    rows += [_submission(reply.submission, style)] if reply.submission else []
    return _then(rows, _task_step(reply), style)


def polled(reply: api.Polled, style: Style) -> str:
    rows = _work(reply.work, style) + tree.drawn(reply.ready, style)
    rows += [f"Attempt {_attempt(attempt, style)}" for attempt in reply.held]
    for one in reply.reviews:
        rows.append(f"Review {style.bold(one.task)} revision {one.revision}: {safe(one.title)}")
    rows += [_signal(signal, style) for signal in reply.signals]
    rows += [f"More: poll again with --page {reply.next}"] * bool(reply.next)
    review = f"task {reply.reviews[0].task}" if reply.reviews else None
    return _then(rows, review or _step(reply.work), style)


def event_line(event: api.WorkEvent, style: Style) -> str:
    how = (event.data.get(name) for name in ("decision", "how", "delivery"))
    words = (event.attempt or event.task, event.kind.replace("_", " "), f"by {event.by}")
    said = " ".join(filter(None, words)) + "".join(f" ({one})" for one in how if one)
    when = style.time(event.at)
    room = max(style.columns - len(when) - 2, 20)
    return f"{style.dim(when)}  {line(said + _why(event.text or event.reason), room)}"


def events(reply: api.Page | api.History, style: Style) -> str:
    rows = [event_line(event, style) for event in reply.events] or ["No events."]
    if isinstance(reply, api.Page):
        return "\n".join(rows + [style.dim(f"Next: --cursor {reply.cursor}")] * (not reply.ended))
    return "\n".join(rows + [style.dim(f"More: --page {reply.next}")] * bool(reply.next))


def signalled(reply: api.OneSignal, style: Style) -> str:
    return _signal(reply.signal, style).partition("\n")[0]


def released(reply: api.Released, style: Style) -> str:
    kinds = reply.tombstone.discarded.items()
    gone = ", ".join(count(many, kind[:-1].replace("_", " ")) for kind, many in kinds if many)
    return f"Released {style.bold(reply.tombstone.id)}, and discarded {gone}"


COMMANDS: dict[type[Command], Any] = {
    **dict.fromkeys((api.Create, api.Load), added),
    api.Add: one_task,
    api.List: listed,
    api.TakeSnapshot: snapshot,
    api.ShowTask: detail,
    api.Join: changed,
    api.Poll: polled,
    **dict.fromkeys((api.Claim, api.Dispatch, api.Renew, api.Unclaim), held),
    **dict.fromkeys((api.Report, api.Judge), judged),
    **dict.fromkeys((api.Send, api.Acknowledge), signalled),
    api.Reconcile: held,
    **dict.fromkeys((api.Retry, api.Drop, api.MarkMerged), one_task),
    **dict.fromkeys((api.Complete, api.Fail, api.Cancel), changed),
    api.Release: released,
    **dict.fromkeys((api.ShowHistory, api.Events), events),
    **dict.fromkeys((local.Watch, local.Apply, local.Protocol)),
}
