"""What a flow knows of a work that it leads, kept up to date from the work's events."""

from dataclasses import dataclass

from roost import GaveUp, Refused, Worktree, perform
from roost.runs.api import Casting
from roost.sessions.api import Inspect
from roost.teamwork.work import api

LONG_WAIT = 3600  # seconds


@dataclass
class Task:
    id: str
    title: str
    after: list[str]
    route: api.Route
    state: api.TaskState = "waiting"
    reason: str = ""
    changed: int = 0  # the number of its last event
    merged: bool = False
    branch: str | None = None  # that it was merged into, if Roost did that
    taken: bool = False  # by one of this run's builders
    problem: str = ""  # why it is left to a person, until one acts on it

    @property
    def landed(self) -> bool:
        """A person can merge a submission before it has been accepted."""
        return self.merged and self.state == "accepted"

    def fits(self, builder: Casting) -> bool:
        return all(
            getattr(self.route, field) in (None, getattr(builder, field))
            for field in ("agent", "account", "model", "effort")
        )


class Graph:
    def __init__(self, work: str, run: str) -> None:
        self.work = work
        self.run = run
        self.runs: list[str] = []  # that have led the work, in order
        self.tasks: dict[str, Task] = {}
        self.ended = False
        self.changes = 0  # raise this to wake the branches that `wait`
        self._seen = 0  # the number of the last event

    def unfinished(self) -> list[Task]:
        return [one for one in self.tasks.values() if one.state != "cancelled" and not one.landed]

    def awaited(self, task: Task) -> list[str]:
        """The tasks that it comes after, and that have not landed."""
        return [id for id in task.after if not self.tasks[id].landed]

    def worktree_of(self, attempt: api.Attempt | None) -> Worktree | None:
        """If a run of this work began the attempt, and it is worth going on with."""
        if not attempt or attempt.state in ("failed", "rejected"):
            return None
        try:
            session = perform(Inspect(attempt.session)).session
        except Refused:  # it has been removed
            return None
        if session.run not in self.runs or not (tree := session.worktree):
            return None
        return Worktree(session.id, session.name, tree.branch, tree.path, session.cwd)

    def base_for(self, task: Task) -> str | None:
        """The branch that has all that the task comes after, or None for the usual one."""
        branches = {self.tasks[id].branch or "" for id in task.after} - {""}
        if len(branches) > 1:
            raise GaveUp(
                f"what it comes after is spread over {' and '.join(sorted(branches))}. Merge "
                "it all into your own branch, and say so of each task with `roost work merged`"
            )
        return branches.pop() if branches else None

    def wait(self, changes: int) -> None:
        """Until there is a new event, or `self.changes` is no longer `changes`."""
        request = api.Events(self.work, str(self._seen), wait=LONG_WAIT)
        if perform(request, unless=lambda: self.changes != changes):
            self.follow()

    def follow(self) -> None:
        """Take in the new events."""
        while events := perform(api.Events(self.work, str(self._seen))).events:
            added = [one.task for one in events if one.task and one.kind == "task_added"]
            details = {id: perform(api.ShowTask(id)) for id in added}
            for event in events:
                if event.seq > self._seen:  # another branch may have taken it in meanwhile
                    self._apply(event, details)
        if self.runs[-1] != self.run:
            raise GaveUp(f"a later run has taken over the work {self.work}")

    def _apply(self, event: api.WorkEvent, details: dict[str, api.Detail]) -> None:
        self._seen = event.seq
        self.changes += 1
        if event.kind == "led":
            self.runs.append(event.data["run"])
        elif event.kind == "work_ended":
            self.ended = True
            for task in self.unfinished():
                if task.state != "accepted":
                    task.state = "cancelled"
        elif event.task and event.state:
            if event.kind == "task_added":
                new = details[event.task]
                self.tasks[event.task] = Task(event.task, new.task.title, new.task.after, new.route)
            task = self.tasks[event.task]
            task.state, task.reason, task.changed = event.state, event.reason, event.seq
            if event.kind == "submitted":
                task.merged = False
            if event.kind == "merged":
                task.merged, task.branch = True, event.data["into"]
            if event.kind in ("reviewed", "attempt_ended", "merged"):
                task.problem = ""
