"""Approval modes, rules and evidence, for people."""

from typing import Any

from roost.approvals import api
from roost.core import clock
from roost.core.operations import Command
from roost.core.style import Style, age, count, line, safe, some, span

_COLOURS = {"allow": "green", "deny": "red", "left": "yellow"}
_DONE = {"allow": "allowed", "deny": "denied", "left": "left"}


def _terms(mode: str, deadline: float | None) -> str:
    return mode + (f", denying after {span(deadline)}" if deadline else "")


def _answered(ids: list[str]) -> list[str]:
    return [f"That decided {count(len(ids), 'waiting item')}: {some(ids)}"] if ids else []


def modes(reply: api.Modes, style: Style) -> str:
    never = "" if reply.deadline else ", with no deadline"
    rows = [f"The default is {_terms(reply.default, reply.deadline)}{never}"]
    rows += (
        f"{style.bold(one.session_name)}: {_terms(one.mode, one.deadline)}"
        + ", with no deadline" * (bool(reply.deadline) and not one.deadline)
        for one in reply.sessions
    )
    return "\n".join(rows + _answered(reply.answered))


def _budget(budget: api.Counts) -> str:
    return f"{budget.in_a_row} in a row, {budget.per_hour} an hour, {budget.per_day} a day"


def overview(reply: api.Overview, style: Style) -> str:
    budget, late = reply.budget, reply.after_hours_budget
    facts = {
        "default": _terms(reply.default, reply.deadline),
        "budget": _budget(budget) + " (after hours)" * reply.after_hours,
        "after hours": _budget(late) if late and not reply.after_hours else "",
        "prose": f"{safe(reply.consent)} checks requests for consent"
        if reply.consent
        else "left for you",
    }
    blocks = [style.facts(dict(facts))]
    standings = [
        (
            style.bold(one.session_name),
            _terms(one.mode, one.deadline) + style.dim(" (default)" * one.default),
            one.used.against(budget) if one.mode == "limited" or one.used.per_day else "",
        )
        for one in reply.sessions
    ]
    if standings:
        blocks.append(style.table(("SESSION", "MODE", "USED"), standings))
    answers = [
        (
            age(clock.now() - one.at),
            style.bold(one.session_name),
            style.paint(_COLOURS[one.decision], _DONE[one.decision]),
            one.policy,
            line(one.summary, style.columns // 3),
            one.why,
        )
        for one in reply.evidence
    ]
    header = ("AGO", "SESSION", "ANSWER", "BY", "WHAT", "WHY")
    blocks.append(style.table(header, answers) if answers else "Nothing was answered for you.")
    return "\n\n".join(blocks)


def _scope(rule: api.Rule) -> str:
    if rule.session:
        return f"session {rule.session}"
    return f"project {safe(rule.project)}" if rule.project else "everywhere"


def listed(reply: api.Rules, style: Style) -> str:
    rows = [
        (str(one.id), style.paint(_COLOURS[one.effect], one.effect), _scope(one), one.command)
        for one in reply.rules
    ]
    if not rows:
        return 'No rules. Add one with `roost approvals allow "npm test"`, or `deny`.'
    return style.table(("RULE", "EFFECT", "WHERE", "COMMAND"), rows)


def _changed(before: str, reply: api.Rules) -> str:
    rows = [
        f"{before} {one.id}: {one.effect} `{safe(one.command)}`, {_scope(one)}"
        for one in reply.rules
    ]
    return "\n".join(rows + _answered(reply.answered))


def added(reply: api.Rules, style: Style) -> str:
    return _changed("Rule", reply)


def revoked(reply: api.Rules, style: Style) -> str:
    return _changed("Revoked rule", reply)


COMMANDS: dict[type[Command], Any] = {
    api.SetMode: modes,
    api.Status: overview,
    api.Allow: added,
    api.Deny: added,
    api.ListRules: listed,
    api.Revoke: revoked,
}
