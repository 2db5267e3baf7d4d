"""Peers, for people."""

from typing import Any

from msgspec.structs import asdict

from roost.core.operations import Command
from roost.core.style import Style, indent, safe
from roost.sessions.render import words
from roost.teamwork.peers import api


def standing(reply: api.Standing, style: Style) -> str:
    rows = [f"{style.bold(reply.session)}: {reply.policy}, revision {reply.revision}"]
    for one in reply.consents:
        rows.append(safe(f"{one.sender} may always message {one.target}, which {one.excess}"))
    if reply.consents:
        rows.append(style.dim("A change of either's policy takes a consent back."))
    return "\n".join(rows)


def listed(reply: api.Many, style: Style) -> str:
    if not reply.peers:
        return "No peers."
    rows = [
        (style.bold(one.name), safe(one.agent), one.policy, words(one.state), one.branch or "")
        for one in reply.peers
    ]
    table = style.table(("NAME", "AGENT", "POLICY", "STATE", "BRANCH"), rows)
    return f"{table}\nand more: see `roost ls`" if reply.more else table


def inspected(reply: api.Inspected, style: Style) -> str:
    facts = asdict(reply.peer)
    facts["state"] = words(reply.peer.state)
    facts["held for it"] = ", ".join(reply.held)
    blocks = [style.facts({name: safe(str(value)) for name, value in facts.items() if value})]
    for one in reply.turns:
        head = style.dim(f"turn {one.turn}, from {safe(one.by or 'itself')}, {one.status}")
        blocks.append(f"{head}\n{style.paint('cyan', f'> {one.message}')}\n{safe(one.answer)}")
    return "\n\n".join(block.rstrip() for block in blocks)


def logged(reply: api.Logged, style: Style) -> str:
    return "\n".join(_message(one, style) for one in reply.messages) or "No messages."


def sent(reply: api.Sent, style: Style) -> str:
    return _message(reply.message, style)


def _message(one: api.Message, style: Style) -> str:
    route = style.bold(safe(f"{one.sender} → {one.target}"))
    how = style.dim(f"{one.mode}, hop {one.hop}" if one.hop > 1 else one.mode)
    outcome: str = one.state
    if one.turn:
        outcome += f" in turn {one.turn}"
    if one.state == "held":
        outcome += f" as {one.item}"
    if one.why:
        outcome += f": {one.why}"
    return f"{style.time(one.at)}  {route}  {how}  {safe(outcome)}\n{indent(one.text, '  ')}"


COMMANDS: dict[type[Command], Any] = {
    api.Policy: standing,
    api.List: listed,
    api.Inspect: inspected,
    api.Send: sent,
    api.Log: logged,
}
