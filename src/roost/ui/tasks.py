"""One task of a work, and what its owner can do with it."""

from collections.abc import Iterator

import msgspec

from roost.core import clock
from roost.core.errors import RoostError
from roost.core.style import age, count, line
from roost.teamwork.work import api, render, tree
from roost.ui.actions import Action, Control
from roost.ui.desk import Desk
from roost.ui.places import Place
from roost.ui.sheets import Line, Section, cut, joined
from roost.ui.triage import Tone

EVENTS = 30
SHORT = 2000  # characters of a signal, or of a check's output
REASON = Control("reason", "Why", hint="Optional")
LOOKS: dict[str, tuple[str, Tone]] = {
    "accepted": ("✓", "done"),
    "submitted": ("◆", "needs"),
    "in doubt": ("?", "needs"),
    "claimed": ("●", "working"),
    "ready": ("▷", "quiet"),
    "waiting": ("○", "quiet"),
    "blocked": ("⊘", "failed"),
    "failed": ("✗", "failed"),
    "cancelled": ("−", "quiet"),
}
_VERDICTS: dict[str, Tone] = {"accept": "done", "revise": "needs", "reject": "failed"}


def state(task: api.Task) -> str:
    return "in doubt" if task.reason == api.IN_DOUBT else task.state


def place(task: str) -> Place:
    return Place("work", task.rpartition("-")[0], {"task": task})


async def read(desk: Desk, work: api.Work, id: str) -> list[Section]:
    """Nothing, unless it is the id of one of the work's tasks."""
    if not id.startswith(f"{work.id}-"):
        return []
    try:
        detail = await desk.call(api.ShowTask(id))
        history = await desk.call(api.ShowHistory(id, EVENTS))
    except RoostError as error:
        return [Section("", [Line(error.message, tone="failed")])]
    task, offers = detail.task, tuple(_actions(detail)) * (work.state == "open")
    about, tone = joined(state(task), line(task.reason, 200)), LOOKS[state(task)][1]
    first = Line(f"#{tree.number(id)} {task.title}", about, tone=tone, offers=offers)
    events = list(map(_event, history.events))
    sections = [
        Section("", [first]),
        _submission(detail.submission),
        Section("Signals", [signal(work.id, one) for one in detail.signals]),
        Section("Details", cut(detail.body)),
        Section("", list(_facts(desk, detail))),
        Section("History", events, f"And {history.remaining:,} earlier." * bool(history.remaining)),
    ]
    return [one for one in sections if one.body]


def verdicts(task: str, revision: int) -> tuple[Action, ...]:
    notes = (Control("notes", "Notes", "text", required=True),)
    return (
        Action("Accept", api.Judge(task, revision, "accept"), "y", tone="primary", done="Accepted"),
        Action("Ask to revise", api.Judge(task, revision, "revise"), "d", notes, done="Sent back"),
        Action("Reject", api.Judge(task, revision, "reject"), "", notes, tone="danger"),
    )


def doubt(attempt: api.Attempt) -> tuple[Action, ...]:
    id = attempt.id
    return (
        Action(f"Let {attempt.session_name} go on", api.Reconcile(id, "resume"), tone="primary"),
        Action("Make it ready again", api.Reconcile(id, "release")),
        Action("Count it as failed", api.Reconcile(id, "fail")),
    )


def signal(work: str, one: api.Signal) -> Line:
    sender = one.by.removeprefix("agent:")
    label, text = f"Signal from {sender}", cut(one.text, SHORT)
    if one.to or one.acknowledged_at:
        return Line(label, f"to {one.to_name}", text, "quiet")
    reply = api.Send(work, "", sender, one.task)
    words = (Control("text", "Answer", "text", required=True),)
    offers = (
        Action("Answer", reply, controls=words, tone="primary", done="Sent"),
        Action("Dealt with", api.Acknowledge(one.id)),
    )
    return Line(label, "", text, "needs", place(one.task) if one.task else None, offers=offers)


def _actions(detail: api.Detail) -> Iterator[Action]:
    task, attempt, submission = detail.task, detail.attempt, detail.submission
    if submission and submission.state == "pending":
        yield from verdicts(task.id, submission.revision)
    elif attempt and attempt.state == "uncertain":
        yield from doubt(attempt)
    elif attempt and attempt.state == "working":
        warning = f"Take it from {attempt.session_name}, so that another can claim it?"
        yield Action("Take back", api.Unclaim(attempt.id), warning=warning)
    elif task.state == "failed":
        yield Action("Retry", api.Retry(task.id), "o", tone="primary")
    if task.state not in ("accepted", "cancelled"):
        warning = f"Cancel {line(task.title, 80)} for good?"
        yield Action("Drop", api.Drop(task.id), "", (REASON,), warning, "danger")


def _facts(desk: Desk, detail: api.Detail) -> Iterator[Line]:
    task, attempt = detail.task, detail.attempt
    if attempt and task.holder:
        held = Place("session", attempt.session)
        yield Line(f"Held by {task.holder}", "", attempt.progress, place=held)
    left = joined(count(detail.reviews, "review"), f"{count(detail.attempts_left, 'attempt')} left")
    facts = {
        "After": ", ".join(f"#{tree.number(one)}" for one in task.after),
        "For": tree.wanted(detail.route),
        "Not before": detail.not_before and desk.style.time(detail.not_before),
        "Deadline": detail.deadline and desk.style.time(detail.deadline),
        "Check": detail.check,
        "Needs": task.state not in ("accepted", "cancelled") and left,
    }
    yield from (Line(name, fact) for name, fact in facts.items() if fact)


def _submission(one: api.Submission | None) -> Section:
    if not one:
        return Section("", [])
    lines = [Line(f"Revision {one.revision}", one.state, cut(one.summary))]
    lines += (Line("Evidence", line(evidence, 400)) for evidence in one.evidence)
    if one.result is not None:
        lines.append(Line("Result", line(msgspec.json.encode(one.result).decode(), SHORT)))
    lines += [Line("The check failed", "", one.check[-SHORT:].rstrip(), "failed")] * bool(one.check)
    for review in one.reviews:
        lines.append(Line(review.by, review.decision, review.notes, _VERDICTS[review.decision]))
    return Section("Submission", lines)


def _event(event: api.WorkEvent) -> Line:
    what = render.happened(event).removeprefix(f"{event.attempt or event.task} ")
    why = line(event.text or event.reason, 200) * (event.kind != "task_added")
    return Line(what, f"{age(clock.now() - event.at)} ago", why)
