"""A page of tasks, drawn as a tree: each once, beneath the last task that it waits for."""

from collections import defaultdict

import msgspec

from roost.core import clock
from roost.core.style import Style, cells, line, some
from roost.teamwork.work.api import Route, Task

DEPTH = 5  # levels of indent. A task below that names what it waits for, so a chain stays in view.
_COLOURS = {"accepted": "green", "failed": "red", "claimed": "cyan", "ready": "bold"}
_COLOURS |= {"submitted": "yellow", "blocked": "red"}


def drawn(tasks: list[Task], style: Style) -> list[str]:
    places = {task.id: place for place, task in enumerate(tasks)}
    beneath: dict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        shown = (one for one in task.after if one in places)
        beneath[max(shown, key=places.__getitem__, default="")].append(task)
    blocked, width = blockers(tasks), max(map(len, places), default=0)
    rows = []
    stack = [(task, "", "", "") for task in reversed(beneath[""])]
    while stack:
        task, above, branch, stem = stack.pop()
        state = "blocked" if task.id in blocked else task.state
        front = f"{task.id:{width}}  {style.paint(_COLOURS.get(state, 'dim'), f'{state:9}')}  "
        room = max(style.columns - cells(front + stem), 12)
        title = line(task.title if task.key.isdecimal() else f"{task.key}: {task.title}", room)
        notes = line(_notes(task, above, blocked.get(task.id), style), room - 2)
        rows.append(front + style.dim(branch) + title)
        children = beneath[task.id]
        indented = len(stem) < DEPTH * 3
        if notes and cells(f"{title}  {notes}") <= room:
            rows[-1] += f"  {style.dim(notes)}"
        elif notes:
            trunk = "│ " if children and indented else "  "
            rows.append(" " * cells(front) + style.dim(stem + trunk + notes))
        for child in reversed(children):
            fork, trunk = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
            deeper = child, task.id, stem + fork, stem + trunk
            stack.append(deeper if indented else (child, "", stem, stem))
    return rows


def wanted(route: Route) -> str:
    """As in "agent codex, effort high"."""
    return ", ".join(f"{name} {value}" for name, value in msgspec.to_builtins(route).items())


def _notes(task: Task, above: str, blocker: str | None, style: Style) -> str:
    notes = [task.holder]
    if others := some([number(one) for one in task.after if one != above]):
        notes.append(f"also after {others}" if above else f"after {others}")
    if task.state == "waiting" and task.not_before and task.not_before > clock.now():
        notes.append(f"not before {style.time(task.not_before)}")
    if task.state in ("waiting", "ready") and task.route:
        notes.append(f"for {wanted(task.route)}")
    notes.append(f"task {number(blocker)} failed" if blocker else task.reason)
    return "; ".join(filter(None, notes))


def blockers(tasks: list[Task]) -> dict[str, str]:
    """For each task that waits for a failed one, however indirectly, that one."""
    waiting = defaultdict(list)
    for task in tasks:
        for one in task.after if task.state == "waiting" else ():
            waiting[one].append(task.id)
    found: dict[str, str] = {}
    reached = [task.id for task in tasks if task.state == "failed"]
    for one in reached:
        fresh = [other for other in waiting[one] if other not in found]
        found |= dict.fromkeys(fresh, found.get(one, one))
        reached += fresh
    return found


def number(task: str) -> str:
    return task.rpartition("-")[2]
