"""How work is shown to a person. Most replies end with the command that would come next."""

import shlex
from collections.abc import Sequence
from typing import Any, get_args

import msgspec

from roost.core.operations import Command
from roost.core.style import Style, count, indent, line, safe
from roost.teamwork.work import api, tree
from roost.teamwork.work.api import local

SHOWN_TASKS = 20  # of a plan that was loaded
REASON_CELLS = 200


def _then(rows: list[str], command: str | None, style: Style) -> str:
    if command:
        rows = [*rows, style.dim(f"roost work {command}")]
    return "\n".join(rows)


def _why(reason: str) -> str:
    return f": {line(reason, REASON_CELLS)}" if reason else ""


def _work(work: api.Work, style: Style) -> list[str]:
    title = f"{style.bold(work.id)}  {line(work.title, max(style.columns - 8, 12))}"
    states = (state for state in get_args(api.TaskState) if work.counts.get(state))
    counts = ", ".join(f"{work.counts[state]:,} {state}" for state in states)
    return [title, f"{work.state}{_why(work.reason)}; {counts or 'no tasks'}"]


def _step(work: api.Work, shown: Sequence[api.Task] = ()) -> str:
    if work.state != "open":
        return f"release {work.id} --acknowledge-data-loss"
    if doubted := [task.attempt for task in shown if task.reason == api.IN_DOUBT]:
        return f"reconcile {doubted[0]} resume|release|fail"
    states = {state for state, number in work.counts.items() if number}
    if not states:
        return f"add {work.id} TITLE"
    if states <= {"accepted", "cancelled"}:
        return f"complete {work.id}"
    if "submitted" in states:
        return f"poll {work.id}"
    if "ready" in states:
        return f"claim {work.id} --session S"
    if "failed" in states:
        failed = (task.id for task in shown if task.state == "failed")
        return f"retry {next(failed, 'TASK')}"
    return f"watch {work.id}"


def _attempt(attempt: api.Attempt, style: Style) -> str:
    facts = [f"{style.bold(attempt.id)} by {attempt.session_name}: {attempt.state}"]
    if attempt.reason:
        facts.append(line(attempt.reason, REASON_CELLS))
    if attempt.dispatch:
        facts.append(f"dispatch {attempt.dispatch}")
    if attempt.expires_at:
        facts.append(f"lease until {style.time(attempt.expires_at)}")
    return "; ".join(facts)


def _signal_head(signal: api.Signal, style: Style) -> str:
    facts = "acknowledged" if signal.acknowledged_at else "not acknowledged"
    if signal.delivery:
        facts += f"; delivery {signal.delivery}{_why(signal.reason)}"
    return f"{style.bold(signal.id)} from {signal.by} to {signal.to_name}: {facts}"


def _signal(signal: api.Signal, style: Style) -> str:
    return f"{_signal_head(signal, style)}\n{indent(safe(signal.text), '  ')}"


def changed(reply: api.OneWork, style: Style) -> str:
    return _then(_work(reply.work, style), _step(reply.work), style)


def added(reply: api.Added, style: Style) -> str:
    rows = _work(reply.work, style) + tree.drawn(reply.tasks[:SHOWN_TASKS], style)
    if more := len(reply.tasks[SHOWN_TASKS:]):
        rows.append(f"and {more:,} more")
    if reply.work.check:
        rows.append(f"The work's check: {safe(reply.work.check)}")
    return _then(rows, f"snapshot {reply.work.id}" if more else _step(reply.work), style)


def check_in_force(reply: api.CheckInForce, style: Style) -> str:
    if reply.check is None:
        return f"{style.bold(reply.of)} has no check"
    return f"{style.bold(reply.of)} is checked by: {safe(reply.check)}"


def listed(reply: api.Works, style: Style) -> str:
    if not reply.works:
        return "No work. Begin one with `roost work create TITLE` or `roost work load FILE`."
    rows = []
    for work in reply.works:
        done = f"{work.counts.get('accepted', 0):,}/{sum(work.counts.values()):,}"
        rows.append((style.bold(work.id), work.state, done, safe(work.project), work.title))
    table = style.table(("ID", "STATE", "ACCEPTED", "PROJECT", "TITLE"), rows)
    return f"{table}\nand {reply.omitted:,} more; raise --limit" if reply.omitted else table


def snapshot(reply: api.Snapshot, style: Style) -> str:
    rows = _work(reply.work, style) + tree.drawn(reply.tasks, style)
    rows += [_signal(signal, style) for signal in reply.signals if not signal.acknowledged_at]
    if reply.next:
        rows.append(f"and {reply.remaining:,} more")
        return _then(rows, f"snapshot {reply.work.id} --page {reply.next}", style)
    return _then(rows, _step(reply.work, reply.tasks), style)


def one_task(reply: api.OneTask, style: Style) -> str:
    return "\n".join(tree.drawn([reply.task], style))


def detail(reply: api.Detail, style: Style) -> str:
    task = reply.task
    facts = {
        "task": f"{style.bold(task.id)}  {safe(task.title)}",
        "state": task.state + _why(task.reason),
        "after": ", ".join(task.after),
        "for": safe(tree.wanted(reply.route)),
        "not before": reply.not_before and style.time(reply.not_before),
        "deadline": reply.deadline and style.time(reply.deadline),
        "check": safe(reply.check or ""),
        "needs": count(reply.reviews, "review"),
        "attempts left": reply.attempts_left,
        "attempt": reply.attempt and _attempt(reply.attempt, style),
        "progress": reply.attempt and safe(reply.attempt.progress),
    }
    blocks = [style.facts(dict(facts)), safe(reply.body)]
    if reply.submission:
        blocks.append(_submission(reply.submission, style))
    blocks += [_signal(signal, style) for signal in reply.signals]
    return _then(["\n\n".join(filter(None, blocks))], _task_step(reply), style)


def _submission(one: api.Submission, style: Style) -> str:
    rows = [one.summary, *(f"evidence: {evidence}" for evidence in one.evidence)]
    if one.result is not None:
        rows.append(f"result: {msgspec.json.encode(one.result).decode()}")
    if one.check:
        rows.append(f"check: {one.check.rstrip()}")
    rows += [f"{review.by}: {review.decision}. {review.notes}".rstrip() for review in one.reviews]
    head = style.bold(f"revision {one.revision}: {one.state}")
    return "\n".join([head, *(indent(safe(row), "  ") for row in rows)])


def _task_step(reply: api.Detail | api.Judged) -> str | None:
    task, attempt, submission = reply.task, reply.attempt, reply.submission
    if submission and submission.state == "pending":
        return f"review {task.id} {submission.revision} accept|revise|reject [NOTES]"
    if task.state == "ready":
        return f"claim {task.id.rpartition('-')[0]} {task.id} --session S"
    if task.state == "failed":
        return f"retry {task.id}"
    if not attempt:
        return None
    if attempt.state == "working" and submission and submission.attempt == attempt.id:
        return f"report {attempt.id} TEXT --evidence TEXT"  # its submission was returned
    return _attempt_step(attempt)


def _attempt_step(attempt: api.Attempt) -> str:
    if attempt.state == "uncertain":
        return f"reconcile {attempt.id} resume|release|fail"
    if attempt.state == "working" and not attempt.dispatch:
        return f"dispatch {attempt.id} {shlex.quote(attempt.session_name)}"
    return f"snapshot {attempt.work}"


def held(reply: api.Claimed | api.OneAttempt, style: Style) -> str:
    if reply.attempt is None:
        return "No task is ready for that session."
    return _then([f"Attempt {_attempt(reply.attempt, style)}"], _attempt_step(reply.attempt), style)


def judged(reply: api.Judged, style: Style) -> str:
    rows = tree.drawn([reply.task], style)
    if reply.submission:
        rows.append(_submission(reply.submission, style))
    return _then(rows, _task_step(reply), style)


def polled(reply: api.Polled, style: Style) -> str:
    rows = _work(reply.work, style) + tree.drawn(reply.ready, style)
    rows += [f"Attempt {_attempt(attempt, style)}" for attempt in reply.held]
    for one in reply.reviews:
        rows.append(f"Review {style.bold(one.task)} revision {one.revision}: {safe(one.title)}")
    rows += [_signal(signal, style) for signal in reply.signals]
    if reply.next:
        rows.append(f"More: poll again with --page {reply.next}")
    return _then(rows, _poll_step(reply), style)


def _poll_step(reply: api.Polled) -> str:
    if doubted := [attempt for attempt in reply.held if attempt.state == "uncertain"]:
        return _attempt_step(doubted[0])
    if reply.reviews:
        return f"task {reply.reviews[0].task}"
    if reply.signals:
        return f"ack {reply.signals[0].id}"
    return _step(reply.work)


def event_line(event: api.WorkEvent, style: Style) -> str:
    when = style.time(event.at)
    room = max(style.columns - len(when) - 2, 20)
    return f"{style.dim(when)}  {line(happened(event) + _why(event.text or event.reason), room)}"


def happened(event: api.WorkEvent) -> str:
    """As in "3f9c01-7.1 revision 2 reviewed by agent:ann (accept)"."""
    data = event.data
    words = [data.get("ended") or event.attempt or event.task]
    if "revision" in data:
        words.append(f"revision {data['revision']}")
    words.append(event.kind.replace("_", " "))
    if event.kind == "claimed":
        words.append(f"for {event.holder}")
    if "to" in data:
        words.append(f"to {data['to']}")
    if event.by != "roost":
        words.append(f"by {event.by}")
    if "passed" in data:
        words.append("(passed)" if data["passed"] else "(failed)")
    words += (f"({data[name]})" for name in ("decision", "how", "delivery") if name in data)
    return " ".join(filter(None, words))


def events(reply: api.Page, style: Style) -> str:
    rows = [event_line(event, style) for event in reply.events] or ["No events."]
    if not reply.ended:
        rows.append(style.dim(f"Next: --cursor {reply.cursor}"))
    return "\n".join(rows)


def history(reply: api.History, style: Style) -> str:
    """A page has the newest first, and is shown in the order that it happened."""
    rows = [style.dim(f"Earlier: --page {reply.next}")] if reply.next else []
    rows += [event_line(event, style) for event in reversed(reply.events)]
    return "\n".join(rows) or "No events."


def signalled(reply: api.OneSignal, style: Style) -> str:
    return _signal_head(reply.signal, style)


def released(reply: api.Released, style: Style) -> str:
    kinds = reply.tombstone.discarded.items()
    gone = ", ".join(count(many, kind[:-1].replace("_", " ")) for kind, many in kinds if many)
    return f"Released {style.bold(reply.tombstone.id)}, and discarded {gone}"


COMMANDS: dict[type[Command], Any] = {
    **dict.fromkeys((api.Create, api.Load), added),
    api.Add: one_task,
    api.SetCheck: check_in_force,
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
    api.ShowHistory: history,
    api.Events: events,
    **dict.fromkeys((local.Watch, local.Apply, local.Protocol)),
}
