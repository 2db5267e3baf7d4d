"""Roost's turns, made from Claude's runs, its queue and its subagents."""

from typing import Literal

from msgspec import Struct

from roost.agents.adapter import Report
from roost.agents.api import Json, Subagent
from roost.agents.api import Task as Job
from roost.agents.signals import Background, Began, Ended, Rejected, Taken

# Claude's other tasks are shell jobs and watchers, which may never end.
SUBAGENT_TASKS = ("local_agent", "local_workflow")
ENDINGS: dict[str, Literal["done", "interrupted"]] = {"completed": "done", "stopped": "interrupted"}


def background(listed: list[Json]) -> Background:
    """Claude's background tasks, less its subagents and those that it runs for itself."""
    return Background(
        [
            Job(one["task_id"], _kind(one["task_type"]), one.get("description") or "")
            for one in listed
            if one["task_type"] not in SUBAGENT_TASKS and not one.get("ambient")
        ]
    )


def _kind(type: str) -> str:
    return "shell" if type == "local_bash" else type.partition("_")[0]


class Task(Struct):
    title: str
    background: bool
    nested: bool


class Turns(Struct):
    """A turn is open while a run is going, and between two runs when the second is for a steer."""

    running: bool = False  # a run is going
    interrupted: bool = False  # whether this turn was told to stop
    held: Ended | None = None  # how the turn ends, unless the steer that it waits for starts
    waiting: dict[str, bool] = {}  # messages that Claude has not started, and whether each steers
    tasks: dict[str, Task] = {}
    # Background subagents that have finished, oldest first. Each stays "running" until Claude has
    # been told of it, or the session would look idle just before the run that tells it.
    untold: list[Subagent] = []

    def interrupt(self) -> bool:
        """Note an interrupt, and say whether there is anything to stop."""
        self.interrupted = bool(self.running or self.waiting)
        return self.interrupted or bool(self.tasks or self.untold)

    def take(self, message: str) -> list[Report]:
        """Claude started on a message. Several lines show that; the first one counts."""
        if self.waiting.pop(message, None) is None:
            return []
        self.running, self.held = True, None
        return [Taken(message)]

    def drop(self, message: str, why: str) -> list[Report]:
        """A message left Claude's queue. One that was `cancelled` unstarted met an interrupt."""
        if self.waiting.pop(message, None) is None:
            return []
        if why == "cancelled":
            if self.running:
                return [Taken(message)]
            self.held = Ended("interrupted")
            return [Taken(message), *self._release()]
        return [Rejected(message, f"Claude Code did not run the message ({why})"), *self._release()]

    def work(self) -> list[Report]:
        """Claude is at work, whether or not a message asked for it."""
        if self.running:
            return []
        began: list[Report] = [] if self.held else [Began()]
        told, self.untold = self.untold[:1], self.untold[1:]
        self.running, self.held = True, None
        return [*began, *told]

    def finish(self, ended: Ended) -> list[Report]:
        """A run is over."""
        if not self.running:
            return []
        if self.interrupted and ended.status == "failed":
            ended = Ended("interrupted")
        self.running, self.held = False, ended
        return self._release()

    def idle(self) -> list[Report]:
        """Claude has nothing left to do, so no result and no further run will come."""
        told, self.untold = self.untold, []
        return [*told, *self.finish(Ended("interrupted"))]

    def _release(self) -> list[Report]:
        ended = self.held
        if ended is None or (ended.status == "done" and any(self.waiting.values())):
            return []
        self.held, self.interrupted = None, False
        return [ended]

    def task_started(self, line: Json) -> list[Report]:
        if line.get("task_type") not in SUBAGENT_TASKS or line.get("ambient"):
            return []
        id, title = line["task_id"], line.get("description") or ""
        self.tasks[id] = Task(title, line.get("is_backgrounded", True), "parent_task_id" in line)
        earlier = self.told(id)  # a subagent that is sent more work keeps its id
        return [*earlier, Subagent(id, "running", title)]

    def task_updated(self, line: Json) -> None:
        if task := self.tasks.get(line["task_id"]):
            task.background = line["patch"].get("is_backgrounded", task.background)

    def task_ended(self, line: Json) -> list[Report]:
        if (task := self.tasks.pop(line["task_id"], None)) is None:
            return []
        status = ENDINGS.get(line["status"])
        if status == "interrupted":
            return [Subagent(line["task_id"], status, task.title)]
        end = Subagent(line["task_id"], status or "failed", task.title, line.get("summary") or "")
        if task.nested or not task.background:
            return [end]
        self.untold.append(end)
        return []

    def told(self, notification: str) -> list[Report]:
        """Claude has read of the subagents whose ids are in this text."""
        told: list[Report] = [end for end in self.untold if end.id in notification]
        self.untold = [end for end in self.untold if end.id not in notification]
        return told
