"""Adding tasks, all or none."""

import graphlib
import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec import Struct

from roost.core import clock, config, durations, naming, zones
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.style import some
from roost.teamwork.work import api, routes, rows, texts
from roost.teamwork.work.graph import Graph
from roost.teamwork.work.rows import TaskRow

POSITION = "#"  # before a number in `after`, which then counts within the batch
CENTURY = 36525 * 86400  # no time that is meant is further off


class Draft(Struct):
    """A task that is sound by itself."""

    task: api.NewTask
    route: api.Route
    not_before: float | None
    deadline: float | None


def draft(home: Home, tasks: list[api.NewTask], environment: Mapping[str, str]) -> list[Draft]:
    """This blocks."""
    if len(tasks) > api.MAX_BATCH:
        why = f"a batch is at most {api.MAX_BATCH:,} tasks, and this has {len(tasks):,}"
        raise _invalid(why, "Add them in several.")
    if sum(len(task.after) for task in tasks) > api.MAX_BATCH_AFTER:
        why = f"a batch has at most {api.MAX_BATCH_AFTER:,} dependencies in all"
        raise _invalid(why, "Add its tasks in several.")
    texts.bounded(tasks, "the batch", api.MAX_BATCH_BYTES)
    settings = config.load(home.config)
    zone, drafts = zones.of_client(settings.timezone, environment), []
    for position, task in enumerate(tasks, 1):
        try:
            begins, ends = _time(task.not_before, zone), _time(task.deadline, zone)
            drafts.append(Draft(_checked(task), routes.of_task(home, settings, task), begins, ends))
            if ends is not None and ends <= max(begins or 0, clock.now()):
                raise _invalid("its deadline would pass before it could begin")
        except RoostError as error:
            if len(tasks) > 1:
                error.message = f"{_called(task, position)}: {error.message}"
            raise
    return drafts


def _checked(task: api.NewTask) -> api.NewTask:
    key = None if task.key is None else naming.checked(task.key, "task")
    if key and "," in key:
        raise _invalid(f"the key {key} could be taken for a list of tasks", "Leave out the comma.")
    if key and (key.isdecimal() or key.startswith(POSITION)):
        raise _invalid(f"the key {key} could be taken for a task's number", "Give it a letter.")
    if len(task.after) > api.MAX_AFTER:
        raise _invalid(f"a task comes after at most {api.MAX_AFTER} others")
    texts.bounded(task.body, "its body", api.MAX_TEXT)
    texts.bounded([task.agent, task.account, task.preset], "the name of its agent", api.MAX_ROUTE)
    texts.command(task.check)
    return msgspec.structs.replace(task, key=key, title=texts.title(task.title, "a task"))


def _time(given: str | None, zone: str | None) -> float | None:
    if given is None:
        return None
    at = math.inf
    if "-" in given:
        with suppress(ValueError):
            moment = datetime.fromisoformat(given.strip())
            at = moment.replace(tzinfo=moment.tzinfo or zones.zone(zone)).timestamp()
    elif not given.strip().isdecimal():  # a year, a date or seconds: nobody could tell
        with suppress(RoostError):
            at = clock.now() + durations.parse(given)
    if abs(at - clock.now()) < CENTURY:
        return at
    raise _invalid(f"{given[:80]!r} is not a time", "Write 2027-03-01T09:00, or 2h for from now.")


def add(graph: Graph, drafts: list[Draft]) -> list[TaskRow]:
    store, work, before = graph.store, graph.work, graph.counts.total()
    if before + len(drafts) > api.MAX_TASKS:
        raise RoostError(Code.CONFLICT, f"a work has at most {api.MAX_TASKS:,} tasks")
    tasks = [_row(work.id, number, one) for number, one in enumerate(drafts, before + 1)]
    new: dict[str, TaskRow] = {}
    for position, task in enumerate(tasks, 1):
        if earlier := rows.task_in(store, work.id, task.key):
            why = f"{earlier.id} ({earlier.title}) already has the key {task.key}"
            raise RoostError(Code.CONFLICT, why, "Give the new task another.")
        if task.folded in new:
            raise RoostError(Code.CONFLICT, f"two tasks would have the key {task.key}")
        names = (task.folded, task.id, str(task.number), f"{POSITION}{position}")
        new |= dict.fromkeys(names, task)
    needs = {}
    for position, (task, one) in enumerate(zip(tasks, drafts, strict=True), 1):
        needed = {}
        for name in one.task.after:
            found = new.get(naming.fold(name.strip())) or rows.task_in(store, work.id, name)
            if not found or found.state == "cancelled":
                fault = "has been cancelled" if found else "is no task of this work"
                called = _called(one.task, position) if len(drafts) > 1 else "the new task"
                raise _invalid(f"{called} comes after {name[:80]}, which {fault}")
            needed[found.id] = found
        needs[task.id] = list(needed)
        task.after = msgspec.json.encode(list(needed))
        task.unmet = sum(found.state != "accepted" for found in needed.values())
    _require_no_cycle(needs, new)
    for task in tasks:
        graph.add(task)
    edges = [(needed, task) for task, ids in needs.items() for needed in ids]
    bodies = [(task.id, one.task.body) for task, one in zip(tasks, drafts, strict=True)]
    store.db.executemany("INSERT INTO dependents VALUES (?, ?)", edges)
    store.db.executemany("INSERT INTO task_bodies VALUES (?, ?)", bodies)
    return tasks


def _row(work: str, number: int, draft: Draft) -> TaskRow:
    task, key = draft.task, draft.task.key or str(number)
    return TaskRow(
        id=f"{work}-{number}",
        work=work,
        number=number,
        key=key,
        folded=naming.fold(key),
        title=task.title,
        after=b"[]",
        route=msgspec.json.encode(draft.route),
        not_before=draft.not_before,
        deadline=draft.deadline,
        gate=task.check,
        reviews=task.reviews,
        attempts=task.attempts,
        unmet=0,
    )


def _require_no_cycle(needs: dict[str, list[str]], new: dict[str, TaskRow]) -> None:
    """No earlier task can come after a new one, so a cycle lies within the batch."""
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        keys = [new[id].key for id in reversed(error.args[1])]
        shown = " after ".join(keys) if len(keys) <= 10 else some(keys[1:], 10)
        raise _invalid(f"these tasks wait for each other in a cycle: {shown}") from None


def _called(task: api.NewTask, position: int) -> str:
    return f"task {position} ({(task.key or task.title)[:40]})"


def _invalid(why: str, recover: str = "") -> RoostError:
    return RoostError(Code.INVALID_INPUT, why, recover)
