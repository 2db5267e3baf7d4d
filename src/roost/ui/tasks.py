"""One task of a work, and what its owner can do with it."""

from collections.abc import Iterator
from functools import partial

import msgspec

from roost.core.errors import RoostError
from roost.core.style import count, line
from roost.teamwork.work import api, render, tree
from roost.ui.actions import Action, Control
from roost.ui.desk import Desk
from roost.ui.places import Place
from roost.ui.sheets import Line, Section, cut, joined
from roost.ui.triage import Tone

EVENTS = 30
SHORT = 2000  # characters of a signal, or of a check's output
REASON = Control("reason", "Why", hint="Optional")
NOTES = Control("notes", "Notes", "text", required=True)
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
    reason = line(task.reason, 200).replace(f"{id}.", "attempt ")
    about, tone = joined(state(task), reason), LOOKS[state(task)][1]
    first = Line(f"#{tree.number(id)} {task.title}", about, tone=tone, offers=offers)
    events = [_event(desk, one) for one in history.events]
    sections = [
        Section("", [first]),
        _submission(detail.submission),
        Section("Signals", list(map(signal, detail.signals))),
        Section("Details", cut(detail.body)),
        Section("", list(_facts(desk, detail))),
        Section("History", events, f"And {history.remaining:,} earlier." * bool(history.remaining)),
    ]
    return [one for one in sections if one.body]


def signal(one: api.Signal) -> Line:
    label = f"Signal from {one.by.removeprefix('agent:')}"
    return Line(label, f"to {one.to_name}" * bool(one.to), cut(one.text, SHORT))


def _actions(detail: api.Detail) -> Iterator[Action]:
    task, attempt, submission = detail.task, detail.attempt, detail.submission
    if submission and submission.state == "pending":
        judge = partial(api.Judge, task.id, submission.revision)
        yield Action("Accept", judge("accept"), "y", tone="primary", done="Accepted")
        yield Action("Ask to revise", judge("revise"), "d", (NOTES,), done="Sent back")
        yield Action("Reject", judge("reject"), "", (NOTES,), tone="danger")
    elif attempt and attempt.state == "uncertain":
        settle = partial(api.Reconcile, attempt.id)
        yield Action(f"Let {attempt.session_name} go on", settle("resume"), tone="primary")
        yield Action("Make it ready again", settle("release"))
        yield Action("Count it as failed", settle("fail"))
    elif attempt and attempt.state == "working":
        warning = f"Take it from {attempt.session_name}, so that another can claim it?"
        yield Action("Take back", api.Unclaim(attempt.id), warning=warning)
    elif task.state == "failed":
        yield Action("Retry", api.Retry(task.id), "o", tone="primary")
    if task.state not in ("accepted", "cancelled"):
        warning = f"Drop #{tree.number(task.id)} for good? {line(task.title, 80)}"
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


def _event(desk: Desk, event: api.WorkEvent) -> Line:
    what = render.happened(event).partition(" ")[2]  # less the id of the task or the attempt
    why = line(event.text or event.reason, 200) * (event.kind != "task_added")
    return Line(what, desk.style.time(event.at), why)
