"""Targets and hours, for people."""

from typing import Any

from roost.core import clock
from roost.core.operations import Command
from roost.core.style import Style, age, safe
from roost.notify import api

_OUTCOMES = {"sent": "sent", "failed": "failed", "unknown": "may not have arrived"}


def added(reply: api.One, style: Style) -> str:
    name, service = reply.target.name, safe(reply.target.service)
    return f"Added {style.bold(name)} ({service}). Try it with `roost notify test {name}`."


def removed(reply: api.One, style: Style) -> str:
    return f"Removed {reply.target.name}."


def listed(reply: api.Targets, style: Style) -> str:
    if not reply.targets:
        return "No targets. Add one with `roost notify add desktop`, or with an Apprise URL."
    rows = [
        [one.name, _last(one), str(one.waiting or ""), _options(one), one.service]
        for one in reply.targets
    ]
    table = style.table(["NAME", "LAST MESSAGE", "WAITING", "WITH", "SERVICE"], rows)
    notes = [f"{one.name} {outcome(one)}" for one in reply.targets if one.why]
    notes += [hours(reply.hours, style)] * (reply.hours.hours != "always")
    return "\n".join([table, "", *notes]) if notes else table


def tested(reply: api.Targets, style: Style) -> str:
    return f"Sent to {', '.join(one.name for one in reply.targets)}."


def hours(reply: api.Hours, style: Style) -> str:
    if reply.hours == "always":
        return "Notifications are sent at any hour."
    zone = safe(reply.timezone or "this machine's time")
    held = reply.held_until and f" They are held for another {age(reply.held_until - clock.now())}."
    return f"Notifications are sent {reply.hours}, {zone}.{held or ''}"


def outcome(target: api.Target) -> str:
    return ": ".join(filter(None, [_OUTCOMES.get(target.outcome or ""), target.why]))


def _last(target: api.Target) -> str:
    if not (target.outcome and target.tried_at):
        return ""
    return f"{_OUTCOMES[target.outcome]}, {age(clock.now() - target.tried_at)} ago"


def _options(target: api.Target) -> str:
    return ", ".join(name for name in ("text", "finished", "limits") if getattr(target, name))


COMMANDS: dict[type[Command], Any] = {
    api.Add: added,
    api.List: listed,
    api.Test: tested,
    api.SetHours: hours,
    api.Remove: removed,
}
