"""Schedules, for people."""

from datetime import datetime
from typing import Any

from roost.core import clock
from roost.core.operations import Command
from roost.core.style import Style, age, indent, line, safe, span
from roost.schedules import api

LATE = 60  # seconds after which a firing's delay is worth showing


def timing(schedule: api.Schedule) -> str:
    if schedule.every is None:
        return line(schedule.cron or "", 60)
    days, rest = divmod(schedule.every, 86400)
    return f"every {f'{days:g}d' * bool(days)}{span(rest) * bool(rest)}"


def _when(moment: datetime) -> str:
    return f"{moment:%a %Y-%m-%d %H:%M}"


def _next(schedule: api.Schedule, style: Style) -> str:
    if schedule.next is None:
        return style.paint("yellow", "paused")
    if schedule.item:
        return style.paint("yellow", f"needs you: roost approve {schedule.item}")
    return f"{_when(schedule.next)}, in {age(schedule.next.timestamp() - clock.now())}"


def changed(reply: api.One, style: Style) -> str:
    one = reply.schedule
    zone = f" ({safe(one.timezone)})" if one.timezone else ""
    head = f"Schedule {style.bold(one.name)} of {one.session_name}: {timing(one)}{zone}"
    then = "" if one.paused or one.item else "next "
    return f"{head}, revision {one.revision}; {then}{_next(one, style)}"


def listed(reply: api.Many, style: Style) -> str:
    rows = [
        (style.bold(one.name), one.session_name, timing(one), _next(one, style), one.prompt)
        for one in reply.schedules
    ]
    if not rows:
        return 'No schedules. Add one with `roost schedule add S "a task" --every 1h`.'
    return style.table(("NAME", "SESSION", "WHEN", "NEXT", "PROMPT"), rows)


def shown(reply: api.One, style: Style) -> str:
    one = reply.schedule
    facts = {
        "name": style.bold(one.name),
        "id": one.id,
        "session": one.session_name,
        "when": timing(one),
        "time zone": safe(one.timezone or "this machine's"),
        "revision": one.revision,
        "next": _next(one, style),
    }
    blocks = {
        "prompt": [safe(one.prompt)],
        "upcoming": [f"{_when(moment)} {moment:%z}" for moment in reply.upcoming],
        "recent": list(map(_firing, reply.recent)),
    }
    titled = (
        f"{style.dim(title)}\n" + indent("\n".join(rows), "  ")
        for title, rows in blocks.items()
        if rows
    )
    return "\n\n".join([style.facts(dict(facts)), *titled])


def _firing(firing: api.Firing) -> str:
    late = firing.at.timestamp() - firing.due.timestamp() >= LATE
    outcome = firing.status or f"skipped: {safe(firing.skipped)}"
    return f"{_when(firing.at)}  {outcome}" + f" (due {_when(firing.due)})" * late


def removed(reply: api.Removed, style: Style) -> str:
    return f"Removed the schedule {style.bold(reply.schedule.name)}"


COMMANDS: dict[type[Command], Any] = {
    api.Add: changed,
    api.List: listed,
    api.Show: shown,
    api.Edit: changed,
    api.Pause: changed,
    api.Resume: changed,
    api.Remove: removed,
}
