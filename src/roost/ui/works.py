"""One work: its tasks as a graph, and what waits for its owner. Also the list of runs and works."""

import time
from collections import Counter
from collections.abc import AsyncIterator

from msgspec import Struct
from msgspec.structs import replace

from roost.core.style import age, line
from roost.runs.api import ListRuns, Run
from roost.teamwork.work import api, tree
from roost.ui import tasks, triage
from roost.ui.actions import Action, Control
from roost.ui.desk import Desk
from roost.ui.places import Link, Place
from roost.ui.sessions import Heading
from roost.ui.sheets import Graph, Line, Node, Section, aging, joined, paced
from roost.ui.triage import Row, Tone

DRAWN = 2000  # tasks
STALLS = 2  # shown of each kind; the next takes the place of one that is settled
NO_RUNS = "None yet. A flow drives agents through a task, such as building and reviewing."
NO_WORKS = "None yet. `roost work load plan.md` turns a plan into a graph of tasks."
_PRESSING: tuple[Tone, ...] = ("needs", "failed", "working", "quiet", "done")
_ENDS: dict[str, Tone] = {"completed": "done", "failed": "failed", "cancelled": "quiet"}


class Viewed(Struct, frozen=True):
    """`legend` counts the tasks that are drawn, and `note` tells of those that are not."""

    work: api.Work
    heading: Heading
    stalls: list[Line]
    legend: list[tuple[str, Tone]]
    graph: Graph
    note: str

    def suggested(self, last: str) -> str:
        """The task to show while none has been chosen, where `last` was shown until now.

        Once that is settled, the next that waits for the owner takes its place.
        """
        waiting = [one.place.query["task"] for one in self.stalls if one.place]
        if last and (last in waiting or not waiting):
            return last
        nodes = self.graph.nodes
        pressing = sorted(nodes, key=lambda id: (nodes[id].faint, _PRESSING.index(nodes[id].tone)))
        return next(iter(waiting + pressing), "")

    @property
    def waiting(self) -> list[Section]:
        return [Section("", self.stalls)] * bool(self.stalls)


async def followed(desk: Desk, given: str) -> AsyncIterator[Viewed]:
    """A work by id or title. Raises once it has been released."""
    id = (await desk.call(api.TakeSnapshot(given, 1))).work.id
    async for _ in paced(desk, id):
        found = (page := await desk.call(api.TakeSnapshot(id, DRAWN))).tasks
        while page.next and len(found) < DRAWN:
            page = await desk.call(api.TakeSnapshot(id, DRAWN - len(found), page.next))
            found += page.tasks
        yield viewed(desk, page.work, found, await _stalls(desk, id))


def viewed(desk: Desk, work: api.Work, found: list[api.Task], stalls: list[Line]) -> Viewed:
    blocked, nodes, counts = tree.blockers(found), {}, Counter[str]()
    for task in found:
        counts[state := "blocked" if task.id in blocked else tasks.state(task)] += 1
        mark, tone = tasks.LOOKS[state]
        holder = task.holder if state != "accepted" else None
        # In words too, since a wire can be hard to follow.
        after = state == "waiting" and ", ".join(map(tree.number, task.after))
        head = joined(
            f"{mark} #{tree.number(task.id)} {f'after {after}' if after else state}", holder
        )
        faint = state in ("waiting", "blocked", "cancelled")
        nodes[task.id] = Node(head, task.title, tone, faint, tasks.place(task.id))
    edges = {(one, task.id): "" for task in found for one in task.after if one in nodes}
    legend = [
        (f"{mark} {counts[state]:,} {state}", tone)
        for state, (mark, tone) in tasks.LOOKS.items()
        if counts[state]
    ]
    note = "" if found else f"No tasks yet. `+` adds one, and so does `roost work add {work.id}`."
    if sum(work.counts.values()) > len(found):
        note = f"The first {len(found):,} are drawn. `roost work snapshot {work.id}` has all."
    return Viewed(work, _heading(desk, work), stalls, legend, Graph(nodes, edges), note)


async def _stalls(desk: Desk, id: str) -> list[Line]:
    """They only lead to a task, so that nobody judges one while another's submission is shown."""
    if not (kinds := {note.kind for note in desk.stalled if note.id == id}):
        return []
    polled = await desk.call(api.Poll(id, limit=STALLS))
    doubts = (one for one in polled.held if one.state == "uncertain")
    reviews = polled.reviews if "review" in kinds else []
    return [
        *(_stall(one.task, "Settle", one.reason) for one in doubts),
        *(_unanswered(id, one, keyed=one is polled.signals[0]) for one in polled.signals),
        *(_stall(one.task, "Review", one.title) for one in reviews),
    ]


def _stall(task: str, verb: str, note: str) -> Line:
    label = f"{verb} #{tree.number(task)}"
    return Line(label, line(note, 200), tone="needs", place=tasks.place(task))


def _unanswered(work: str, signal: api.Signal, keyed: bool) -> Line:
    reply = api.Send(work, "", signal.by.removeprefix("agent:"), signal.task)
    words = (Control("text", "Answer", "text", required=True),)
    offers = (
        Action(
            "Answer",
            reply,
            "r" * keyed,
            words,
            tone="primary",
            done="Sent. It waits until it is dealt with.",
        ),
        Action("Dealt with", api.Acknowledge(signal.id), "e" * keyed),
    )
    place = tasks.place(signal.task) if signal.task else None
    return replace(tasks.signal(signal), tone="needs", place=place, offers=offers)


def _heading(desk: Desk, work: api.Work) -> Heading:
    row, actions, more = _row(desk, work), [], []
    facts = [f"work {work.id}", work.project, _progress(work), line(work.reason, 80)]
    if work.state == "open":
        controls = (
            Control("title", "Title", required=True),
            Control("body", "Details", "text"),
            Control("after", "After", hint="Numbers of tasks, such as 1,2"),
        )
        more.append(Action("Add a task", api.Add(work.id, ""), "+", controls))
        if any(work.counts.values()) and work.counts.get("accepted", 0) == _wanted(work):
            actions.append(Action("Complete", api.Complete(work.id), "o", tone="primary"))
        warning = "Drop all of its tasks that have not been accepted? It cannot be opened again."
        cancelling = api.Cancel(work.id)
        more.append(Action("Give it up", cancelling, "", (tasks.REASON,), warning, "danger"))
    return Heading(row, list(filter(None, facts)), [], actions, more)


def _row(desk: Desk, work: api.Work) -> Row:
    stalled = any(note.id == work.id for note in desk.stalled)
    return Row(
        id=work.id,
        place=Place("work", work.id),
        name=work.title,
        what="work",
        group="needs" if stalled else "working" if work.state == "open" else "done",
        tone="needs" if stalled else _ENDS.get(work.state, "working"),
        state="needs you" if stalled else work.state,
        why="",
        since=work.created_at,
    )


def _progress(work: api.Work) -> str:
    return f"{work.counts.get('accepted', 0):,} of {_wanted(work):,} accepted"


def _wanted(work: api.Work) -> int:
    """Tasks that were dropped count only once the work itself has been given up."""
    dropped = work.counts.get("cancelled", 0) if work.state in ("open", "completed") else 0
    return sum(work.counts.values()) - dropped


async def listed(desk: Desk, place: Place) -> AsyncIterator[list[Section]]:
    """With `all` in its query, also the runs that ended long ago."""
    everything = "all" in place.query
    replies = (
        (await desk.call(ListRuns(everything)), await desk.call(api.List(all=True)))
        async for _ in paced(desk)
    )
    async for (ran, found), _ in aging(replies):
        runs = [_run(desk, one) for one in ran.runs]
        offers = [Link("Run a flow", Place("flow"), "F")]
        offers += [Link("Show all", place.having(all=1), "a")] * bool(runs and not everything)
        works = [_work(desk, one) for one in found.works]
        works.sort(key=lambda one: (one.tone != "needs", one.tone != "working"))
        omitted = f"And {found.omitted:,} earlier." * bool(found.omitted)
        yield [
            Section("Runs", runs, "" if runs else NO_RUNS, tuple(offers)),
            Section("Work", works, omitted if works else NO_WORKS),
        ]


def _run(desk: Desk, run: Run) -> Line:
    row = triage.of_run(desk, run)
    note = joined(row.state, f"{age(time.time() - run.created_at)} ago", row.cost)
    return Line(run.name, joined(note, row.why), tone=row.tone, place=row.place)


def _work(desk: Desk, work: api.Work) -> Line:
    row, share = _row(desk, work), work.counts.get("accepted", 0) / max(_wanted(work), 1)
    note = joined(row.state, _progress(work), work.project)
    return Line(line(work.title, 60), note, tone=row.tone, place=row.place, share=share)
