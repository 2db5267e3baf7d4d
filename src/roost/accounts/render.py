"""Accounts, for people."""

from typing import Any

from roost.accounts import api
from roost.core import clock
from roost.core.operations import Command
from roost.core.style import Style, age, line, safe, some, span

BAR = 10  # cells
NEARLY = 80  # per cent
DETAIL = 36


def added(reply: api.One, style: Style) -> str:
    name, where = reply.account.name, style.path(reply.account.directory or "")
    hints = f"roost account login claude@{name}  or  roost account login codex@{name}"
    return f"Added {style.bold(name)} in {where}\n{style.dim(hints)}"


def removed(reply: api.One, style: Style) -> str:
    return f"Removed the account {style.bold(reply.account.name)}"


def _login(login: api.SignIn, style: Style, width: int) -> str:
    return style.paint("green" if login.signed_in else "dim", line(login.detail, width))


def listed(reply: api.Many, style: Style) -> str:
    agents = [login.agent.upper() for login in reply.accounts[0].logins]
    rows = [
        (
            style.bold(one.name),
            *(_login(login, style, DETAIL) for login in one.logins),
            some(one.sessions),
        )
        for one in reply.accounts
    ]
    return style.table(("ACCOUNT", *agents, "SESSIONS"), rows)


def shown(reply: api.One, style: Style) -> str:
    account = reply.account
    facts: dict[str, object] = {"account": style.bold(account.name)}
    for login in account.logins:
        facts[agent := safe(login.agent)] = _login(login, style, style.columns)
        facts[f"{agent} files"] = style.path(login.directory)
        facts[f"{agent} shares"] = ", ".join(login.shared)
    facts["sessions"] = safe(some(account.sessions, 20))
    return "\n\n".join([style.facts(facts), *([_table(reply.limits, style)] * bool(reply.limits))])


def limits(reply: api.Limits, style: Style) -> str:
    if not reply.limits:
        return (
            "No limits are known. Sessions report those of a subscription as they work, "
            "and --refresh asks a signed-in agent now."
        )
    return _table(reply.history or reply.limits, style, bool(reply.history))


def _table(readings: list[api.Reading], style: Style, history: bool = False) -> str:
    now = clock.now()
    rows = [
        (
            style.bold(one.account),
            safe(one.agent),
            safe(one.window),
            _gauge(one, style)
            if history or (one.resets_at or now) >= now
            else style.dim("not known since its reset"),
            _resets(one.resets_at - now) if one.resets_at else "",
            age(one.age),
            one.source,
        )
        for one in readings
    ]
    return style.table(("ACCOUNT", "AGENT", "WINDOW", "USED", "RESETS", "AGE", "SOURCE"), rows)


def _gauge(reading: api.Reading, style: Style) -> str:
    used = reading.used_percent
    colour = "red" if used >= 100 else "yellow" if used >= NEARLY else "green"
    bar = ("█" * round(min(used, 100) * BAR / 100)).ljust(BAR, "░")
    return style.paint(colour, f"{bar} {used:3}%")


def _resets(seconds: float) -> str:
    if seconds < 0:
        return f"{age(-seconds)} ago"
    return f"in {age(seconds) if not 60 <= seconds < 2 * 86400 else span(seconds // 60 * 60)}"


def plugins(reply: api.Plugins, style: Style) -> str:
    rows = [
        (
            safe(one.agent),
            safe(one.name),
            safe(one.version),
            "enabled" if one.enabled else "disabled",
        )
        for one in reply.plugins
    ]
    return style.table(("AGENT", "PLUGIN", "VERSION", "STATE"), rows) if rows else "No plugins."


COMMANDS: dict[type[Command], Any] = {
    api.Add: added,
    api.Login: None,
    api.Logout: None,
    api.List: listed,
    api.Show: shown,
    api.Usage: limits,
    api.ListPlugins: plugins,
    api.Remove: removed,
}
